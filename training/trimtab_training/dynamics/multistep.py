"""The error of a network that runs free for many steps, and its Jacobian, for Levenberg-Marquardt.

A prediction depends on the weights directly, and through the earlier predictions that it was fed:

    S[k] = J[k] + a1[k] S[k-1] + a2[k] S[k-2] + ...

That recursion is a banded triangular system, so LAPACK solves it for all runs and weights in one call.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import lapack

from trimtab.arrays import Floats, Mask
from trimtab.models.mlp import Mlp, Shape
from trimtab_training.dynamics.narx import Narx, rms
from trimtab_training.dynamics.problem import MOST_ROWS, Problem, thinned

JUDGED_STEPS, JUDGED_RUNS = 1024, 32


@dataclass(frozen=True)
class Runs:
    """Pieces of the record, side by side. Arrays are (steps, runs, ...)."""

    start: Floats  # (runs, past outputs)
    inputs: Floats
    measured: Floats
    inside: Mask  # False once a run has passed the end of its stretch
    fitted: Mask

    @classmethod
    def cut(cls, problem: Problem, outputs: int, inputs: int, steps: int, stride: int, most: int) -> "Runs":
        series, memory = problem.series, max(outputs, inputs)
        firsts, ends = [], []
        for stretch in series.stretches:
            usable = np.arange(stretch.start + memory - 1, stretch.stop - 1)
            usable = usable[problem.fitted[usable]]  # a held-out output may not start a run either
            firsts.append(usable[np.unique((usable - usable[:1]) // stride, return_index=True)[1]])
            ends.append(np.full(len(firsts[-1]), stretch.stop - 1))
        first, end = thinned(np.concatenate(firsts), most), thinned(np.concatenate(ends), most)
        samples = first + np.arange(min(steps, (end - first).max(initial=1)))[:, None]
        inside, samples = samples < end, np.minimum(samples, end - 1)
        return cls(
            series.past(first, outputs, 0),
            series.inputs[samples[..., None] - np.arange(inputs)],
            series.outputs[samples + 1],
            inside,
            inside & problem.fitted[samples + 1],
        )


def free_run_error(problem: Problem, narx: Narx, *, held_out: bool) -> float:
    runs = Runs.cut(problem, narx.outputs, narx.inputs, JUDGED_STEPS, JUDGED_STEPS, JUDGED_RUNS)
    _, predictions = narx.simulate(runs.start, runs.inputs, problem.bounds)
    errors = predictions.clip(*problem.bounds) - runs.measured
    return rms(errors[runs.inside & (runs.fitted != held_out)])


class MultiStep:
    """The network reads `rows @ projection`, and gives the output's next change in usual steps."""

    def __init__(self, problem: Problem, shape: Shape, projection: Floats, outputs: int, steps: int) -> None:
        self._problem, self._shape, self._projection = problem, shape, projection
        self._outputs, self._inputs = outputs, len(projection) - outputs
        steps = min(steps, max(map(len, problem.series.stretches)))
        self._runs = Runs.cut(problem, outputs, self._inputs, steps, max(steps // 2, 1), MOST_ROWS // steps)
        # Runs overlap. Counting each sample once keeps the meaning of a weight decay the same at any length.
        self._size = np.sqrt(problem.fitted.sum() / max(self._runs.fitted.sum(), 1))
        self._last_run: tuple[Floats, tuple[Floats, Floats]] | None = None

    def narx(self, weights: Floats) -> Narx:
        change = Narx.of(Mlp(self._shape, weights), self._projection, self._outputs, self._inputs)
        step = self._problem.usual_step
        linear = change.linear * step
        linear[0] += 1
        return replace(change, readout=change.readout * step, linear=linear, offset=change.offset * step)

    def residuals(self, weights: Floats) -> Floats:
        _, predictions = self._simulate(weights)
        return np.asarray(((predictions - self._runs.measured) * self._shares(predictions)).T.ravel())

    def linearise(self, weights: Floats) -> tuple[Floats, Floats]:
        past_outputs, predictions = self._simulate(weights)
        rows = np.concatenate([past_outputs, self._runs.inputs], axis=2).transpose(1, 0, 2)
        features = rows.reshape(predictions.size, -1) @ self._projection
        mlp, step = Mlp(self._shape, weights), self._problem.usual_step
        feedback = mlp.input_gradient(features) @ self._projection[: self._outputs].T * step
        feedback[:, 0] += 1
        low, high = self._problem.bounds
        passed_on = ((low < predictions) & (predictions < high)).T.ravel()
        place_in_run = np.arange(predictions.size) % len(predictions)
        band = np.zeros((self._outputs + 1, predictions.size))
        for lag in range(1, self._outputs + 1):
            band[lag, :-lag] = -(feedback[:, lag - 1] * (place_in_run >= lag))[lag:] * passed_on[:-lag]
        jacobian, _ = lapack.dtbtrs(band, mlp.jacobian(features)[1], uplo="L", diag="U", overwrite_b=True)
        jacobian *= step * self._shares(predictions).T.reshape(-1, 1)
        return self.residuals(weights), jacobian

    def _simulate(self, weights: Floats) -> tuple[Floats, Floats]:
        """The optimiser linearises at the weights that it has just tried."""
        if self._last_run is None or self._last_run[0] is not weights:
            run = self.narx(weights).simulate(self._runs.start, self._runs.inputs, self._problem.bounds)
            self._last_run = weights, run
        return self._last_run[1]

    def _shares(self, predictions: Floats) -> Floats:
        """Where the plant is at a bound, any prediction beyond it is right."""
        (low, high), measured = self._problem.bounds, self._runs.measured
        beyond = (np.minimum(predictions, measured) >= high) | (np.maximum(predictions, measured) <= low)
        return np.asarray((self._runs.fitted & ~beyond) * self._size)
