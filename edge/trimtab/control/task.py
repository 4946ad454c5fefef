"""Runs one controller in the service: reads its tags, writes its moves, and says what it is doing."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from trimtab.control.bundle import ControlBundle
from trimtab.control.controller import Controller, Decision, Reading
from trimtab.control.reasons import WORDS
from trimtab.control.settings import ControllerSettings, MoveSettings
from trimtab.times import SECOND, format_duration, format_time

if TYPE_CHECKING:
    from trimtab.service.host import Host

LONGEST_SCAN = SECOND  # however slow the models, enable and faults are seen this soon


def scan_period(period: int) -> int:
    """The longest scan that goes evenly into the models' period; an odd period is not cut into crumbs."""
    longest = min(period, LONGEST_SCAN)
    return next((scan for scan in range(longest, longest // 4, -1) if period % scan == 0), longest)


class ControllerTask:
    def __init__(self, name: str, settings: ControllerSettings, host: Host) -> None:
        bundle = ControlBundle.load(settings.model)
        self.name, self.settings, self._host = name, settings, host
        self.model = bundle.manifest.id
        self._controller = Controller(bundle, settings)
        self._time: int | None = None
        self._reading = Reading(math.nan, math.nan, math.nan)
        self._decision = Decision("shadow" if settings.mode == "shadow" else "holding", ("restarted",))
        self._move: float | None = None
        self._write_fault: str | None = None
        self._beats = 0

    async def run(self) -> None:
        """Stopping writes nothing: the PLC sees the heartbeat stop."""
        host, controller, write = self._host, self._controller, self.settings.write
        reader, connects = host.reader(self.settings.tag_names()), self._connects()
        async for time in host.ticks(scan_period(controller.period)):
            steady = (
                time - host.timeline.offset
            )  # so that a step of the wall clock does not change the period
            reading = Reading(*(await reader.read()).tolist())
            before, connects = connects, self._connects()
            if any(0 < old < new for old, new in zip(before, connects, strict=True)):
                controller.hold("link_lost")  # even if it was back before a scan could miss it
            decision = controller.scan(steady, reading)
            if write and decision.state == "controlling" and not await self._write(write, decision.move):
                controller.hold("write_failed")
                decision = Decision("holding", ("write_failed",), None, decision.modelled)
            self._report(time, reading, decision)

    def status(self) -> dict[str, Any]:
        return {
            "mode": self.settings.mode,
            "method": self.settings.method,
            "period": format_duration(self._controller.period),
            "problem": self._problem(),
            **self._payload(),
        }

    def _connects(self) -> list[int]:
        site, links = self._host.site, self._host.links
        servers = [site.tags[name].opcua for name in self.settings.tag_names()] + self.settings.server_names()
        used = [links.opcua[server] if server else links.mqtt for server in servers]
        return [link.state.connects for link in used if link]

    async def _write(self, write: MoveSettings, move: float | None) -> bool:
        from trimtab.links.opcua.link import Counter

        self._beats += 1
        moves: list[tuple[str, float | Counter]] = [] if move is None else [(write.value, move)]
        for node, value in [*moves, (write.heartbeat, Counter(self._beats))]:
            (fault,) = await self._host.links.opcua[write.opcua].write([(node, value)])
            self._write_fault = fault and f"{node}: {fault}"
            if fault:
                return False
        return True

    def _report(self, time: int, reading: Reading, decision: Decision) -> None:
        before, self._decision, self._time, self._reading = self._decision, decision, time, reading
        if decision.move is not None or decision.state in ("off", "holding") or self._problem():
            self._move = decision.move
        if decision.state != before.state:
            self._host.event(self.name, "control", f"Now {decision.state}. {self._why()}".strip())
            if "controlling" in (before.state, decision.state):
                what = "Took" if decision.state == "controlling" else "Gave up"
                self._host.audit(self.name, "control", f"{what} control with model {self.model}")
        if broker := self._host.links.mqtt:
            broker.publish_control(self.name, self._payload())

    def _why(self) -> str:
        words = [WORDS[reason] for reason in self._decision.reasons]
        if "write_failed" in self._decision.reasons:
            words.append(f"{self._write_fault}.")
        if self._decision.state == "holding":
            words.append("Turn enable off and on again to resume.")
        return " ".join(words)

    def _problem(self) -> str | None:
        usual = {"enable_off", "clamped", "rate_limited"}
        return None if usual.issuperset(self._decision.reasons) else self._why()

    def _payload(self) -> dict[str, Any]:
        readings = self._reading._asdict()
        return {
            "time": None if self._time is None else format_time(self._time),
            "state": self._decision.state,
            "reasons": list(self._decision.reasons),
            **{name: value if math.isfinite(value) else None for name, value in readings.items()},
            "move": self._move,
            "modelled": self._decision.modelled,
            "model": self.model,
        }
