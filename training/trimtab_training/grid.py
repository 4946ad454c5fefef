"""Chooses the time grid on which a bundle looks at its tags."""

import numpy as np

from trimtab.arrays import Ints
from trimtab.models.inputs import Grid
from trimtab.models.manifest import Recipe
from trimtab.times import MINUTE

DENSE_LAGS, SPARSE_LAGS = 32, 32  # every step at first, then ever further apart
LEAST_REACH = 90 * MINUTE  # residence times reach this even where an analyser reports every few minutes
MOST_STEPS_PER_LAB = 2000  # finer history would fill a gateway's memory and tell a lab nothing more
FINEST_CELLS = 16  # to a step, for rows at uneven times


def choose_grid(times: Ints, lab_interval: int, recipe: Recipe, on_change: bool) -> Grid:
    gaps = np.diff(times)
    step = int(np.quantile(gaps, 0.5, method="lower"))
    thinning = max(lab_interval // MOST_STEPS_PER_LAB // step, 1)
    step *= thinning
    phases, counts = np.unique(times[-10_000:] % step, return_counts=True)
    origin, cells = int(phases[counts.argmax()]), 1
    while thinning == 1 and cells < FINEST_CELLS and _crowded(times, origin, max(step // cells, 1)):
        cells *= 2
    cell = max(step // cells, 1)
    step = step // cell * cell
    reach = min(max(2 * lab_interval, LEAST_REACH), int(times[-1] - times[0]) // 20) // step
    steps = set(range(DENSE_LAGS))
    if reach > DENSE_LAGS:
        steps |= set(np.geomspace(DENSE_LAGS, reach, SPARSE_LAGS).round().astype(int).tolist())
    if recipe.as_published:
        steps = {0}
    steps |= {round(dead_time / step) for dead_time in recipe.dead_times.values()}
    longest_gap = max(3 * step, int(gaps.max() if on_change else np.quantile(gaps, 0.99)))
    lags = tuple(count * step for count in sorted(steps))
    return Grid(origin=origin, cell=cell, step=step, lags=lags, longest_gap=longest_gap)


def _crowded(times: Ints, origin: int, cell: int) -> bool:
    """Whether history would lose more than one row in a hundred."""
    return bool((np.diff((times - origin) // cell) == 0).mean() > 0.01)
