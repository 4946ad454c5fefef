"""What a link knows of its own health. It logs when a condition changes, never on each scan."""

import logging
import time
from collections import Counter
from collections.abc import Callable
from typing import Any

from trimtab.times import DAY, SECOND, format_duration, format_time

log = logging.getLogger("trimtab.links")

SKEW_LIMIT = 5 * SECOND
EXPIRY_NOTICE = 30 * DAY
MAX_WARNINGS = 50


def wall_clock() -> int:
    return time.time_ns() // 1_000_000


def skew_warning(source: str, skew: int) -> str | None:
    if abs(skew) <= SKEW_LIMIT:
        return None
    size = format_duration(round(abs(skew) / SECOND) * SECOND)
    return f"the clock of {source} is {size} {'ahead of' if skew > 0 else 'behind'} this gateway's"


class LinkState:
    def __init__(
        self, name: str, address: str, on_change: "Callable[[LinkState], None] | None" = None
    ) -> None:
        self.name = name
        self.address = address
        self.up = False
        self.reason = "not connected yet"
        self.connects = 0
        self.dropped = Counter[str]()
        self.skew: int | None = None  # the peer's clock minus ours
        self.expiries: dict[str, int] = {}  # when each certificate ends, by its description
        self._warnings: dict[str, str] = {}
        self._on_change = on_change

    def connected(self) -> None:
        self.up, self.reason = True, ""
        self.connects += 1
        log.info("%s: connected to %s", self.name, self.address)
        if self._on_change:
            self._on_change(self)

    def lost(self, reason: str) -> None:
        was_up, is_news = self.up, reason != self.reason
        self.up, self.reason = False, reason
        if is_news:
            log.warning("%s: %s: %s", self.name, self.address, reason)
        if was_up and self._on_change:
            self._on_change(self)

    def drop(self, cause: str) -> None:
        if cause not in self.dropped:
            log.warning("%s: dropping messages (%s); status counts them", self.name, cause)
        self.dropped[cause] += 1

    def warn(self, subject: str, sentence: str | None) -> None:
        """Keeps one warning for each subject; None clears it."""
        if sentence is None:
            self._warnings.pop(subject, None)
            return
        if subject not in self._warnings:
            if len(self._warnings) >= MAX_WARNINGS:
                return
            log.warning("%s: %s", self.name, sentence)
        self._warnings[subject] = sentence

    def review_certificates(self) -> None:
        for certificate, expiry in self.expiries.items():
            left = expiry - wall_clock()
            sentence = f"{certificate} {'expires' if left > 0 else 'expired'} at {format_time(expiry)}"
            self.warn(certificate, sentence if left < EXPIRY_NOTICE else None)

    def status(self) -> dict[str, Any]:
        self.review_certificates()
        return {
            "state": "up" if self.up else "down",
            "reason": self.reason,
            "address": self.address,
            "connects": self.connects,
            "dropped": dict(self.dropped),
            "warnings": list(self._warnings.values()),
            "clock_skew": None if self.skew is None else self.skew / SECOND,
        }
