"""Follows a sudden step in the labs at once, and hands it back as the forecasters catch up."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from trimtab.arrays import Floats
from trimtab.engine.auto.blend import Blend
from trimtab.engine.auto.part import Part
from trimtab.models.lab_windows import Lab

LABS, FOLLOWED = 3, 15  # labs that confirm a step, and for which it is then followed
FAR = 2.5  # usual errors. On a steady plant, three such misses on one side come once in 40,000 labs
MOST_PENDING = 8  # labs; with more on their way, a step is old news, and as likely to be over as not


@dataclass
class Steps(Part):
    terms: Floats  # of the latest labs
    features: Floats
    values: Floats
    errors: Floats  # of the blend, in usual errors
    side: float = 0.0  # +1 or -1 while a step is being followed
    left: int = 0  # labs for which it still will be

    @classmethod
    def start(cls, terms: int, features: int) -> Self:
        return cls(np.zeros((LABS, terms)), np.zeros((LABS, features)), np.zeros(LABS), np.zeros(LABS))

    @property
    def suspected(self) -> bool:
        return bool(self.side)

    def recall(self, terms: Floats, features: Floats, values: Floats) -> None:
        """The labs so far, as new members see them."""
        self.terms, self.features, self.values = terms[-LABS:], features[-LABS:], values[-LABS:]

    def add(self, terms: Floats, features: Floats, lab: Lab, error: float, blend: Blend) -> None:
        repeats = LABS if lab.follows_change else 1  # a new instrument's first lab needs no witnesses
        self.terms = np.concatenate([self.terms[repeats:], [terms] * repeats])
        self.features = np.concatenate([self.features[repeats:], [features] * repeats])
        self.values = np.concatenate([self.values[repeats:], [lab.value] * repeats])
        size = error / blend.usual_error if blend.usual_error else 0.0
        self.errors = np.concatenate([self.errors[repeats:], [size] * repeats])
        low, *_, high = sorted(self.errors.tolist())
        if (low > FAR or high < -FAR) and blend.pending <= MOST_PENDING:
            self.side = float(np.sign(low))
            self.left = FOLLOWED
        elif self.side * size < -FAR or not self.left:  # it is over, or the forecasters have had their time
            self.side = 0.0
        self.left = max(self.left - 1, 0)

    def size(self, forecasts: Floats) -> float:
        """How much of the step is left, given what the blend now makes of the latest labs."""
        return self.side * max(float(np.mean(self.side * (self.values - forecasts))), 0.0)
