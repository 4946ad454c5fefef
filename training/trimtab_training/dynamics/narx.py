"""NARX networks in standardised units, and running them free: on their own outputs, not the measured ones."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from trimtab.arrays import Floats
from trimtab.models.mlp import Mlp, Shape
from trimtab_training.dynamics.series import Series

Bounds = tuple[float, float]


@dataclass(frozen=True)
class Narx:
    """One tanh layer and a linear path. A row holds past outputs, past inputs, and then any other columns."""

    outputs: int
    inputs: int
    matrix: Floats  # (columns, hidden)
    biases: Floats  # (hidden,)
    readout: Floats  # (hidden,)
    linear: Floats  # (columns,)
    offset: float

    @classmethod
    def of(cls, mlp: Mlp, projection: Floats, outputs: int, inputs: int) -> "Narx":
        """The same function as `mlp`, which reads `rows @ projection`."""
        (matrix, biases), (last, offset) = mlp.layers
        readout, skip = np.split(last[:, 0], [len(biases)])
        linear = projection @ skip if mlp.shape.skip else np.zeros(len(projection))
        return cls(outputs, inputs, projection @ matrix, biases, readout, linear, float(offset[0]))

    @property
    def memory(self) -> int:
        return max(self.outputs, self.inputs)

    @property
    def mlp(self) -> Mlp:
        shape = Shape(len(self.linear), (len(self.biases),), skip=True)
        parts = [self.matrix.ravel(), self.biases, self.readout, self.linear, np.array([self.offset])]
        return Mlp(shape, np.concatenate(parts))

    def widened(self, outputs: int, inputs: int) -> "Narx":
        """The same function of longer rows."""
        at = np.repeat(
            [self.outputs, self.outputs + self.inputs], [outputs - self.outputs, inputs - self.inputs]
        )
        matrix, linear = np.insert(self.matrix, at, 0, axis=0), np.insert(self.linear, at, 0)
        return Narx(outputs, inputs, matrix, self.biases, self.readout, linear, self.offset)

    def simulate(self, start: Floats, inputs: Floats, bounds: Bounds) -> tuple[Floats, Floats]:
        """Run free from `start` (runs, past outputs) on rows of past `inputs` (steps, runs, past inputs).

        Gives each step's row of past outputs, and its prediction before the bounds: (steps, runs).
        This loop is most of training's time, so what does not feed back is worked out beforehand.
        """
        lags, (steps, runs, _) = self.outputs, inputs.shape
        weights = np.column_stack([self.matrix, self.linear])
        drive = (inputs @ weights[lags:] + np.append(self.biases, self.offset)).transpose(0, 2, 1).copy()
        feedback, readout = weights[:lags][::-1].T.copy(), np.append(self.readout, 1)
        trail, predictions = np.empty((lags + steps, runs)), np.empty((steps, runs))
        trail[:lags] = start.T[::-1]
        low, high = np.full(runs, bounds[0]), np.full(runs, bounds[1])
        for step, summed in enumerate(drive):
            summed += np.dot(feedback, trail[step : step + lags])
            np.tanh(summed[:-1], out=summed[:-1])
            prediction = np.dot(readout, summed, out=predictions[step])
            np.minimum(np.maximum(prediction, low), high, out=trail[step + lags])
        return np.lib.stride_tricks.sliding_window_view(trail[:-1], lags, axis=0)[..., ::-1], predictions

    def free_run(self, series: Series, bounds: Bounds, given: int | None = None) -> Floats:
        """The output from the input alone. The first `given` samples of a stretch start it off, and are NaN."""
        given = given or self.memory
        simulated = np.full(len(series), np.nan)
        for stretch in series.stretches:
            samples = np.arange(stretch.start + given - 1, stretch.stop - 1)
            if len(samples):
                start = series.past(samples[:1], self.outputs, 0)
                _, run = self.simulate(start, series.past(samples, 0, self.inputs)[:, None], bounds)
                simulated[samples + 1] = run[:, 0].clip(*bounds)
        return simulated


def averaged(members: Sequence[Narx]) -> Narx:
    """One wider network that gives the mean of the members' predictions."""
    outputs, inputs = max(each.outputs for each in members), max(each.inputs for each in members)
    members = [each.widened(outputs, inputs) for each in members]
    return Narx(
        outputs,
        inputs,
        np.hstack([each.matrix for each in members]),
        np.concatenate([each.biases for each in members]),
        np.concatenate([each.readout for each in members]) / len(members),
        np.mean([each.linear for each in members], axis=0),
        float(np.mean([each.offset for each in members])),
    )


def rms(errors: Floats) -> float:
    """Over the errors that are known; NaN if none is."""
    known = errors[~np.isnan(errors)]
    return float(np.sqrt(np.mean(known**2))) if len(known) else np.nan
