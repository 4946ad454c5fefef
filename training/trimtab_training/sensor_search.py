"""The genetic search, applied to a soft sensor: how far back to look, hidden units, and regularisation."""

from collections.abc import Callable
from functools import partial

import numpy as np

from trimtab.arrays import Floats
from trimtab.models.features import Features
from trimtab.models.lab_windows import LabWindows, Layout
from trimtab.models.manifest import Basics, Recipe
from trimtab.times import format_duration
from trimtab_training.dead_times import find_features
from trimtab_training.fitting import fit_network
from trimtab_training.members import held_out_count
from trimtab_training.parallel import Workers
from trimtab_training.progress import progress
from trimtab_training.search.genetic import Effort, Trial, evolve
from trimtab_training.search.space import Design, Regularisation, Space

MOST_LABS = 500  # the latest; members are trained on blocks of about this size
JUDGING_SHARE = 0.25


def search(
    basics: Basics,
    labs: LabWindows,
    regularisation: Regularisation,
    workers: Workers,
    note: Callable[[str], None],
) -> tuple[Basics, LabWindows]:
    """The same, with the winning design in the recipe and only the lags that it needs."""
    lags, recent = basics.grid.lags, labs.take(slice(-MOST_LABS, None))
    fewest = int(np.searchsorted(lags, max(basics.recipe.dead_times.values(), default=0))) + 1
    depths = sorted({int(np.clip(2**power, fewest, len(lags))) for power in range(8)})
    count, inputs = int((1 - JUDGING_SHARE) * len(recent)), {}
    for depth in depths:
        shorter, windows = _cut(basics, recent, depth)
        inputs[depth] = Features(shorter, find_features(shorter, windows.take(slice(count)))).of(
            windows.block
        )
    generations = iter(progress(range(Effort().generations), "Searching", "generation"))
    best = evolve(
        Space(lags=(depths,), regularisation=regularisation),
        partial(_try, basics.recipe, inputs, recent.values, count),
        seed=basics.recipe.seed,
        map_over=workers.map,
        on_generation=lambda: next(generations),
    ).best.design
    reach = format_duration(lags[best.lags[0] - 1])
    chosen = f"weight decay {best.decay:.2g}" if best.decay else f"{best.iterations} iterations"
    note(f"The search chose {best.hidden} hidden units, {chosen}, and lags up to {reach}.")
    return _cut(basics.model_copy(update={"recipe": _with_design(basics.recipe, best)}), labs, best.lags[0])


def _cut(basics: Basics, labs: LabWindows, depth: int) -> tuple[Basics, LabWindows]:
    grid = basics.grid.model_copy(update={"lags": basics.grid.lags[:depth]})
    return basics.model_copy(update={"grid": grid}), labs.in_layout(Layout(grid.lags, basics.tag_names))


def _with_design(recipe: Recipe, design: Design) -> Recipe:
    guard = {"decay": design.decay} if design.decay else {"iterations": design.iterations}
    return recipe.model_copy(update={"hidden": design.hidden, **guard})


def _try(
    recipe: Recipe, inputs: dict[int, Floats], y: Floats, count: int, design: Design, seed: int
) -> Trial[None]:
    x, rng = inputs[design.lags[0]], np.random.default_rng(seed)
    network = fit_network(x[:count], y[:count], held_out_count(count), _with_design(recipe, design), rng)
    errors = y[count:] - network.predict(x[count:])
    return Trial(
        float(np.abs(errors - np.median(errors)).mean()), network.shape.size, None
    )  # a bias would level it
