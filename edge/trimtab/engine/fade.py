"""Bumpless transfer: the step that a change of member or model would make is cancelled, then let in slowly."""

import numpy as np

from trimtab.arrays import Floats, Ints
from trimtab.engine.screen import NEVER


class Fade:
    def __init__(self, start: int = -NEVER, end: int = -NEVER, offset: float = 0.0) -> None:
        self.start, self.end, self.offset = start, end, offset

    def apply(self, times: Ints, values: Floats, steps: dict[int, float], duration: int) -> Floats:
        """`steps` gives, for each row where the source changed, the old source's value minus the new one's."""
        if not steps and times[0] >= self.end:
            return values
        offsets, done = np.empty(len(times)), 0
        for row, step in sorted(steps.items()):
            offsets[done : row + 1] = self._offsets(times[done : row + 1])
            self.start, self.end, self.offset = (
                int(times[row]),
                int(times[row]) + duration,
                offsets[row] + step,
            )
            done = row
        offsets[done:] = self._offsets(times[done:])
        return values + offsets

    def _offsets(self, times: Ints) -> Floats:
        return self.offset * np.maximum(self.end - times, 0) / max(self.end - self.start, 1)
