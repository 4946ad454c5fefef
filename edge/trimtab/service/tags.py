"""The present value of each tag, in the model's units. A tag that has failed is NaN, with a fault in words."""

import asyncio
import math
from collections import deque
from collections.abc import Iterable

import numpy as np

from trimtab.arrays import Floats
from trimtab.links.messages import TagMessage
from trimtab.service.links import Links
from trimtab.site.settings import TagSettings
from trimtab.times import MINUTE, SECOND, format_duration

MISSED_MESSAGES = 3
SHORTEST_STALE = 3 * SECOND  # less than this is a network's jitter
STALE_UNTIL_KNOWN = MINUTE
_GAPS_KEPT = 32
_GAPS_NEEDED = 3


class Tag:
    __slots__ = ("_gaps", "_heard", "fault", "out", "settings", "value")

    def __init__(self, settings: TagSettings) -> None:
        self.settings = settings
        self.value = math.nan
        self.fault: str | None = "no value yet"
        self.out = False
        self._heard: int | None = None
        self._gaps: deque[int] = deque(maxlen=_GAPS_KEPT)

    def hear(self, steady: int, reading: float, fault: str | None) -> None:
        if self._heard is not None and fault is None and steady > self._heard:
            self._gaps.append(steady - self._heard)
        self._heard = None if fault else steady
        self.value, self.fault = reading * self.settings.scale + self.settings.offset, fault

    def at(self, steady: int) -> float:
        if self._heard is not None and self.fault is None:
            silence, fixed = steady - self._heard, self.settings.stale_after
            if silence > (fixed or SHORTEST_STALE) and silence > (limit := fixed or self._stale_after()):
                self.value, self.fault = math.nan, f"stale: no message for {format_duration(int(limit))}"
        return math.nan if self.out else self.value

    def _stale_after(self) -> float:
        if self.settings.sparkplug:  # It reports by exception, and its death is announced.
            return math.inf
        if len(self._gaps) < _GAPS_NEEDED:
            return max(STALE_UNTIL_KNOWN, MISSED_MESSAGES * max(self._gaps, default=0))
        return MISSED_MESSAGES * sorted(self._gaps)[-2]  # not the longest, which may have been an outage


class Tags:
    def __init__(self) -> None:
        self.by_name: dict[str, Tag] = {}
        self.out: set[str] = set()

    def configure(self, settings: dict[str, TagSettings]) -> None:
        before = self.by_name
        self.by_name = {
            name: before[name] if name in before and before[name].settings == tag else Tag(tag)
            for name, tag in settings.items()
        }
        self.set_out(self.out)

    def set_out(self, names: set[str]) -> None:
        self.out = names
        for name, tag in self.by_name.items():
            tag.out = name in names

    def hear(self, steady: int, message: TagMessage) -> None:
        for name, reading in message.values.items():
            if tag := self.by_name.get(name):
                tag.hear(steady, reading, message.faults.get(name))

    def fail_pushed(self, fault: str) -> None:
        for tag in self.by_name.values():
            if not tag.settings.opcua:
                tag.hear(0, math.nan, fault)

    def fault(self, name: str) -> str | None:
        if name in self.out:
            return "out for maintenance"
        return self.by_name[name].fault if name in self.by_name else None


class Poll:
    """Reads a set of tags with one request to each server."""

    def __init__(self, tags: Tags, links: Links, names: Iterable[str]) -> None:
        by_server: dict[str, list[Tag]] = {}
        for name in dict.fromkeys(names):
            if server := tags.by_name[name].settings.opcua:
                by_server.setdefault(server, []).append(tags.by_name[name])
        self._links = links
        self._requests = [
            (server, tuple(str(tag.settings.node) for tag in polled), polled)
            for server, polled in by_server.items()
        ]

    async def __call__(self) -> None:
        if len(self._requests) == 1:
            await self._read(*self._requests[0])
        elif self._requests:
            await asyncio.gather(*(self._read(*request) for request in self._requests))

    async def _read(self, server: str, nodes: tuple[str, ...], polled: list[Tag]) -> None:
        reading = await self._links.opcua[server].read(nodes)
        for index, (tag, value) in enumerate(zip(polled, reading.values.tolist(), strict=True)):
            tag.value, tag.fault = value * tag.settings.scale + tag.settings.offset, reading.faults.get(index)


def present(tags: Iterable[Tag], steady: int) -> Floats:
    return np.array([tag.at(steady) for tag in tags])
