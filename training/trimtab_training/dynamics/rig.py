"""The forward model as a plant to experiment on: its steady levels, its speed, and loops closed around it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from trimtab.arrays import Floats
from trimtab.control.law import Filter, Law, Method, Models, shifted
from trimtab_training.dynamics.narx import Narx
from trimtab_training.dynamics.problem import Problem
from trimtab_training.search.genetic import Trial

SETTLING_STEPS, LONGEST_RISE, RISEN = 1000, 100, 0.63
LEVELS = 16  # operating points, over the middle of the input's range
TRIAL_RISES, SHORTEST_TRIAL = 3, 30  # the length of a simulated loop
TRAVEL_CHARGE = 10  # moving a tenth of the input's range each period doubles a loop's error
LOAD = 0.05  # of the input's range. With no load, a sluggish loop would do as well as a lively one
OFFSET_CHARGE = 5  # IMC removes what a load leaves, but not the offset of an inexact inverse
EXPERIMENTS, SMALL_MOVE = 1000, 0.1


@dataclass(frozen=True)
class Inverse:
    narx: Narx  # its last column is the wanted change of output
    reach: tuple[float, float]
    horizon: int


@dataclass(frozen=True)
class Trend:
    """Simulated loops: (steps, loops)."""

    starts: Floats  # (loops,)
    setpoints: Floats  # (loops,)
    outputs: Floats
    moves: Floats

    @property
    def offset(self) -> float:
        """The size of a loop's mean error over the last quarter."""
        return float(np.abs(self.outputs[-len(self.outputs) // 4 :].mean(axis=0) - self.setpoints).mean())

    @property
    def travel(self) -> float:
        return float(np.abs(np.diff(self.moves, axis=0)).mean())


@dataclass(frozen=True)
class Rig:
    """The forward model as a plant to experiment on."""

    problem: Problem
    forward: Narx

    @cached_property
    def limits(self) -> tuple[float, float]:
        return float(self.problem.series.inputs.min()), float(self.problem.series.inputs.max())

    @cached_property
    def noise(self) -> float:
        """White noise of size 1 has second differences of size root 6; the median overlooks the plant's own."""
        return float(1.4826 * np.median(np.abs(np.diff(self.problem.series.outputs, 2))) / np.sqrt(6))

    @cached_property
    def levels(self) -> tuple[Floats, Floats]:
        """Steady inputs in rising order, and where the output settles for each."""
        low, high = np.quantile(self.problem.series.inputs, [0.1, 0.9])
        if low == high:  # the input was hardly ever moved
            low, high = self.limits
        inputs = np.linspace(low, high, LEVELS)
        start = np.zeros((LEVELS, self.forward.outputs))
        return inputs, self.held(
            start, np.tile(inputs[:, None], self.forward.inputs), inputs, SETTLING_STEPS
        )[-1]

    @cached_property
    def reversal(self) -> float:
        """How much of the steady output's travel is against its main direction: 0 if it is monotonic."""
        changes = np.diff(self.levels[1])
        less, more = sorted([changes.clip(min=0).sum(), -changes.clip(max=0).sum()])
        return float(less / more) if more else 0.0

    @cached_property
    def rise(self) -> int:
        """Periods from a step of the input until the output has come most of the way, dead time included."""
        inputs, outputs = self.levels
        response = self.held(*self._at_rest(), inputs[::-1], LONGEST_RISE)
        risen = np.abs(response - outputs).sum(axis=1) >= RISEN * np.abs(outputs[::-1] - outputs).sum()
        return int(risen.argmax()) + 1 if risen.any() else LONGEST_RISE

    def held(self, outputs: Floats, inputs: Floats, moves: Floats, steps: int) -> Floats:
        """The outputs (steps, runs) when each run's move is held, after these past values."""
        trail = np.hstack([inputs[:, ::-1], np.tile(moves[:, None], steps)])
        rows = np.lib.stride_tricks.sliding_window_view(trail[:, 1:], self.forward.inputs, axis=1)[..., ::-1]
        _, predictions = self.forward.simulate(outputs, rows.transpose(1, 0, 2), self.problem.bounds)
        return predictions.clip(*self.problem.bounds)

    def models(self, inverse: Inverse) -> Models:
        lags = self.forward.outputs, self.forward.inputs
        predict = self.forward.mlp.predict, inverse.narx.mlp.predict
        return Models(*predict, *lags, inverse.reach, self.problem.bounds)

    def control(self, inverse: Inverse, method: Method, filter: Filter, load: float = 0.0) -> Trend:
        """A setpoint step from each level to one nearby, with the record's noise on the measurement.

        Half-way through, `load` is added to the input, or taken off it, unknown to the controller.
        """
        inputs, steady = self.levels
        setpoints = steady[np.arange(LEVELS) ^ 2]
        law = Law(self.models(inverse), method, steady, inputs, filter)
        plant = Law(self.models(inverse), method, steady, inputs)  # only its forward model is used
        loads = np.resize([load, -load], LEVELS)
        steps = max(TRIAL_RISES * self.rise, SHORTEST_TRIAL)
        outputs, moves = np.empty((2, steps, LEVELS))
        for step, noise in enumerate(np.random.default_rng(0).normal(0, self.noise, outputs.shape)):
            moves[step] = law.move(setpoints).clip(*self.limits)
            plant.advance(moves[step] + loads * (step >= steps // 2), steady)
            outputs[step] = plant.modelled
            law.advance(moves[step], outputs[step] + noise)
        return Trend(steady, setpoints, outputs, moves)

    def judge(self, inverse: Inverse, weights: int) -> Trial[Inverse]:
        calm = self.control(inverse, "dic", Filter())
        loaded = self.control(inverse, "dic", Filter(), LOAD * float(np.ptp(self.limits)))
        error = np.abs(loaded.outputs - loaded.setpoints).mean() + OFFSET_CHARGE * calm.offset
        return Trial(float(error * (1 + TRAVEL_CHARGE * calm.travel / np.ptp(self.limits))), weights, inverse)

    def _at_rest(self) -> tuple[Floats, Floats]:
        inputs, outputs = self.levels
        return np.tile(outputs[:, None], self.forward.outputs), np.tile(inputs[:, None], self.forward.inputs)

    @cached_property
    def situations(self) -> tuple[Floats, Floats, Floats]:
        """Past outputs and inputs such as a loop meets, from steady to abrupt, and a move to try in each."""
        random, (low, high) = np.random.default_rng(0), self.limits
        series = self.problem.series
        samples = random.choice(series.with_history(self.forward.memory), EXPERIMENTS)
        outputs = series.past(samples, self.forward.outputs, 0)
        inputs = series.past(samples, 0, self.forward.inputs)

        def next_moves() -> Floats:
            small = (inputs[:, 0] + random.normal(0, SMALL_MOVE * (high - low), EXPERIMENTS)).clip(low, high)
            return np.where(random.random(EXPERIMENTS) < 0.5, small, random.uniform(low, high, EXPERIMENTS))

        predict = self.forward.mlp.predict
        hold = np.exp(random.uniform(0, np.log(TRIAL_RISES * self.rise + 1), EXPERIMENTS))
        for _ in range(self.forward.memory + self.rise):
            moves = np.where(random.random(EXPERIMENTS) * hold < 1, next_moves(), inputs[:, 0])
            inputs = shifted(inputs, moves)
            outputs = shifted(outputs, predict(np.hstack([outputs, inputs])).clip(*self.problem.bounds))
        return outputs, inputs, next_moves()
