"""Keeps a sensor's value within the limits and the rate that the site file allows for the PLC."""

from trimtab.site.settings import WriteSettings

CLAMPED = "clamped"
RATE_LIMITED = "rate_limited"


class Limiter:
    def __init__(self, write: WriteSettings, period: int | None, last: float | None) -> None:
        self._write, self._period = write, period
        self.last = last
        self._last_time: int | None = None

    def limit(self, time: int, value: float) -> tuple[float, str | None]:
        """The value that may go out, and why it differs."""
        allowed, reason = value, None
        if (rate := self._write.rate_limit) and self.last is not None:
            # While the value was held it earned no more room than one scan's: to the PLC, more is a step.
            longest = self._period or rate.per
            elapsed = longest if self._last_time is None else time - self._last_time
            room = rate.change * min(max(elapsed, 0), longest) / rate.per
            if abs(value - self.last) > room:
                allowed, reason = self.last + (room if value > self.last else -room), RATE_LIMITED
        low, high = self._write.limits
        if not low <= allowed <= high:
            return min(max(allowed, low), high), CLAMPED
        return allowed, reason

    def sent(self, time: int, value: float) -> None:
        self._last_time, self.last = time, value
