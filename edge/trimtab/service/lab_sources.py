"""Sources that must be asked for labs: a watched folder, and a pair of OPC UA nodes."""

import asyncio
import os
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

from trimtab.errors import UserError
from trimtab.files import LabFormat, LabRow, Notes, read_labs
from trimtab.links.messages import LabReading
from trimtab.service.host import Host
from trimtab.service.lab_reports import Ack, LabReport
from trimtab.site.settings import LabNode
from trimtab.store import journal
from trimtab.store.database import StoreError
from trimtab.times import MINUTE, format_time

POLL_SECONDS = 1.0
LAB_SUFFIXES = {".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls", ".ods"}
# An operator may type the next lab's value well before its time; until then it looks like a correction.
NODE_CORRECTION_WAIT = 2 * MINUTE

Submit = Callable[[Sequence[LabReport]], Awaitable[list[Ack]]]


def reports_of(rows: Sequence[LabRow], file_name: str) -> list[LabReport]:
    return [LabReport(row.id, row.sample_time, row.value, f"file {file_name}", row.position) for row in rows]


class LabFolder:
    """Reads each file once it has stopped changing, and again if it changes. Nothing is moved or deleted."""

    def __init__(self, host: Host, sensor: str, folder: Path, form: LabFormat, submit: Submit) -> None:
        self._host, self._sensor, self._folder, self._format, self._submit = (
            host,
            sensor,
            folder,
            form,
            submit,
        )
        self._note = (
            f"lab files of {sensor} in {folder}, read as {form.model_dump_json(exclude_defaults=True)}"
        )
        self._read: dict[str, str] | None = None  # each file's size and time when it was read
        self._failed: dict[str, tuple[str, str]] = {}  # the same, and why it failed
        self._before: dict[str, str] = {}
        self._trouble: str | None = None

    def problems(self) -> list[str]:
        return [*([self._trouble] if self._trouble else []), *(why for _, why in self._failed.values())][:10]

    async def run(self) -> None:
        while True:
            try:
                await self._poll()
                self._trouble = None
            except OSError as error:
                self._trouble = f"the lab folder {self._folder} cannot be read: {error.strerror}"
            except StoreError:
                pass  # Status shows it, and the file is read again at the next poll.
            await asyncio.sleep(POLL_SECONDS)

    def _list(self) -> dict[str, str]:
        files = {}
        with os.scandir(self._folder) as entries:
            for entry in entries:
                is_lab_file = Path(entry.name).suffix.lower() in LAB_SUFFIXES and entry.name[0] not in ".~"
                if is_lab_file and entry.is_file():
                    files[entry.name] = entry.stat()
        oldest_first = sorted(files.items(), key=lambda file: (file[1].st_mtime_ns, file[0]))
        return {name: f"{stat.st_size} {stat.st_mtime_ns}" for name, stat in oldest_first if stat.st_size}

    async def _poll(self) -> None:
        if self._read is None:
            self._read = await self._host.keeper.in_state(journal.note, self._note, {})
        before, now = self._before, await asyncio.to_thread(self._list)
        self._before = now
        self._failed = {
            name: failure for name, failure in self._failed.items() if now.get(name) == failure[0]
        }
        read = {name: stamp for name, stamp in self._read.items() if now.get(name) == stamp}
        for name, stamp in now.items():
            if stamp == before.get(name) and name not in read and name not in self._failed:
                if fault := await self._import(self._folder / name):
                    self._failed[name] = (stamp, fault)
                    self._host.event(self._sensor, "lab_file_failed", fault)
                else:
                    read[name] = stamp
        if read != self._read:
            await self._host.keeper.in_state(journal.set_note, self._note, read)
            self._read = read

    async def _import(self, path: Path) -> str | None:
        notes = Notes()
        try:
            rows = await asyncio.to_thread(read_labs, path, self._format, notes)
        except Exception as error:  # Whatever is dropped here, it must not stop the predictions.
            return str(error) if isinstance(error, UserError) else f"{path}: cannot be read: {error}"
        name = path.name.encode(errors="replace").decode()
        acks = await self._submit(reports_of(rows, name))
        counts = Counter(ack.status for ack in acks)
        summary = ", ".join(f"{count} {status}" for status, count in counts.items())
        self._host.event(
            self._sensor, "lab_file", " ".join([f"{name}: {summary or 'no labs'}.", *notes.lines()])
        )
        for row, ack in zip(rows, acks, strict=True):
            if ack.status == "rejected":
                return f"{row.place}: lab {row.id} is rejected: {ack.reason}. The other labs are stored."
        return None


class LabNodes:
    """A reading counts once it is the same twice running, since a PLC may not set both nodes at once."""

    def __init__(self, host: Host, sensor: str, nodes: LabNode, submit: Submit) -> None:
        self._host, self._sensor, self._nodes, self._submit = host, sensor, nodes, submit
        self._trouble: str | None = None

    def problems(self) -> list[str]:
        return [self._trouble] if self._trouble else []

    async def run(self) -> None:
        taken: LabReading | None = None
        before: LabReading | str | None = None
        since = 0
        while True:
            link = self._host.links.opcua[self._nodes.server]
            reading = await link.read_lab(self._nodes.value, self._nodes.sample_time)
            if reading != before:
                before, since = reading, self._host.clock.steady()
            elif isinstance(reading, str):
                self._trouble = f"the lab node {self._nodes.value}: {reading}" if link.state.up else None
            elif reading == taken:
                self._trouble = None
            else:
                is_correction = taken and taken.sample_time == reading.sample_time
                if not is_correction or self._host.clock.steady() - since >= NODE_CORRECTION_WAIT:
                    taken = await self._take(reading) or taken
            await asyncio.sleep(POLL_SECONDS)

    async def _take(self, reading: LabReading) -> LabReading | None:
        source = f"node {self._nodes.value}"
        report = LabReport(format_time(reading.sample_time), reading.sample_time, reading.value, source)
        try:
            await self._submit([report])
        except StoreError:
            return None
        return reading
