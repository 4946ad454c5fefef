"""A folder of data files under a manifest that gives their format, its version and their hashes."""

import hashlib
import io
import json
import os
import shutil
import tempfile
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any, TypeVar

import numpy as np
from pydantic import BaseModel, ValidationError

from trimtab.arrays import State
from trimtab.errors import BundleError, UserError

MANIFEST = "manifest.json"
REMEDY = "Copy the whole folder again from where it was made, or train it again."
Content = TypeVar("Content", bound=BaseModel)


def pack_arrays(arrays: State) -> bytes:
    """NumPy's .npz, with no dates in it, so that the same arrays give the same bytes."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as file:
                np.lib.format.write_array(file, np.asarray(array), allow_pickle=False)
    return buffer.getvalue()


def unpack_arrays(source: bytes | Path) -> State:
    """Raises ValueError if the data is damaged."""
    file: IO[bytes] | Path = io.BytesIO(source) if isinstance(source, bytes) else source
    try:
        with zipfile.ZipFile(file) as archive:
            return {
                name.removesuffix(".npy"): np.lib.format.read_array(archive.open(name), allow_pickle=False)
                for name in archive.namelist()
            }
    except (zipfile.BadZipFile, EOFError, NotImplementedError) as error:
        raise ValueError(str(error)) from None


def write_durably(path: Path, data: bytes) -> None:
    """Whole or not at all, even if the power fails."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def check_writable(folder: Path) -> None:
    """Only an empty folder or an earlier package, with nothing else in it, is ever replaced."""
    if not folder.exists():
        return
    try:
        ours = {MANIFEST, *json.loads((folder / MANIFEST).read_bytes())["files"]}
    except (OSError, ValueError, KeyError, TypeError):
        ours = set()
    if not folder.is_dir() or any(entry.name not in ours for entry in folder.iterdir()):
        raise UserError(f"{folder}: holds files that are not a bundle's. Name a new or empty folder.")


def write_package(
    folder: Path, kind: str, version: int, content: BaseModel, files: Mapping[str, bytes]
) -> None:
    check_writable(folder)
    body = content.model_dump(mode="json")
    manifest = {
        "format": kind,
        "version": version,
        "files": {name: hashlib.sha256(data).hexdigest() for name, data in files.items()},
        "content_hash": _content_hash(body),
        "content": body,
    }
    folder = folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=f".{folder.name}.", dir=folder.parent))
    try:
        (scratch / "new").mkdir()
        for name, data in {**files, MANIFEST: json.dumps(manifest, indent=1).encode()}.items():
            write_durably(scratch / "new" / name, data)
        if folder.exists():
            folder.rename(scratch / "old")
        (scratch / "new").rename(folder)
    finally:
        shutil.rmtree(scratch)


def read_package(folder: Path, kind: str, version: int, content: type[Content], files: set[str]) -> Content:
    """The manifest's content, once it and each of `files` is shown to be as it was written."""
    path = folder / MANIFEST
    if not path.is_file():
        raise BundleError(
            f"{folder}: not a bundle: there is no {MANIFEST} in it. Name a folder made by --out."
        )
    try:
        manifest = json.loads(path.read_bytes())
        if manifest["format"] != kind:
            raise BundleError(
                f"{path}: its format is {manifest['format']!r}; a {kind!r} bundle is needed here."
            )
        if manifest["version"] > version:
            raise BundleError(
                f"{path}: format version {manifest['version']} is newer than {version}, the latest that this "
                "trimtab reads. Upgrade trimtab."
            )
        if manifest["content_hash"] != _content_hash(manifest["content"]):
            raise BundleError(f"{path}: was edited or damaged: its hash does not match. {REMEDY}")
        for name in sorted(files):
            _check_file(folder / name, manifest["files"][name])
        return content.model_validate(manifest["content"])
    except ValidationError as error:
        fault = error.errors()[0]
        raise BundleError(f"{path}: {'.'.join(map(str, fault['loc']))}: {fault['msg']}. {REMEDY}") from None
    except (ValueError, KeyError, TypeError) as error:
        raise BundleError(f"{path}: is damaged ({type(error).__name__}: {error}). {REMEDY}") from None


def _content_hash(body: Any) -> str:
    return hashlib.sha256(json.dumps(body, sort_keys=True).encode()).hexdigest()


def _check_file(path: Path, digest: str) -> None:
    if not path.is_file():
        raise BundleError(f"{path}: is missing. {REMEDY}")
    with path.open("rb") as file:
        if hashlib.file_digest(file, "sha256").hexdigest() != digest:
            raise BundleError(f"{path}: was edited or damaged: its hash does not match. {REMEDY}")
