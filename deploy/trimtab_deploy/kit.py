"""Builds the offline kit: every wheel that a gateway needs, the units, checksums and the installer."""

import json
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from dataclasses import asdict, dataclass
from importlib.metadata import distribution
from pathlib import Path

from uv import find_uv_bin

from trimtab.errors import UserError
from trimtab_deploy import installer

GLIBC_MINOR = 28  # the oldest C library that the wheels may need: 2.28, as in Debian 10 and RHEL 8
_SHARED = "/data/share/trimtab/"


@dataclass(frozen=True)
class Target:
    machine: str  # as `uname -m` prints it
    python: str
    extra: str | None  # either of them includes training


def installed_source() -> str:
    """The folder, wheel or git revision that this trimtab was installed from."""
    origin = json.loads(distribution("trimtab").read_text("direct_url.json") or "{}")
    if "url" not in origin:
        raise UserError(
            "It is not known where this trimtab came from. Give its folder or wheel with --source."
        )
    if revision := origin.get("vcs_info"):
        return f"{revision['vcs']}+{origin['url']}@{revision['commit_id']}"
    return str(origin["url"])


def build_kit(source: str, target: Target, out: Path) -> Path:
    """Returns the archive, which is in the folder `out`."""
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        kit = Path(scratch)
        _pip(f"build a wheel from {source}; check --source", "wheel", "-w", kit / "wheels", source)
        (wheel,) = (kit / "wheels").iterdir()
        project, version = wheel.name.split("-")[:2]
        if project != "trimtab":
            raise UserError(f"{source} holds {project}, not trimtab. Give trimtab's folder with --source.")
        _download(_resolve(wheel, target), target, kit / "wheels")
        _unpack_shared_files(wheel, kit)
        (kit / installer.DESCRIPTION).write_text(json.dumps({"version": version, **asdict(target)}) + "\n")
        files = sorted(file for file in kit.rglob("*") if file.is_file())
        sums = [f"{installer.digest(file)}  {file.relative_to(kit).as_posix()}\n" for file in files]
        (kit / installer.CHECKSUMS).write_text("".join(sums), newline="\n")
        name = f"trimtab-{version}-{target.machine}-py{target.python}" + (
            f"-{target.extra}" if target.extra else ""
        )
        with tarfile.open(out / f"{name}.tar", "w") as archive:  # wheels are compressed already
            archive.add(kit, name, filter=_readable_by_all)
    return out / f"{name}.tar"


def _resolve(wheel: Path, target: Target) -> list[str]:
    """uv picks dependencies by the gateway's system and Python, where pip would go by this machine's."""
    wanted = f"pip\ntrimtab[{target.extra or ''}] @ {wheel.as_uri()}\n"
    platform = f"{target.machine}-manylinux_2_{GLIBC_MINOR}"
    pins = _run(
        f"find wheels for Python {target.python} on {target.machine}; check the network and --python",
        *(find_uv_bin(), "pip", "compile", "-", "--python", sys.executable, "--system-certs"),
        *("--python-version", target.python, "--python-platform", platform, "--only-binary=:all:"),
        *("--no-emit-package=trimtab", "--no-header", "--no-annotate", "--color=never"),
        given=wanted,
    )
    return pins.split()


def _download(pins: list[str], target: Target, folder: Path) -> None:
    systems = ["manylinux2014", *(f"manylinux_2_{minor}" for minor in range(GLIBC_MINOR, 4, -1))]
    _pip(
        "download the wheels; check the network",
        *("download", "--only-binary=:all:", "--python-version", target.python, "--dest", folder),
        *(f"--platform={system}_{target.machine}" for system in systems),
        *pins,
    )


def _unpack_shared_files(wheel: Path, kit: Path) -> None:
    """The units, samples and installer come from the wheel, so that they are of its version."""
    with zipfile.ZipFile(wheel) as archive:
        places = {name: name.partition(_SHARED)[2] for name in archive.namelist() if _SHARED in name}
        for name, place in {**places, "trimtab_deploy/installer.py": "install.py"}.items():
            (kit / place).parent.mkdir(parents=True, exist_ok=True)
            (kit / place).write_bytes(archive.read(name))


def _readable_by_all(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    entry.uid = entry.gid = 0
    entry.uname = entry.gname = "root"
    entry.mode = 0o755 if entry.isdir() or entry.name.endswith("install.py") else 0o644
    return entry


def _pip(purpose: str, *arguments: str | Path) -> None:
    _run(purpose, sys.executable, "-m", "pip", *arguments, "--no-deps", "--quiet")


def _run(purpose: str, *command: str | Path, given: str = "") -> str:
    done = subprocess.run(command, input=given, capture_output=True, text=True)
    if done.returncode:
        last_lines = "\n".join(done.stderr.strip().splitlines()[-5:])
        raise UserError(f"Could not {purpose}.\n{last_lines}")
    return done.stdout
