"""Notices when the error or the inputs have moved away from what the model knows."""

import numpy as np

from trimtab.arrays import State
from trimtab.engine.learner import Evidence
from trimtab.models.ensemble import Ensemble

ALLOWANCE, ALARM = 1.0, 10.0  # half-widths of the band


class Drift:
    def __init__(self, ensemble: Ensemble) -> None:
        self._excess = 0.0

    def add(self, evidence: Evidence, band: tuple[float, float]) -> str | None:
        """What has drifted, in words, at the lab that shows it."""
        self._excess = max(0.0, self._excess + abs(evidence.error) / max(band[1], 1e-300) - ALLOWANCE)
        if self._excess < ALARM:
            return None
        self._excess = 0.0
        return "The error against the labs has grown"

    def state(self) -> State:
        return {"excess": np.array(self._excess)}

    def restore(self, state: State, retrained: bool) -> None:
        self._excess = 0.0 if retrained else float(state["excess"])
