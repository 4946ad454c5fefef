"""Adam (Kingma and Ba, 2015), for the replay network's training and for its learning on the gateway."""

from typing import NamedTuple

import numpy as np

from trimtab.arrays import Floats

MEAN_MEMORY, SQUARE_MEMORY, EPSILON = 0.9, 0.999, 1e-8


class Adam(NamedTuple):
    weights: Floats
    mean: Floats
    square: Floats
    steps: int

    @classmethod
    def starting_at(cls, weights: Floats) -> "Adam":
        return cls(weights, np.zeros_like(weights), np.zeros_like(weights), 0)

    def stepped(self, gradient: Floats, rate: float) -> "Adam":
        steps = self.steps + 1
        mean = MEAN_MEMORY * self.mean + (1 - MEAN_MEMORY) * gradient
        square = SQUARE_MEMORY * self.square + (1 - SQUARE_MEMORY) * gradient**2
        move = mean / (1 - MEAN_MEMORY**steps) / (np.sqrt(square / (1 - SQUARE_MEMORY**steps)) + EPSILON)
        return Adam(self.weights - rate * move, mean, square, steps)
