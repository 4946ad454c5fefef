"""Trains forward models. A design's lags are the past outputs, the past inputs and the delay."""

import numpy as np
from scipy.linalg import block_diag

from trimtab.models.mlp import Mlp, Shape
from trimtab_training.dynamics import features
from trimtab_training.dynamics.multistep import MultiStep, free_run_error
from trimtab_training.dynamics.narx import Narx, averaged
from trimtab_training.dynamics.problem import Problem
from trimtab_training.dynamics.rig import Rig
from trimtab_training.levenberg import Schedule, fit_mlp, minimise
from trimtab_training.search.genetic import Trial
from trimtab_training.search.space import Design

# Long runs have many poor minima, so training works up to them from a linear fit, through shorter ones.
RUN_STEPS, LEAD_IN_ITERATIONS = (16, 64, 256), 10
FINAL_RUN_STEPS = (*RUN_STEPS, 512)  # too slow for the search
FIRST_READOUT, FIRST_RIDGE = 0.01, 0.01
REVERSAL_CHARGE, MOST_CHARGE = 20, 2.0
RUINED = 2.0  # times the committee's best error


def train_one_step(problem: Problem, design: Design, seed: int) -> Trial[Narx]:
    """As Dias, Antunes and Mota do: plain past values in, the next output out."""
    outputs, inputs, delay = design.lags
    projection = block_diag(features.samples(outputs), features.samples(inputs, delay))
    samples = problem.samples(max(outputs, delay + inputs))
    x = problem.series.past(samples, outputs, delay + inputs) @ projection
    start = Mlp.random(Shape(x.shape[1], (design.hidden,)), np.random.default_rng(seed))
    mlp = fit_mlp(start, x, problem.series.outputs[samples + 1], Schedule(design.iterations, design.decay))
    narx = Narx.of(mlp, projection, outputs, delay + inputs)
    return Trial(problem.one_step_error(narx), mlp.shape.size, narx)


def train_multi_step(
    problem: Problem, design: Design, seed: int, run_steps: tuple[int, ...] = RUN_STEPS
) -> Trial[Narx]:
    outputs, window_count, delay = design.lags
    windows = features.windows(window_count, delay)
    projection = block_diag(features.differences(outputs, problem.usual_step), windows)
    shape = Shape(outputs + window_count, (design.hidden,), skip=True)
    weights = Mlp.random(shape, np.random.default_rng(seed)).weights

    samples = problem.samples(max(outputs, len(windows)))
    x = np.column_stack(
        [problem.series.past(samples, outputs, len(windows)) @ projection, np.ones(len(samples))]
    )
    changes = (problem.series.outputs[samples + 1] - problem.series.outputs[samples]) / problem.usual_step
    linear_part = x.shape[1]
    weights[-linear_part - design.hidden : -linear_part] *= FIRST_READOUT
    weights[-linear_part:] = np.linalg.solve(x.T @ x + FIRST_RIDGE * np.eye(linear_part), x.T @ changes)

    with np.errstate(all="ignore"):  # an unstable trial step overflows, and is turned down
        for steps in run_steps:
            fit = MultiStep(problem, shape, projection, outputs, steps)
            iterations = (
                design.iterations if steps == run_steps[-1] else min(design.iterations, LEAD_IN_ITERATIONS)
            )
            weights = minimise(
                fit.linearise, fit.residuals, weights, Schedule(iterations, design.decay)
            ).weights
    narx = fit.narx(weights)
    return Trial(_charged_error(problem, narx, held_out=True), shape.size, narx)


def committee(problem: Problem, members: list[Narx]) -> Narx:
    """The members' mean, which depends far less on the luck of a start than any one of them does."""
    errors = [_charged_error(problem, member, held_out=False) for member in members]
    best = float(np.nanmin(errors))
    mean = averaged([member for member, error in zip(members, errors, strict=True) if error <= RUINED * best])
    # A mean of stable recursions need not be stable.
    return (
        mean
        if _charged_error(problem, mean, held_out=False) <= RUINED * best
        else members[errors.index(best)]
    )


def _charged_error(problem: Problem, narx: Narx, *, held_out: bool) -> float:
    """A network can explain a disturbance by a kink in its steady gain, and then has no inverse.

    The charge is capped, so that a plant whose gain really does reverse is still shown as it is.
    """
    charge = min(REVERSAL_CHARGE * Rig(problem, narx).reversal, MOST_CHARGE)
    return free_run_error(problem, narx, held_out=held_out) * (1 + charge)
