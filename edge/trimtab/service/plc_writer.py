"""Writes predictions to one server, all sensors together, apart from the scans.

The PLC gets the present or nothing: a sensor has one slot, a newer scan overwrites it, and nothing is
written twice. Each round goes in this order, each step only for the sensors whose earlier steps were accepted:

    falling quality  ->  value, with a steady quality  ->  rising quality  ->  heartbeat
"""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from trimtab.engine.quality import BAD, GOOD, UNCERTAIN
from trimtab.service.limiter import Limiter
from trimtab.site.settings import WriteSettings

if TYPE_CHECKING:
    from trimtab.links.opcua.link import OpcUaLink


class Outlet:
    """A sensor's three nodes, and what is known of their contents."""

    def __init__(self, nodes: WriteSettings, limiter: Limiter, report: Callable[[str, str], None]) -> None:
        self.nodes = nodes
        # Its own limiter: after writes have failed, the PLC's value is not the one last published.
        self.limiter = limiter
        self.quality: int | None = None  # None: a write failed, or none was made yet
        self.beats = 0
        self.session = 0  # the connection in which `quality` was learned
        self._report = report
        self._failed = 0
        self._error: str | None = None

    def round_ended(self, error: str | None) -> None:
        if error and not self._error:
            self._report("write_failed", f"Writing to the PLC failed: {error}")
        elif self._error and not error:
            self._report("write_restored", "Writes to the PLC are accepted again")
        self._failed += error is not None
        self._error = error

    def status(self) -> dict[str, Any]:
        return {"ok": self._error is None, "failed": self._failed, "error": self._error}


@dataclass(slots=True)
class _Write:
    outlet: Outlet
    time: int
    value: float | None
    quality: int
    beats: bool = True
    error: str | None = None


class PlcWriter:
    def __init__(self, link: OpcUaLink) -> None:
        self.link = link
        self._waiting: list[asyncio.Event] = []
        self._slots: dict[Outlet, _Write] = {}
        self._filled = asyncio.Event()

    def offer(self, outlet: Outlet, time: int, value: float | None, quality: int) -> None:
        self._fill(_Write(outlet, time, value, quality))

    def retire(self, outlet: Outlet) -> None:
        """Its last write: quality 0, with the value and the heartbeat left alone."""
        self._fill(_Write(outlet, 0, None, BAD, beats=False))

    def _fill(self, write: _Write) -> None:
        self._slots[write.outlet] = write
        self._filled.set()

    async def run(self) -> None:
        while True:
            await self._filled.wait()
            self._filled.clear()
            writes, self._slots = list(self._slots.values()), {}
            waiting, self._waiting = self._waiting, []
            await self._round(writes)
            for waiter in waiting:
                waiter.set()

    async def done(self) -> None:
        """Waits until all that has been offered so far is written, or has failed."""
        self._waiting.append(written := asyncio.Event())
        self._filled.set()
        await written.wait()

    async def _round(self, writes: list[_Write]) -> None:
        from trimtab.links.opcua.link import Counter

        session, outlets = self.link.state.connects, [write.outlet for write in writes]
        await self._learn_qualities([o for o in outlets if o.quality is None or o.session != session])
        falling, steady, rising = [], [], []
        for write in writes:
            if write.value is not None:
                write.value, limited = write.outlet.limiter.limit(write.time, write.value)
                write.quality = min(write.quality, UNCERTAIN) if limited else write.quality
            before = GOOD if write.outlet.quality is None else write.outlet.quality
            if write.quality < before or write.value is None:
                falling.append(write)
            elif write.quality == write.outlet.quality:
                steady.append(write)  # It is written again, in case the PLC's memory was cleared.
            else:
                rising.append(write)
        await self._send(qualities=falling)
        valued = [write for write in writes if write.value is not None and not write.error]
        await self._send(values=valued, qualities=steady)
        for write in valued:
            if write.error:  # The node holds an old value, which must not go on looking good.
                write.quality = BAD
        await self._send(qualities=[w for w in valued if w.error] + [w for w in rising if not w.error])
        if beating := [write for write in writes if write.beats and not write.error]:
            for write in beating:
                write.outlet.beats += 1
            beats = [(write.outlet.nodes.heartbeat, Counter(write.outlet.beats)) for write in beating]
            for write, fault in zip(beating, await self.link.write(beats), strict=True):
                write.error = fault and f"{write.outlet.nodes.heartbeat}: {fault}"
        for write in writes:
            write.outlet.round_ended(write.error)

    async def _learn_qualities(self, outlets: list[Outlet]) -> None:
        """Whether a quality falls or rises depends on what a killed run or a restarted PLC left in the node."""
        if outlets:
            reading = await self.link.read(tuple(outlet.nodes.quality for outlet in outlets))
            for index, outlet in enumerate(outlets):
                outlet.quality = None if index in reading.faults else int(reading.values[index])
                outlet.session = self.link.state.connects

    async def _send(self, qualities: list[_Write], values: list[_Write] | None = None) -> None:
        values = values or []
        items = [(write.outlet.nodes.value, write.value or 0.0) for write in values]
        items += [(write.outlet.nodes.quality, write.quality) for write in qualities]
        faults = await self.link.write(items) if items else []
        for index, (write, (node, sent), fault) in enumerate(
            zip(values + qualities, items, faults, strict=True)
        ):
            write.error = write.error or (fault and f"{node}: {fault}")
            if index >= len(values):
                write.outlet.quality = None if fault else write.quality
            elif not fault:
                write.outlet.limiter.sent(write.time, sent)
