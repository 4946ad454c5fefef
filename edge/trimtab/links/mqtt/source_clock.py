"""Tells a message that is old from a source whose clock is wrong.

Both arrive with a time that is not ours. But a wrong clock keeps the same offset from one message to the
next, while a backlog arrives faster than it was stamped. So an offset is believed once it has held for a
while, and a message is old when it lags the believed offset.
"""

from trimtab.links.state import SKEW_LIMIT
from trimtab.times import SECOND

STEADY_FOR = 2 * SECOND
STEADY_WITHIN = SECOND  # many sources stamp in whole seconds


class SourceClock:
    def __init__(self) -> None:
        self.skew = 0  # the source's clock minus ours
        self._trial: tuple[int, int] | None = None  # a new offset, and the stamp that first showed it

    def is_fresh(self, stamp: int, now: int) -> bool:
        offset = stamp - now
        if abs(offset) <= SKEW_LIMIT and self.skew <= SKEW_LIMIT:
            self.skew, self._trial = 0, None
            return True
        if abs(offset - self.skew) <= SKEW_LIMIT:
            self._trial = None
            return True
        if self._trial is None or abs(offset - self._trial[0]) > STEADY_WITHIN:
            self._trial = (offset, stamp)
        elif stamp - self._trial[1] >= STEADY_FOR:
            self.skew, self._trial = offset, None
            return True
        return offset > max(self.skew, 0)  # a message from the future is at least not a backlog
