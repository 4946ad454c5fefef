"""The fall-back for labs that come very late or say little: their running median, and small slopes.

The slopes are on each tag's distance from its own running level, so a plant that has moved to where no
member was trained does not mislead it.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from trimtab.arrays import Floats, Ints, State
from trimtab.engine.auto.part import Part

MEDIAN_LABS = 150
LEVEL_MEMORY, SWING_MEMORY, SLOPE_MEMORY = 75, 300, 1000  # labs
LEAST_SWING = 0.05  # of a tag's spread in training
REACH = 2.0  # swings; a tag's effect levels off beyond this
RIDGE = 15.0


@dataclass
class Cautious(Part):
    columns: Ints  # among the graph's features
    floors: Floats
    levels: Floats  # of those features
    swings: Floats  # their mean distance from that level, and then the labs' from their median
    products: Floats  # (features, features + 1): the sums of a least-squares fit
    values: Floats
    median: float
    count: int = 0

    @classmethod
    def start(cls, columns: Ints, spreads: Floats, median: float) -> Self:
        size, floors = len(columns), np.where(spreads > 0, LEAST_SWING * spreads, 1.0)
        sums = np.zeros((size, size + 1))
        return cls(columns, floors, np.zeros(size), np.zeros(size + 1), sums, np.empty(0), median)

    def add(self, features: Floats, value: float) -> None:
        self.count += 1
        self.values = np.concatenate([self.values[1 - MEDIAN_LABS :], [value]])
        self.median = float(np.sort(self.values)[len(self.values) // 2])
        own, miss = features[self.columns], value - self.median
        self.levels = self.levels + (own - self.levels) / min(self.count, LEVEL_MEMORY)
        away = np.concatenate([own - self.levels, [miss]])
        self.swings = self.swings + (np.abs(away) - self.swings) / min(self.count, SWING_MEMORY)
        away[:-1] = np.tanh(away[:-1] / self._reaches())
        trust = self.swings[-1] / abs(miss) if abs(miss) > self.swings[-1] else 1.0
        self.products = (1 - 1 / SLOPE_MEMORY) * self.products + (trust * away[:-1])[:, None] * away

    def readout(self) -> State:
        slopes = np.linalg.solve(
            self.products[:, :-1] + RIDGE * np.eye(len(self.columns)), self.products[:, -1]
        )
        return {
            "levels": self.levels,
            "reaches": self._reaches(),
            "leans": slopes,
            "median": np.array(self.median),
        }

    def predict(self, readout: State, features: Floats) -> Floats:
        away = np.tanh((features.take(self.columns, axis=1) - readout["levels"]) / readout["reaches"])
        return np.asarray(away @ readout["leans"] + readout["median"])

    def _reaches(self) -> Floats:
        return REACH * (self.swings[:-1] + self.floors)
