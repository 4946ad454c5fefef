"""Trains inverse models, and judges each by simulated direct inverse control of the forward model.

A design's lags are the past outputs, the past inputs and the horizon: the periods in which the inverse is
asked to bring the output to the setpoint. A horizon past the dead time is what makes a plant invertible;
a longer one gives calmer control.
"""

import numpy as np
from scipy.linalg import block_diag

from trimtab.arrays import Floats
from trimtab.models.mlp import Mlp, Shape
from trimtab_training.dynamics import features
from trimtab_training.dynamics.narx import Narx, rms
from trimtab_training.dynamics.rig import Inverse, Rig
from trimtab_training.levenberg import Schedule, fit_mlp
from trimtab_training.search.genetic import Trial
from trimtab_training.search.space import Design


def train_on_record(rig: Rig, design: Design, seed: int) -> Trial[Inverse]:
    """As Dias, Antunes and Mota do: which recorded input led to the recorded output?"""
    outputs, inputs, horizon = design.lags
    series, forward = rig.problem.series, rig.forward
    samples = rig.problem.whole().samples(forward.memory + horizon) - horizon + 1
    changes = series.outputs[samples + horizon] - series.outputs[samples]
    rows = np.column_stack(
        [series.past(samples, forward.outputs, 0), series.past(samples - 1, 0, forward.inputs), changes]
    )
    projection = block_diag(np.eye(forward.outputs, outputs), np.eye(forward.inputs, inputs), 1.0)
    projection[0, -1] = 1  # the network sees the setpoint itself, not the change
    return _fit(rig, design, seed, rows, projection, series.inputs[samples], skip=False)


def train_on_model(rig: Rig, design: Design, seed: int) -> Trial[Inverse]:
    """Which move, held for the horizon, leads the forward model to a given output?

    A record seldom has the abrupt moves that control makes, and where its input is smooth, the best guess at
    the next input is the last one. Experiments on the forward model have neither fault.
    """
    outputs, window_count, horizon = design.lags
    forward, (low, high) = rig.forward, rig.problem.bounds
    past_outputs, past_inputs, moves = rig.situations
    reached = rig.held(past_outputs, past_inputs, moves, horizon)[-1]
    seen = past_outputs + np.random.default_rng(seed).normal(0, rig.noise, past_outputs.shape)
    free = (low < reached) & (reached < high)  # at a bound, many moves give one output
    rows = np.column_stack([seen, past_inputs, reached - seen[:, 0]])[free]
    levels = features.differences(forward.outputs, rig.problem.usual_step)[:, :outputs]
    windows, change_size = features.windows(window_count), 1 / (rms(rows[:, -1]) or 1.0)
    coarse = block_diag(levels, np.eye(forward.inputs, len(windows)) @ windows, change_size)
    # Windows blur the moves that are still on their way through a dead time. A linear inverse does not.
    fine = block_diag(levels, np.eye(forward.inputs), change_size)
    linear = np.linalg.lstsq(np.column_stack([rows @ fine, np.ones(len(rows))]), moves[free])[0][:-1]
    return _fit(rig, design, seed, rows, np.column_stack([coarse, fine @ linear]), moves[free], skip=True)


def _fit(
    rig: Rig, design: Design, seed: int, rows: Floats, projection: Floats, moves: Floats, *, skip: bool
) -> Trial[Inverse]:
    start = Mlp.random(Shape(projection.shape[1], (design.hidden,), skip=skip), np.random.default_rng(seed))
    mlp = fit_mlp(start, rows @ projection, moves, Schedule(design.iterations, design.decay))
    narx = Narx.of(mlp, projection, rig.forward.outputs, rig.forward.inputs)
    farthest = float(np.abs(rows[:, -1]).max(initial=0))
    return rig.judge(Inverse(narx, (-farthest, farthest), design.lags[2]), mlp.shape.size)
