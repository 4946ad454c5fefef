"""Takes labs for a sensor: pairs each with its tags, has it stored and learned from, and then answers."""

import logging
import time as real_time
from collections.abc import Callable, Sequence
from contextlib import suppress
from sqlite3 import Connection
from typing import TypeVar

import numpy as np

from trimtab.engine.position import first_reached
from trimtab.engine.watch import Row
from trimtab.service import lab_entry, learning, loading
from trimtab.service.host import Host
from trimtab.service.lab_entry import PairedLab
from trimtab.service.lab_reports import Ack, LabReport
from trimtab.service.learning import Progress, Summary
from trimtab.service.model_desk import ModelDesk
from trimtab.service.recorder import Recorder
from trimtab.service.sensor import Sensor
from trimtab.store import checkpoints, history, scan_log
from trimtab.store.database import StoreError
from trimtab.store.ledger import Ledger
from trimtab.store.scan_log import Trace
from trimtab.store.view import finite
from trimtab.times import MINUTE

BATCH = 50  # labs that are paired without yielding to scans, and stored in one transaction
_REJECTIONS_APART = 1.0  # seconds between events, so that a flood does not fill the log; all are counted
Result = TypeVar("Result")

log = logging.getLogger("trimtab")


class LabDesk:
    def __init__(self, host: Host, recorder: Recorder, model_desk: ModelDesk) -> None:
        self._host, self._recorder, self._model_desk = host, recorder, model_desk
        self._last_rejection = -_REJECTIONS_APART

    async def submit(self, sensor: Sensor, reports: Sequence[LabReport]) -> list[Ack]:
        """Returns once they are on disk. Raises StoreError if they cannot be; sending them again is safe."""
        acks = []
        for start in range(0, len(reports), BATCH):
            async with sensor.lock:
                batch = await self._take_or_reject(sensor, reports[start : start + BATCH])
            acks += [self.count(sensor, ack, quietly=len(reports) > 1) for ack in batch]
            await self._model_desk.promote_if_better(sensor)
        return acks

    async def withdraw(self, sensor: Sensor, lab_id: str) -> str:
        now = self._host.timeline.now()

        def change(ledger: Ledger) -> bool:
            lab_entry.withdraw(ledger, lab_id, now)
            seq, _ = ledger.find(lab_id) or (0, None)
            return checkpoints.oldest(ledger.connection, sensor.live.model.key) < seq

        async with sensor.lock:
            exactly, _ = await self._learn(sensor, change)
        effect = (
            "what was learned from it is undone" if exactly else "it is old, so only retraining is affected"
        )
        self._host.event(
            sensor.name, "lab_withdrawn", text := f"Lab {lab_id} is withdrawn; {effect}.", id=lab_id
        )
        return text

    def count(self, sensor: Sensor, ack: Ack, quietly: bool = False) -> Ack:
        sensor.lab_counts[ack.status] += 1
        if ack.status == "rejected":
            if real_time.monotonic() - self._last_rejection < _REJECTIONS_APART:
                return ack
            self._last_rejection = real_time.monotonic()
        if ack.status != "duplicate" and not (quietly and ack.status == "accepted"):
            text = f"Lab {ack.id or 'with no id'} is {ack.status}{': ' + ack.reason if ack.reason else ''}"
            self._host.event(sensor.name, f"lab_{ack.status}", text, id=ack.id)
        return ack

    async def _take_or_reject(self, sensor: Sensor, reports: Sequence[LabReport]) -> list[Ack]:
        try:
            return await self._take(sensor, reports)
        except StoreError:
            raise
        except Exception as error:  # Offered again, it would fail again, and hold up all the labs behind it.
            log.exception("%s: lab %s could not be taken", sensor.name, reports[0].id)
            return [Ack(report.id, "rejected", f"a fault in trimtab: {error!r}") for report in reports]

    async def _take(self, sensor: Sensor, reports: Sequence[LabReport]) -> list[Ack]:
        now = self._host.timeline.now()
        faults = [report.fault(now) or self._lacks_position_tag(sensor, report) for report in reports]
        acks: list[Ack] = []
        if sound := [report for report, fault in zip(reports, faults, strict=True) if not fault]:
            await self._recorder.flush([sensor])  # the scans behind a lab reach the disk before it does
            sound = await self._locate(sensor, sound)
            scans = await self._host.keeper.run(self._scans_at, sensor, sound)
            labs = [self._pair(sensor, report, scan) for report, scan in zip(sound, scans, strict=True)]
            refusal = sensor.live.engine.fold.refusal
            acks, progress = await self._learn(
                sensor, lambda ledger: [lab_entry.enter(ledger, lab, now, refusal) for lab in labs]
            )
            acks = self._judged(sensor, acks, progress)
        answers = iter(acks)
        return [
            Ack(report.id[:200], "rejected", fault) if fault else next(answers)
            for report, fault in zip(reports, faults, strict=True)
        ]

    def _lacks_position_tag(self, sensor: Sensor, report: LabReport) -> str | None:
        if report.sample_time is None and not sensor.settings.labs.format.position_tag:
            return (
                "it has no sample time; to match by position, set labs.format.position_tag in the site file"
            )
        return None

    async def _locate(self, sensor: Sensor, reports: list[LabReport]) -> list[LabReport]:
        """Gives a sample time to each lab that has only a position."""
        if all(report.sample_time is not None for report in reports):
            return [report._replace(position=None) for report in reports]

        def times_of_positions() -> list[int | None]:
            with self._host.keeper.scans.transaction() as connection:
                blocks = history.read(connection, sensor.name)
            tag = [str(sensor.settings.labs.format.position_tag)]
            times = np.concatenate([np.empty(0, np.int64), *(block.times for block in blocks)])
            positions = np.concatenate([np.empty(0), *(block.of(tag)[:, 0] for block in blocks)])
            found = first_reached(times, positions, np.array([report.position for report in reports], float))
            return [int(time) + sensor.lag if known else None for time, known in zip(*found, strict=True)]

        times = await self._host.keeper.run(times_of_positions)
        return [
            report._replace(sample_time=time)
            if report.sample_time is None
            else report._replace(position=None)
            for report, time in zip(reports, times, strict=True)
        ]

    def _scans_at(self, sensor: Sensor, reports: list[LabReport]) -> list[Trace | None]:
        """The scan that stood at each sample time. Those from before a step of the clock bear other times."""
        nearness = max(sensor.live.engine.watch.longest_gap, MINUTE)
        scans: list[Trace | None] = [None] * len(reports)
        with suppress(StoreError), self._host.keeper.scans.transaction() as connection:
            for index, time in enumerate(report.sample_time or 0 for report in reports):
                found = scan_log.trace(connection, sensor.name, time)
                if found and found.scan.time >= max(time - nearness, sensor.stepped_at):
                    scans[index] = found
        return scans

    def _pair(self, sensor: Sensor, report: LabReport, trace: Trace | None) -> PairedLab:
        windows, inputs = {}, dict(zip(trace.tags, trace.scan.inputs, strict=True)) if trace else {}
        for model, engine in reversed(sensor.running) if report.sample_time is not None else ():
            layout, scanned = model.bundle.layout, None
            if trace and inputs.keys() >= set(layout.tags):
                scanned = Row(trace.scan.time - sensor.lag, np.array([inputs[tag] for tag in layout.tags]))
            if (window := engine.pair((report.sample_time or 0) - sensor.lag, scanned)) is not None:
                windows[layout] = window
        lab = PairedLab(report, windows, max(sensor.replaced().values(), default=None))
        if trace is None:
            return lab
        _, value, low, high, quality, *_ = trace.scan
        return lab._replace(published=(finite(value), finite(low), finite(high), quality))

    async def _learn(
        self, sensor: Sensor, change: Callable[[Ledger], Result]
    ) -> tuple[Result, Progress | None]:
        running, replaced, now = sensor.models, sensor.replaced(), self._host.timeline.now()

        def transact(connection: Connection) -> tuple[Result, list[Progress], Summary | None]:
            ledger, changes = Ledger(connection, sensor.name), connection.total_changes
            result = change(ledger)
            if connection.total_changes == changes:
                return result, [], None
            loading.register(connection, self._model_desk.shelf, running, now)
            progress = [learning.advance(connection, model) for model in running]
            refoldable = min(checkpoints.oldest(connection, model.key) for model in running)
            ledger.trim(sensor.settings.queue_size, running[0].bundle.manifest.labs.bins, refoldable)
            return result, progress, learning.summarise(connection, running, replaced)

        result, progress, summary = await self._host.keeper.in_state(transact)
        if summary is None:
            return result, None
        for (_, engine), step in zip(sensor.running, progress, strict=True):
            engine.adopt(step.fold)
        if summary.flagged and summary.flagged != sensor.summary.flagged:
            self._host.event(sensor.name, "model_flagged", f"The live model was {summary.flagged}")
        sensor.show(summary)
        return result, progress[0]

    def _judged(self, sensor: Sensor, acks: list[Ack], progress: Progress | None) -> list[Ack]:
        """Adds what the live model made of the new labs. A refold's events were told the first time."""
        outcomes = {lab.id: outcome for _, lab, outcome in progress.folded} if progress else {}
        for index, ack in enumerate(acks):
            if ack.status == "accepted" and (outcome := outcomes.get(str(ack.id))):
                acks[index] = Ack(ack.id, outcome.status, outcome.reason)
                for event in outcome.events:
                    self._host.event(sensor.name, event.kind, event.text)
        return acks
