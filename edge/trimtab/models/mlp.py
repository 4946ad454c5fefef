"""The one multi-layer perceptron that training, control and replay share.

All weights sit in one flat vector, layer by layer, each matrix (inputs, units) followed by its biases, so
that an optimiser need not know the shape. The output is one linear unit.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from trimtab.arrays import Floats

Activation = Literal["tanh", "leaky-relu"]
LEAKY_SLOPE = 1 / 64  # exact in 32 bits, which is how ONNX stores it


@dataclass(frozen=True)
class Shape:
    inputs: int
    hidden: tuple[int, ...]  # empty for a linear model
    activation: Activation = "tanh"
    skip: bool = False  # the output unit sees the inputs too, after the last hidden layer

    @cached_property
    def layers(self) -> list[tuple[int, int]]:
        """(inputs, units) of each layer; the output is the last."""
        widths = [self.inputs, *self.hidden]
        skipped = self.inputs if self.skip and self.hidden else 0
        return [*zip(widths, self.hidden, strict=False), (widths[-1] + skipped, 1)]

    @cached_property
    def size(self) -> int:
        return sum((inputs + 1) * units for inputs, units in self.layers)

    def split(self, weights: Floats) -> list[tuple[Floats, Floats]]:
        """Views of each layer's matrix and biases. Leading axes of `weights` are kept."""
        layers, start = [], 0
        for inputs, units in self.layers:
            middle = start + inputs * units
            matrix = weights[..., start:middle].reshape(*weights.shape[:-1], inputs, units)
            start = middle + units
            layers.append((matrix, weights[..., middle:start]))
        return layers


@dataclass(frozen=True)
class Mlp:
    shape: Shape
    weights: Floats

    @classmethod
    def random(cls, shape: Shape, rng: "np.random.Generator") -> "Mlp":
        """Truncated He-normal weights for leaky ReLU; for tanh, small ones that start the units unsaturated."""
        weights = np.zeros(shape.size)
        for matrix, biases in shape.split(weights):
            draws = rng.standard_normal(matrix.shape)
            while (far := np.abs(draws) > 2).any():
                draws[far] = rng.standard_normal(far.sum())
            if shape.activation == "tanh":
                matrix[:] = draws * np.sqrt(0.5 / len(matrix))
                biases[:] = rng.uniform(-0.5, 0.5, len(biases))
            else:
                matrix[:] = draws * np.sqrt(2 / len(matrix))
        return cls(shape, weights)

    @cached_property
    def layers(self) -> list[tuple[Floats, Floats]]:
        return self.shape.split(self.weights)

    def feeds(self, x: Floats) -> list[Floats]:
        """What enters each layer, for rows `x`. The last is what the output unit sees."""
        feeds = [x]
        for matrix, biases in self.layers[:-1]:
            summed = (matrix.T @ feeds[-1].T).T  # column by column in memory: rows are many, and units few
            summed += biases
            tanh = self.shape.activation == "tanh"
            feeds.append(np.tanh(summed) if tanh else np.maximum(summed, LEAKY_SLOPE * summed))
        if self.shape.skip and self.shape.hidden:
            feeds[-1] = np.concatenate([feeds[-1].T, x.T]).T
        return feeds

    def predict(self, x: Floats) -> Floats:
        return self.output(self.feeds(x))

    def jacobian(self, x: Floats) -> tuple[Floats, Floats]:
        """The outputs, and their derivatives by each weight: (rows,) and (rows, weights)."""
        feeds = self.feeds(x)
        return self.output(feeds), self.derivatives(feeds)

    def derivatives(self, feeds: list[Floats]) -> Floats:
        """The Jacobian alone, from `feeds` that are already known."""
        rows = len(feeds[0])
        jacobian, start = np.empty((self.shape.size, rows)), 0
        for feed, slopes in zip(feeds, self._slopes(feeds), strict=True):
            inputs, units = feed.shape[1], slopes.shape[1]
            middle = start + inputs * units
            block = jacobian[start:middle].reshape(inputs, units, rows)
            jacobian[middle : middle + units] = slopes.T
            np.multiply(
                np.ascontiguousarray(feed.T)[:, None, :], jacobian[middle : middle + units], out=block
            )
            start = middle + units
        return jacobian.T

    def input_gradient(self, x: Floats) -> Floats:
        """The output's derivative by each input: (rows, inputs)."""
        gradient: Floats = self._slopes(self.feeds(x))[0] @ self.layers[0][0].T
        if self.shape.skip and self.shape.hidden:
            gradient += self.layers[-1][0][-self.shape.inputs :, 0]
        return gradient

    def gradient(self, x: Floats, y: Floats) -> Floats:
        """The derivative of the mean squared error by each weight."""
        feeds = self.feeds(x)
        pulls = 2 / len(y) * (self.output(feeds) - y)[:, None]
        parts = []
        for feed, slopes in zip(feeds, self._slopes(feeds), strict=True):
            parts += [(feed.T @ (pulls * slopes)).ravel(), (pulls * slopes).sum(axis=0)]
        return np.concatenate(parts)

    def output(self, feeds: list[Floats]) -> Floats:
        matrix, biases = self.layers[-1]
        return np.asarray(feeds[-1] @ matrix[:, 0] + biases[0])

    def _slopes(self, feeds: list[Floats]) -> list[Floats]:
        """The output's derivative by each layer's summed inputs."""
        slopes = [np.ones((len(feeds[0]), 1))]
        for layer in range(len(self.shape.hidden), 0, -1):
            units = self.shape.hidden[layer - 1]
            active = feeds[layer][:, :units]
            tanh = self.shape.activation == "tanh"
            bend = 1 - active * active if tanh else np.where(active > 0, 1.0, LEAKY_SLOPE)
            slopes.insert(0, np.dot(self.layers[layer][0][:units], slopes[0].T).T * bend)
        return slopes
