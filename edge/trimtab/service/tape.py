"""What a sensor's scans have left for the disk, until the next flush takes it."""

from dataclasses import dataclass
from typing import Any

from trimtab.store.history import Row
from trimtab.store.scan_log import Run, Scan

MAX_UNSAVED_SCANS = 100_000  # of all sensors together, should the disk hang


@dataclass
class Backlog:
    scans: int = 0
    dropped: int = 0


class Tape:
    def __init__(self, sensor: str, backlog: Backlog) -> None:
        self._sensor, self._backlog = sensor, backlog
        self._runs: list[Run] = []
        self.history: list[Row] = []
        # While engines are rebuilt from the disk's history and then this, none may move from here to there.
        self.history_is_held = False
        self.saved_state: dict[str, Any] = {}

    def record(self, model: str, tags: tuple[str, ...], scans: list[Scan], kept_at: int | None) -> None:
        if self._backlog.scans >= MAX_UNSAVED_SCANS:
            self._backlog.dropped += len(scans)
            return
        self._backlog.scans += len(scans)
        if not self._runs or self._runs[-1][1:3] != (model, tags):
            self._runs.append(Run(self._sensor, model, tags, []))
        self._runs[-1].scans.extend(scans)
        if kept_at is not None:
            self.history.append(Row(tags, kept_at, scans[0].inputs))

    def take_runs(self) -> list[Run]:
        runs, self._runs = self._runs, []
        return runs
