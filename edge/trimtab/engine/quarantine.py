"""Holds back a lab that is far from the prediction until the next ones show whether it was a typo.

Far labs are real if two in a row agree, which is a step, or if three come close together, which is any other
change. One that a slipped decimal point would explain is believed only as one of three such in a row.
"""

from typing import NamedTuple

import numpy as np

from trimtab.arrays import State
from trimtab.engine.learner import Evidence
from trimtab.models.lab_windows import Lab, LabWindows, Layout

FAR, FAR_FOR_A_SLIP = 4.0, 2.0  # half-widths of the band
SLIPS = (10.0, 100.0, 0.1, 0.01)
AGREEMENT = 2.5  # two errors agree if they are within this factor
CROWD, PATIENCE = 3, 6  # this many far labs among that many are no accident


class Held(NamedTuple):
    lab: Lab
    error: float
    slip: bool
    number: int  # in order of arrival


class Quarantine:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._held: list[Held] = []
        self._count, self._last_release, self._slips_are_real = 0, -PATIENCE, False

    def review(self, evidence: Evidence, band: tuple[float, float]) -> list[Lab]:
        """The labs to learn from now, oldest first: none, this one, or this one after those it releases."""
        self._count += 1
        self._held = [held for held in self._held if self._count - held.number < PATIENCE]
        lab, error, half = evidence.lab, evidence.error, (band[1] - band[0]) / 2
        slip = abs(error) > FAR_FOR_A_SLIP * half and _is_slip(lab.value, error, half)
        this, far = Held(lab, error, slip, self._count), slip or abs(error) > FAR * half
        alike = [held for held in self._held if held.slip == slip]
        if slip:
            real = [held.number for held in alike[1 - CROWD :]] == list(
                range(self._count + 1 - CROWD, self._count)
            )
        else:
            real = bool(alike) and (_agree(alike[-1], this) or (far and len(alike) + 1 >= CROWD))
        upheaval = self._count - self._last_release < PATIENCE and (self._slips_are_real or not slip)
        if real or (far and upheaval):
            self._held = [held for held in self._held if held.slip != slip]
            self._slips_are_real = slip or (upheaval and self._slips_are_real)
            self._last_release = self._count
            return [*(held.lab for held in alike), lab]
        if far:
            self._held.append(this)
        return [] if far else [lab]

    def state(self) -> State:
        labs = LabWindows.of(self._layout, [held.lab for held in self._held])
        return labs.arrays() | {
            "findings": np.array([held[1:] for held in self._held], dtype=float),
            "counts": np.array([self._count, self._last_release, self._slips_are_real]),
        }

    def restore(self, state: State) -> None:
        labs = LabWindows.from_arrays(state).in_layout(self._layout)
        self._held = [
            Held(lab, error, bool(slip), int(number))
            for lab, (error, slip, number) in zip(labs, state["findings"].tolist(), strict=True)
        ]
        self._count, self._last_release, slips_are_real = state["counts"].tolist()
        self._slips_are_real = bool(slips_are_real)


def _is_slip(value: float, error: float, half: float) -> bool:
    """Whether the lab fits the prediction much better with its decimal point moved."""
    miss = min(abs(value / factor - (value - error)) for factor in SLIPS)
    return miss < min(FAR * half, abs(error) / 3)


def _agree(earlier: Held, this: Held) -> bool:
    return this.number == earlier.number + 1 and 1 / AGREEMENT < this.error / earlier.error < AGREEMENT
