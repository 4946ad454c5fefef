"""When sensors scan: by period, in groups that share their reads, or at each message."""

import asyncio
import math
import time as real_time
from collections import defaultdict
from collections.abc import Iterable

from trimtab.links.messages import TagMessage
from trimtab.service.host import Host
from trimtab.service.sensor import Sensor
from trimtab.service.tags import Poll
from trimtab.service.tasks import Tasks
from trimtab.times import SECOND

IDLE_PERIOD = SECOND  # at which an on_message sensor's OPC UA tags are read, and its silence is noticed
_LONGEST_TURN = 0.005  # seconds for which a large group scans before it lets messages through

# Sensors that read through other links are kept apart, so that one link's trouble delays only its own.
GroupKey = tuple[int | None, frozenset[str]]


def period_of(sensor: Sensor) -> int | None:
    return sensor.settings.scan if isinstance(sensor.settings.scan, int) else None


class Group:
    def __init__(self, host: Host, period: int | None) -> None:
        self._host, self._period = host, period
        self.set_sensors([])

    def set_sensors(self, sensors: list[Sensor]) -> None:
        self.sensors = sensors
        self._poll = Poll(self._host.tags, self._host.links, (tag for s in sensors for tag in s.sources))

    async def run(self) -> None:
        timeline, previous = self._host.timeline, None
        async for time in self._host.ticks(self._period or IDLE_PERIOD, self):
            due, poll = time - timeline.offset, None
            while poll is not self._poll:  # a change of model during the read may have brought new tags
                await (poll := self._poll)()
            if self._period is None:
                self._scan_the_silent(due)
            else:
                await self._scan(due, 0 if previous is None else (due - previous) // self._period - 1)
            previous = due

    async def _scan(self, due: int, missed: int) -> None:
        clock, timeline = self._host.clock, self._host.timeline
        steady, turn_ends = clock.steady(), real_time.perf_counter() + _LONGEST_TURN
        scanned = []
        for sensor in self.sensors:
            if sensor.is_stopped or sensor.scanned_at == due:  # it has just come from another group
                continue
            sensor.scan(due + timeline.offset, [sensor.row(steady)])
            scanned.append(sensor)
            sensor.scanned_at = due
            sensor.missed_scans += missed
            sensor.lateness.append(max(clock.steady() - due, 0))
            if real_time.perf_counter() > turn_ends:
                await asyncio.sleep(0)
                turn_ends = real_time.perf_counter() + _LONGEST_TURN
        for sensor in scanned:
            sensor.write()

    def _scan_the_silent(self, due: int) -> None:
        """With no message there is no scan, so a tag that has failed would otherwise never show."""
        steady = self._host.clock.steady()
        for sensor in self.sensors:
            if due - sensor.scanned_at >= IDLE_PERIOD and any(map(math.isnan, row := sensor.row(steady))):
                sensor.scan(steady + self._host.timeline.offset, [row])
                sensor.write()


class Scanner:
    def __init__(self, host: Host, tasks: Tasks) -> None:
        self._host, self._tasks = host, tasks
        self._groups: dict[GroupKey, Group] = {}
        self._listeners: dict[str, list[Sensor]] = {}

    def arrange(self, sensors: Iterable[Sensor]) -> None:
        """A group that stays keeps its rhythm."""
        members: dict[GroupKey, list[Sensor]] = defaultdict(list)
        self._listeners = {}
        for sensor in sensors:
            servers = frozenset(tag.settings.opcua for tag in sensor.tags if tag.settings.opcua)
            members[period_of(sensor), servers].append(sensor)
            if period_of(sensor) is None:
                for tag in sensor.sources[: len(sensor.live.model.bundle.layout.tags)]:
                    self._listeners.setdefault(tag, []).append(sensor)
        for key in self._groups.keys() - members.keys():
            group = self._groups.pop(key)
            group.set_sensors([])
            self._tasks.cancel(f"scan {id(group)}")
        for key, grouped in members.items():
            if key not in self._groups:
                group = self._groups[key] = Group(self._host, key[0])
                self._tasks.start(f"scan {id(group)}", group.run())
            self._groups[key].set_sensors(grouped)

    def hear(self, messages: list[TagMessage]) -> None:
        """The messages that were waiting together are one block for each sensor."""
        host, listeners = self._host, self._listeners
        time = host.timeline.now()
        steady = time - host.timeline.offset
        rows: dict[Sensor, list[list[float]]] = defaultdict(list)
        for message in messages:
            host.tags.hear(steady, message)
            if listeners:
                for sensor in {sensor for tag in message.values for sensor in listeners.get(tag, ())}:
                    rows[sensor].append(sensor.row(steady))
        for sensor, block in rows.items():
            sensor.scan(time, block)
            sensor.write()
            sensor.scanned_at = steady
            sensor.lateness.append(host.clock.steady() - steady)

    def stalled(self) -> set[str]:
        return {
            sensor.name for key in self._host.stalled() if isinstance(key, Group) for sensor in key.sensors
        }
