"""The bundles in the state folder. It runs on the keeper's thread."""

import os
import re
import shutil
from contextlib import suppress
from itertools import count
from pathlib import Path
from weakref import WeakValueDictionary

from trimtab.errors import BundleError
from trimtab.models.bundle import Bundle
from trimtab.models.package import write_durably
from trimtab.service.client import INCOMING, copy_bundle
from trimtab.store.database import StoreError
from trimtab.store.models import live_marker, models_folder


class Shelf:
    def __init__(self, state_dir: Path) -> None:
        self._state_dir = state_dir
        self.folder = models_folder(state_dir)
        # Sensors that run the same bundle share its graph.
        self._loaded = WeakValueDictionary[Path, Bundle]()
        self._seeds: dict[Path, str] = {}

    def tidy(self) -> None:
        """Removes what an install that was killed has left."""
        shutil.rmtree(self._state_dir / INCOMING, ignore_errors=True)
        shutil.rmtree(self.folder / ".partial", ignore_errors=True)
        with suppress(OSError):  # made by root for one install, it would be closed to the next operator
            (self._state_dir / INCOMING).mkdir()

    def load(self, path: Path) -> Bundle:
        try:
            bundle = self._loaded[path] = self._loaded.get(path) or Bundle.load(path)
        except OSError as error:
            raise BundleError(f"{error.filename or path}: {error.strerror}.") from None
        if not re.fullmatch(r"\w[\w-]{0,99}", bundle.manifest.id):
            raise BundleError(f"{path}: its id, {bundle.manifest.id!r}, is not one that trimtab gave it.")
        return bundle

    def add(self, source: Path) -> Bundle:
        """Checks a bundle, and returns its copy on the shelf. The copy is whole or absent, even after a power cut."""
        self._loaded.pop(source, None)
        path = self.folder / self.load(source).manifest.id
        with suppress(BundleError):
            Bundle.load(path)  # not from memory: installing again is how a damaged copy is mended
            return self.load(path)
        partial = self.folder / ".partial"
        try:
            shutil.rmtree(partial, ignore_errors=True)
            copy_bundle(source, partial)
            for written in (*partial.iterdir(), partial):
                _sync(written)
            if path.exists():
                names = (path.with_name(f"{path.name}.damaged-{number}") for number in count(1))
                path.rename(next(name for name in names if not name.exists()))
            partial.rename(path)
            _sync(self.folder)
        except OSError as error:
            shutil.rmtree(partial, ignore_errors=True)
            raise StoreError(f"{self.folder}: the bundle cannot be stored: {error.strerror}.") from None
        self._loaded.pop(path, None)
        return self.load(path)

    def add_seed(self, source: Path) -> Bundle:
        """As `add`, but once for all the sensors that name it."""
        if source in self._seeds and (bundle := self._loaded.get(self.folder / self._seeds[source])):
            return bundle
        bundle = self.add(source)
        self._seeds[source] = bundle.manifest.id
        return bundle

    def forget_seeds(self) -> None:
        self._seeds.clear()

    def remove(self, model: str) -> None:
        shutil.rmtree(self.folder / model, ignore_errors=True)

    def mark_live(self, sensor: str, model: str) -> None:
        if self.marked_live(sensor) != model:
            with suppress(OSError):
                write_durably(live_marker(self._state_dir, sensor), model.encode())

    def marked_live(self, sensor: str) -> str | None:
        with suppress(OSError, ValueError):
            return live_marker(self._state_dir, sensor).read_text()
        return None


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
