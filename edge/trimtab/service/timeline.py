"""Wall time as the scans see it: it runs with the steady clock, and each step of it is noticed."""

from collections.abc import Callable

from trimtab.service.clock import Clock
from trimtab.times import SECOND

LEAST_STEP = SECOND  # smaller ones are left to add up


class Timeline:
    def __init__(self, clock: Clock, on_step: Callable[[int], None]) -> None:
        self._clock, self._on_step = clock, on_step
        self.offset = clock.now() - clock.steady()  # wall minus steady
        self.steps = 0
        self.last_step: int | None = None

    def now(self) -> int:
        before, wall, after = self._clock.steady(), self._clock.now(), self._clock.steady()
        # Between two readings, so that being descheduled in the middle does not look like a step.
        if not before - LEAST_STEP < wall - self.offset < after + LEAST_STEP:
            self.last_step = wall - after - self.offset
            self.offset += self.last_step
            self.steps += 1
            self._on_step(self.last_step)
        return after + self.offset
