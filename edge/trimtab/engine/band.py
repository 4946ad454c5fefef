"""The 90% band, from the errors of the predictions as they were made."""

import numpy as np

from trimtab.arrays import Floats, State

COVERAGE = 0.9
MEMORY = 100  # labs
# Labs that are on their way together share their errors: each says less, and the band is older when used.
MEMORY_PER_PENDING, MOST_MEMORY = 5, 1000


class Band:
    def __init__(self, errors: Floats, pending: int) -> None:
        """`pending` labs are usually on their way."""
        self._memory = min(MEMORY + MEMORY_PER_PENDING * pending, MOST_MEMORY)
        self._overlap = 1 + pending / 4
        self._sizes = np.abs(errors[-self._memory :])

    def add(self, error: float) -> None:
        self._sizes = np.concatenate([self._sizes[1 - self._memory :], [abs(error)]])

    def offsets(self) -> tuple[float, float]:
        """What to add to a prediction for the band's low and high ends."""
        count = len(self._sizes)
        half = float(np.sort(self._sizes)[min(int(COVERAGE * (count + self._overlap)), count - 1)])
        return -half, half

    def state(self) -> State:
        return {"sizes": self._sizes}

    def restore(self, state: State) -> None:
        self._sizes = state["sizes"]
