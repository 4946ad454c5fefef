"""Plays the kiln to the running service, scan by scan, and tells what the sensor makes of it.

The clock moves only once a scan's reads, writes and labs are done, so a slow machine shows the same run.
"""

import asyncio
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from trimtab.models.manifest import Member
from trimtab.service.clock import SteppedClock
from trimtab.service.service import Service
from trimtab.times import DAY, HOUR, MINUTE
from trimtab_deploy.demo.screen import Screen
from trimtab_deploy.kiln import TAGS, Kiln
from trimtab_deploy.retraining import retrain_sensor
from trimtab_deploy.rig.control_room import ControlRoom
from trimtab_deploy.rig.plc import Plc
from trimtab_deploy.rig.site import SENSOR
from trimtab_training.record import Record

CAMPAIGN = 40 * DAY  # between revisions; a real kiln's is many months
KILN = Kiln(lab_every=HOUR, revision_every=CAMPAIGN)
HISTORY = 15 * DAY
SCAN = 20 * MINUTE
LINE = 8 * HOUR
LITTLE_SLAG = 0.5


@dataclass
class Score:
    labs: int = 0
    sensor: float = 0.0  # sums of absolute errors
    last_lab: float = 0.0


class Narrator:
    """Sets each lab beside the prediction that was published at its sample time."""

    def __init__(self, screen: Screen, members: Sequence[Member], last_lab: float) -> None:
        self.score = Score()
        self._screen, self._last_lab = screen, last_lab
        self._members = {member.id: member for member in members}
        self._untried: set[str] = set()
        self._active: str | None = None
        self._revisions, self._awaiting_return = 0, False
        self._scans: deque[tuple[int, dict[str, Any], float]] = deque(maxlen=DAY // SCAN)

    def scan(self, time: int, prediction: dict[str, Any]) -> None:
        self._scans.append((time, prediction, self._last_lab))

    def lab(self, sample_time: int, value: float) -> None:
        """The chart runs one lab delay behind, so that each line has both the prediction and the lab."""
        self._last_lab = value
        for time, prediction, last_lab in self._scans:
            if time == sample_time and prediction["value"] is not None:
                self.score.labs += 1
                self.score.sensor += abs(prediction["value"] - value)
                self.score.last_lab += abs(last_lab - value)
                self._tell(time, prediction, value)

    def retrained(self, reason: str, member: Member) -> None:
        self._members[member.id] = member
        self._untried.add(member.id)
        self._screen.note(f"{reason}: retrained from the queue. {member.id} joins.")

    def _tell(self, time: int, prediction: dict[str, Any], lab: float) -> None:
        elapsed, member = time - KILN.start, self._members[prediction["member"]]
        if elapsed // CAMPAIGN > self._revisions:
            self._revisions += 1
            self._awaiting_return = True
            self._screen.note("Revision: the slag is removed. The sensor is not told.", "yellow")
        if self._active and member.id != self._active:
            self._tell_switch(member)
        if elapsed % LINE == 0 or self._active is None:
            self._screen.line(elapsed, prediction, lab, _slag(time))
        self._active = member.id

    def _tell_switch(self, member: Member) -> None:
        """The chart's column shows every switch; only the telling ones get a note."""
        from_before = member.trained_until < KILN.start + self._revisions * CAMPAIGN
        slag = _slag((member.trained_from + member.trained_until) // 2)
        if self._awaiting_return and from_before and slag < LITTLE_SLAG:
            self._awaiting_return = False
            self._screen.note(
                f"Old member {member.id} returns: it learned this kiln at {slag:.0%} slag.", "green"
            )
        elif member.id in self._untried:
            self._screen.note(f"{member.id} takes over from {self._active}: it does best on the recent labs.")
        self._untried.discard(member.id)


def _slag(time: int) -> float:
    return float(KILN.slag(np.array([time]))[0])


@dataclass
class Stage:
    site: Path
    service: Service
    clock: SteppedClock
    plc: Plc
    room: ControlRoom
    narrator: Narrator

    async def play(self, record: Record, speed: float) -> None:
        """`speed` is in the kiln's hours per second, as far as the machine keeps up."""
        tags, labs = record.tags, record.labs
        next_lab = int(labs.result_times.searchsorted(KILN.start + HISTORY, side="right"))
        loop = asyncio.get_running_loop()
        due = loop.time()
        for row in range(HISTORY // SCAN, len(tags.times)):
            time = int(tags.times[row])
            await self.plc.show(dict(zip(TAGS, tags.values[row].tolist(), strict=True)))
            await self.clock.advance(time - self.clock.now())
            await self.service.writes_done()
            sensor = self.service.sensor_status(SENSOR)
            self.narrator.scan(time, sensor["prediction"])
            if sensor["retrain"]["due"]:
                bundle = await asyncio.to_thread(retrain_sensor, self.site, SENSOR, shadow=False)
                self.narrator.retrained(sensor["retrain"]["reason"], bundle.manifest.members[-1])
            while next_lab < len(labs) and labs.result_times[next_lab] <= time:
                sample_time, value = int(labs.sample_times[next_lab]), float(labs.values[next_lab])
                await self.room.send_lab(str(labs.ids[next_lab]), sample_time, value)
                self.narrator.lab(sample_time, value)
                next_lab += 1
            due = max(due + SCAN / HOUR / speed, loop.time() - 0.2)  # after a pause, do not rush
            await asyncio.sleep(due - loop.time())
