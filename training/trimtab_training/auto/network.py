"""Fits a tanh network to a few signals, with a weight decay for each that the evidence sets."""

from typing import NamedTuple

import numpy as np

from trimtab.arrays import Floats, Ints
from trimtab.models.manifest import Recipe
from trimtab.models.mlp import Mlp, Shape
from trimtab_training.auto.echo import fit_echo, trusted, whitened
from trimtab_training.auto.relevance import noise_of, posterior
from trimtab_training.fitting import schedule_for
from trimtab_training.levenberg import Misfit, Schedule, minimise

HIDDEN = 8
ITERATIONS = 5  # for each estimate of the decays
VARIANCE_LIMITS = (1e-4, 4.0)
LEAST_OUTPUT_VARIANCE = 0.02  # or the hidden units die before they have found anything
INERTIA = 0.02  # weights' worth of belief in the last estimate


class Fitted(NamedTuple):
    mlp: Mlp
    variances: Floats  # of each group of weights
    noise: float
    echo: Floats


def first_guess(
    slopes: Floats, noise: float, echo: Floats, recipe: Recipe, rng: np.random.Generator
) -> Fitted:
    """A linear model with faint hidden units. Training only improves on it, so no start can ruin a member."""
    signals, hidden = len(slopes), recipe.hidden or HIDDEN
    first = rng.normal(size=(signals, hidden)) * 0.8 / np.sqrt(signals)
    weights = np.concatenate(
        [first.ravel(), rng.normal(0, 0.7, hidden), rng.normal(0, 0.1, hidden), slopes, [0]]
    )
    variances = np.append(np.full(signals, 1 / signals), [1, 0.3, 0.3, 1])
    return Fitted(Mlp(Shape(signals, (hidden,), skip=True), weights), variances, 0.5 * noise, echo)


def improve(fitted: Fitted, signals: Floats, y: Floats, recipe: Recipe, rounds: int) -> Fitted:
    for _ in range(rounds):
        fitted = _round(fitted, signals, y, recipe)
    return fitted


def _round(fitted: Fitted, signals: Floats, y: Floats, recipe: Recipe) -> Fitted:
    mlp, variances, noise, echo = fitted
    shape, groups = mlp.shape, _groups(mlp.shape)
    misfit = Misfit(mlp, signals, y)
    trust = np.sqrt(trusted(whitened(misfit.residuals(mlp.weights), echo)))
    jacobians: list[Floats] = []

    def residuals(weights: Floats) -> Floats:
        return whitened(misfit.residuals(weights), echo) * trust

    def linearise(weights: Floats) -> tuple[Floats, Floats]:
        errors, jacobian = misfit.linearise(weights)
        jacobians[:] = [whitened(jacobian, echo) * trust[:, None]]
        return whitened(errors, echo) * trust, jacobians[0]

    if recipe.decay is None and recipe.iterations is None:
        schedule, shares = Schedule(ITERATIONS, decay=noise, tolerance=1e-3), 1 / variances[groups]
    else:
        schedule, shares = schedule_for(recipe), None
    weights = minimise(linearise, residuals, mlp.weights, schedule, decay_shares=shares).weights
    _, settled = posterior(jacobians[0].T @ jacobians[0], variances[groups] / noise)
    squares, counts = np.bincount(groups, weights**2), np.bincount(groups, settled)
    variances = ((squares + INERTIA * variances) / (counts + INERTIA)).clip(*VARIANCE_LIMITS)
    variances[[-4, -1]], variances[-3] = 1, max(variances[-3], LEAST_OUTPUT_VARIANCE)
    level = np.median(misfit.residuals(weights))  # a strong echo leaves it open
    mlp = Mlp(shape, weights := np.append(weights[:-1], weights[-1] - level))
    return Fitted(mlp, variances, noise_of(residuals(weights), settled), fit_echo(-misfit.residuals(weights)))


def _groups(shape: Shape) -> Ints:
    """For each weight: its signal, or else one of hidden biases, output weights, slopes and the offset."""
    signals, (hidden,) = shape.inputs, shape.hidden
    return np.repeat(np.arange(signals + 4), [*[hidden] * (signals + 2), signals, 1])
