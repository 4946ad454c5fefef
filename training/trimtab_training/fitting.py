"""Fits one tanh network to a block of labs, so that a ruined start never gets through."""

import numpy as np

from trimtab.arrays import Floats
from trimtab.models.manifest import Recipe
from trimtab.models.mlp import Mlp, Shape
from trimtab.models.network import Network, Scaling
from trimtab_training.levenberg import Schedule, fit_mlp

HIDDEN = 5
STARTS = 3
RUINED = 1.5  # times a linear model's squared error on the validation labs


def schedule_for(recipe: Recipe) -> Schedule:
    if recipe.iterations is not None:
        return Schedule(iterations=recipe.iterations)
    if recipe.decay is not None:
        return Schedule(decay=recipe.decay)
    return (
        Schedule()
        if recipe.as_published
        else Schedule(iterations=60, decay=1.0, evidence=True, tolerance=1e-4)
    )


def fit_network(
    x: Floats,
    y: Floats,
    held_out: int,
    recipe: Recipe,
    rng: np.random.Generator,
    start: Network | None = None,
) -> Network:
    """The last `held_out` labs validate. With `start`, training goes on from that network's weights."""
    scaling = (
        start.scaling if start else Scaling.of(x[:-held_out], y[:-held_out], clip=not recipe.as_published)
    )
    shape = (
        start.shape if start else Shape(x.shape[1], (recipe.hidden or HIDDEN,), skip=not recipe.as_published)
    )
    z, target, schedule = scaling.inputs(x), scaling.target(y), schedule_for(recipe)
    training, validation = (z[:-held_out], target[:-held_out]), (z[-held_out:], target[-held_out:])
    stops_early = recipe.iterations is None and recipe.decay is None  # a searched design has its own guard

    def error(mlp: Mlp) -> float:
        return float(np.nan_to_num(np.mean((mlp.predict(validation[0]) - validation[1]) ** 2), nan=np.inf))

    linear = _linear(shape, *training, rng)
    for attempt in range(STARTS):
        initial = start.mlp if start and attempt == 0 else Mlp.random(shape, rng)
        fitted = fit_mlp(initial, *training, schedule, validation if stops_early else None)
        if error(fitted) <= RUINED * error(linear):
            break
    else:  # stopping early from the linear solution cannot end up worse than it
        fitted = fit_mlp(linear, *training, schedule, validation)
    return Network(shape=shape, weights=fitted.weights, scaling=scaling)


def _linear(shape: Shape, z: Floats, target: Floats, rng: np.random.Generator) -> Mlp:
    """A network that computes a ridge regression in the straight middle of its first unit."""
    straight = 0.1
    design = np.column_stack([z, np.ones(len(z))])
    slopes = np.linalg.solve(design.T @ design + np.eye(design.shape[1]), design.T @ target)
    mlp = Mlp.random(shape, rng)
    (matrix, biases), (output, offset) = mlp.layers
    matrix[:, 0], biases[0], output[:], offset[0] = straight * slopes[:-1], 0, 0, slopes[-1]
    output[0] = 1 / straight
    return mlp
