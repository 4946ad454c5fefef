"""Holds back a lab that is far from the prediction until the next ones show whether it was a typo."""

from typing import NamedTuple

import numpy as np

from trimtab.arrays import State
from trimtab.engine.learner import Evidence
from trimtab.models.lab_windows import Lab, LabWindows, Layout

FAR = 4.0  # half-widths of the band
AGREEING = 2  # far labs in a row, all on one side, that make a real step


class Held(NamedTuple):
    lab: Lab
    error: float


class Quarantine:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self.held: list[Held] = []

    def review(self, evidence: Evidence, band: tuple[float, float]) -> list[Held]:
        """The labs to learn from now, oldest first: none, this one, or this one after those it releases."""
        this = Held(evidence.lab, evidence.error)
        if FAR * band[0] <= this.error <= FAR * band[1]:
            self.held = []
            return [this]
        self.held = [*(held for held in self.held if held.error * this.error > 0), this]
        if len(self.held) < AGREEING:
            return []
        released, self.held = self.held, []
        return released

    def state(self) -> State:
        labs = LabWindows.of(self._layout, [held.lab for held in self.held])
        return labs.arrays() | {"errors": np.array([held.error for held in self.held])}

    def restore(self, state: State) -> None:
        labs = LabWindows.from_arrays(state).in_layout(self._layout)
        self.held = list(map(Held, labs, state["errors"].tolist()))
