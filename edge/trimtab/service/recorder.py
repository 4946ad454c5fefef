"""Moves what the scans have left in memory to the disk, in one transaction for all sensors."""

import asyncio
from collections import deque
from collections.abc import Collection
from contextlib import suppress
from typing import Any, NamedTuple

from trimtab.service.host import Host
from trimtab.service.sensor import Sensor
from trimtab.service.tape import MAX_UNSAVED_SCANS
from trimtab.store import history, journal, scan_log
from trimtab.store.database import StoreError
from trimtab.store.journal import Entry

FLUSH_SECONDS = 2.0


class _Taken(NamedTuple):
    sensor: Sensor
    runs: list[scan_log.Run]
    rows: list[history.Row]
    retention: int
    state: dict[str, Any] | None  # None if the disk has it


def retention_of(sensor: Sensor) -> int:
    return max(engine.watch.retention for _, engine in sensor.running)


class Recorder:
    def __init__(self, host: Host, sensors: dict[str, Sensor]) -> None:
        self._host, self._sensors = host, sensors
        self._error: str | None = None
        self.turn = asyncio.Lock()

    async def run(self) -> None:
        while True:
            await asyncio.sleep(FLUSH_SECONDS)
            # Shielded, so that stopping cannot lose what has been taken from the tapes.
            await asyncio.shield(self.flush())

    async def flush(self, sensors: Collection[Sensor] | None = None) -> None:
        """If the disk refuses, scans are dropped and counted; history and entries wait, within bounds."""
        host = self._host
        async with self.turn:
            taken = [self._take(sensor) for sensor in sensors or self._sensors.values()]
            events, count = list(host.unsaved_events), sum(len(run.scans) for t in taken for run in t.runs)
            try:
                await host.keeper.run(self._write, taken, events)
            except StoreError:
                host.backlog.dropped += count
                for sensor, *_ in taken:
                    del sensor.tape.history[: -(MAX_UNSAVED_SCANS // max(len(self._sensors), 1))]
            else:
                _remove(host.unsaved_events, events)
                for sensor, _, rows, _, state in taken:
                    del sensor.tape.history[: len(rows)]
                    sensor.tape.saved_state = state or sensor.tape.saved_state
            host.backlog.scans -= count
            if audit := list(host.unsaved_audit):
                with suppress(StoreError):
                    await host.keeper.in_state(journal.append, "audit", audit)
                    _remove(host.unsaved_audit, audit)
            self._report(host.keeper.status()["error"])

    def _take(self, sensor: Sensor) -> _Taken:
        tape, state = sensor.tape, sensor.scan_state()
        rows = [] if tape.history_is_held else list(tape.history)
        return _Taken(
            sensor, tape.take_runs(), rows, retention_of(sensor), None if state == tape.saved_state else state
        )

    def _write(self, taken: list[_Taken], events: list[Entry]) -> None:
        keeper, keep = self._host.keeper, self._host.site.keep
        with keeper.scans.transaction() as connection:
            runs = [run for part in taken for run in part.runs]
            scan_log.append(connection, runs, keep.scans_mb * 1e6, keep.trend_mb * 1e6)
            for sensor, _, rows, retention, state in taken:
                history.append(connection, sensor.name, history.gather(rows), retention)
                if state:
                    history.set_scan_state(connection, sensor.name, state)
            journal.append(connection, "events", events)
        keeper.look_after()

    def _report(self, error: str | None) -> None:
        if error and not self._error:
            self._host.event(None, "store_failed", f"{error} Predictions go on.")
        elif self._error and not error:
            self._host.event(None, "store_restored", "The state can be written again")
        self._error = error


def _remove(unsaved: deque[Entry], saved: list[Entry]) -> None:
    """Some of them may have been pushed out meanwhile."""
    for entry in saved:
        if unsaved and unsaved[0] is entry:
            unsaved.popleft()
