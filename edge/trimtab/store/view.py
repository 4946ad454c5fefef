"""Reads a site's state, from any thread or process, whether or not the service is running."""

import math
import sqlite3
from pathlib import Path
from types import TracebackType
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from trimtab.arrays import Floats
from trimtab.engine.quality import QUALITY_NAMES
from trimtab.errors import BundleError, UserError
from trimtab.models.lab_windows import LabWindows, Layout
from trimtab.models.manifest import Manifest
from trimtab.models.package import read_package
from trimtab.store import journal, models, scan_log
from trimtab.store.database import Schema, open_to_read
from trimtab.store.journal import Entry
from trimtab.store.ledger import LabRecord, Ledger
from trimtab.store.models import ModelRecord
from trimtab.store.schema import SCANS, STATE
from trimtab.times import format_time


def _period(start: int | None, end: int | None) -> tuple[int, int]:
    return journal.EARLIEST if start is None else int(start), journal.LATEST if end is None else int(end)


def finite(value: float) -> float | None:
    return value if math.isfinite(value) else None


class StoreView:
    """Times are inclusive. What the service has not yet flushed, two seconds at most, is not seen."""

    def __init__(self, state_dir: Path) -> None:
        self._folder = state_dir
        self._connections: dict[str, sqlite3.Connection] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        for connection in self._connections.values():
            connection.close()
        if isinstance(error, sqlite3.DatabaseError):
            raise UserError(
                f"{self._folder}: the state cannot be read ({error}). If it is damaged, restart the service: "
                "it keeps the damaged file, and saves what it can."
            ) from None

    def _open(self, schema: Schema) -> sqlite3.Connection:
        if schema.file not in self._connections:
            if (connection := open_to_read(self._folder / schema.file)) is None:
                raise UserError(f"{self._folder} holds no state yet. Start the service with `trimtab run`.")
            self._connections[schema.file] = connection
        return self._connections[schema.file]

    def predictions(
        self, sensor: str, start: int | None = None, end: int | None = None, limit: int | None = None
    ) -> NDArray[Any]:
        return scan_log.predictions(self._open(SCANS), sensor, *_period(start, end), limit)

    def inputs(self, sensor: str, start: int | None = None, end: int | None = None) -> Floats:
        """A row for each stored scan: its time, then its inputs. The model's tags must not have changed."""
        return np.concatenate(scan_log.inputs(self._open(SCANS), sensor, *_period(start, end)))

    def labs(
        self, sensor: str, start: int | None = None, end: int | None = None, limit: int | None = None
    ) -> list[LabRecord]:
        return [
            lab for _, lab in Ledger(self._open(STATE), sensor).sampled(*_period(start, end), limit or -1)
        ]

    def lab_windows(self, sensor: str) -> LabWindows:
        """The retraining queue, in the layout of the live model."""
        from trimtab.models.bundle import FORMAT, VERSION

        live = next((model for model in self.models(sensor) if model.role == "live"), None)
        if live is None:
            raise BundleError(f"{sensor} has no installed model yet. Start the service with `trimtab run`.")
        manifest = read_package(live.path, FORMAT, VERSION, Manifest, set())
        return Ledger(self._open(STATE), sensor).queue(Layout(manifest.grid.lags, manifest.tag_names))

    def events(
        self, sensor: str | None = None, start: int | None = None, end: int | None = None, limit: int = 100
    ) -> list[Entry]:
        return journal.read(self._open(SCANS), "events", sensor, *_period(start, end), limit)

    def audit(
        self, sensor: str | None = None, start: int | None = None, end: int | None = None, limit: int = 100
    ) -> list[Entry]:
        return journal.read(self._open(STATE), "audit", sensor, *_period(start, end), limit)

    def models(self, sensor: str) -> list[ModelRecord]:
        return models.read(self._open(STATE), self._folder, sensor)

    def trace(self, sensor: str, time: int) -> dict[str, Any] | None:
        """The scan at or before that time, ready for JSON."""
        if (found := scan_log.trace(self._open(SCANS), sensor, time)) is None:
            return None
        scan, model, tags = found
        bundle = models.models_folder(self._folder) / model
        mode = journal.latest(self._open(STATE), sensor, "mode", scan.time)
        lab = journal.latest(self._open(STATE), sensor, "lab", scan.time - 1)
        return {
            "sensor": sensor,
            "time": format_time(scan.time),
            "value": finite(scan.value),
            "low": finite(scan.low),
            "high": finite(scan.high),
            "quality": QUALITY_NAMES[scan.quality],
            "reasons": list(scan.reasons),
            "mode": mode and mode.detail["mode"],
            "model": model,
            "member": scan.member,
            "bundle": str(bundle) if bundle.exists() else None,
            "last_lab": lab and lab.detail["id"],
            "inputs": dict(zip(tags, map(finite, scan.inputs), strict=True)),
        }
