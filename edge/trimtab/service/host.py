"""What sensors, controllers and lab sources all share: links, tags, time, disk, and a way to report."""

import logging
import time as real_time
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterable
from typing import Any

from trimtab.arrays import Floats
from trimtab.service.clock import Clock
from trimtab.service.keeper import Keeper
from trimtab.service.links import Links
from trimtab.service.tags import Poll, Tags, present
from trimtab.service.tape import Backlog
from trimtab.service.timeline import Timeline
from trimtab.site.settings import Site
from trimtab.store.journal import Entry
from trimtab.times import SECOND, format_time

MAX_UNSAVED_ENTRIES = 5000
_STALL_MARGIN = 10  # seconds, beyond the time for which a link may keep a scan waiting
_TROUBLE = ("failed", "rejected", "damaged", "flagged", "drift", "step")

log = logging.getLogger("trimtab")


class TagReader:
    def __init__(self, host: "Host", names: Iterable[str]) -> None:
        self._host, self._names = host, list(names)

    async def read(self) -> Floats:
        """Scaled, and NaN where a tag has failed."""
        tags = self._host.tags
        await Poll(tags, self._host.links, self._names)()
        return present((tags.by_name[name] for name in self._names), self._host.clock.steady())


class Host:
    def __init__(self, site: Site, clock: Clock, links: Links, on_step: Callable[[int], None]) -> None:
        self.site, self.clock, self.links = site, clock, links
        self.timeline = Timeline(clock, on_step)
        self.tags = Tags()
        self.keeper = Keeper(site.state_dir)
        self.replaced: dict[str, int] = {}  # when each tag got a new instrument
        self.unsaved_events = deque[Entry](maxlen=MAX_UNSAVED_ENTRIES)
        self.unsaved_audit = deque[Entry](maxlen=MAX_UNSAVED_ENTRIES)
        self.dropped_entries = 0
        self.backlog = Backlog()
        self._busy_since: dict[object, float] = {}

    @property
    def tags_out(self) -> set[str]:
        return self.tags.out

    def reader(self, names: Iterable[str]) -> TagReader:
        return TagReader(self, names)

    async def ticks(self, period: int, owner: object = None) -> AsyncIterator[int]:
        """The time of each scan, in a steady rhythm. A scan whose successor is already due is skipped."""
        key = owner or object()
        due = (self.timeline.now() // period + 1) * period - self.timeline.offset
        try:
            while True:
                self._busy_since.pop(key, None)
                await self.clock.sleep_until(due)
                self._busy_since[key] = real_time.monotonic()
                late = self.timeline.now() - self.timeline.offset - due
                due += max(late // period, 0) * period
                yield due + self.timeline.offset
                due += period
        finally:
            self._busy_since.pop(key, None)

    def stalled(self) -> list[object]:
        """The owners of the scan loops that are stuck in a scan."""
        patience = (
            _STALL_MARGIN + 4 * max((link.timeout for link in self.site.opcua.values()), default=0) / SECOND
        )
        return [key for key, since in self._busy_since.items() if real_time.monotonic() - since > patience]

    def event(self, name: str | None, kind: str, text: str, **detail: Any) -> None:
        """Something has happened to a sensor, a controller or (with no name) the site."""
        entry = self._keep(self.unsaved_events, name, kind, text, detail)
        log.log(
            logging.WARNING if kind.endswith(_TROUBLE) else logging.INFO,
            "%s",
            f"{name}: {text}" if name else text,
        )
        if name and self.links.mqtt:
            self.links.mqtt.publish_event(
                name, {"time": format_time(entry.time), "kind": kind, "text": text, **detail}
            )

    def record_event(self, name: str | None, kind: str, text: str) -> None:
        """For one that has been logged already."""
        self._keep(self.unsaved_events, name, kind, text, {})

    def audit(self, name: str | None, kind: str, text: str, **detail: Any) -> None:
        """For a change that is not itself stored. One that is puts its entry in the same transaction."""
        self._keep(self.unsaved_audit, name, kind, text, detail)

    def _keep(
        self, unsaved: deque[Entry], name: str | None, kind: str, text: str, detail: dict[str, Any]
    ) -> Entry:
        entry = Entry(self.timeline.now(), name, kind, text.encode(errors="replace").decode(), detail)
        self.dropped_entries += len(unsaved) == MAX_UNSAVED_ENTRIES
        unsaved.append(entry)
        return entry
