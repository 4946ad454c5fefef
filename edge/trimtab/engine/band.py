"""The 90% band, from the errors of the predictions as they were made."""

import numpy as np

from trimtab.arrays import Floats, State

COVERAGE = 0.9
MEMORY = 100  # labs


class Band:
    def __init__(self, errors: Floats) -> None:
        self._errors = errors[-MEMORY:]

    def add(self, error: float) -> None:
        self._errors = np.append(self._errors[1 - MEMORY :], error)

    def offsets(self) -> tuple[float, float]:
        """What to add to a prediction for the band's low and high ends."""
        sizes = np.sort(np.abs(self._errors))
        half = float(sizes[min(int(COVERAGE * (len(sizes) + 1)), len(sizes) - 1)])
        return -half, half

    def state(self) -> State:
        return {"errors": self._errors}

    def restore(self, state: State) -> None:
        self._errors = state["errors"]
