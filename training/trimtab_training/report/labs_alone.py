"""The best that could have been done with no tags at all, tuned in hindsight.

A sensor can beat the simple baselines without learning anything from its tags: by a better filter on the
labs, by aiming at their median, or by ignoring typos. This yardstick is given all those tricks, and the
answers to choose among them. It is not a baseline that a plant could run; it only keeps the verdict honest.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from trimtab.arrays import Floats, Ints
from trimtab_training.record import LabTable
from trimtab_training.report.baselines import best_column, known_counts, last_lab, smoothed
from trimtab_training.report.statistics import Gain, gain

_SIGNIFICANCE = 0.1
_MEDIAN_WIDTHS = (3, 7, 21, 63)  # labs
_BLEND_GAINS = np.array([0.03, 0.15, 0.5])
_LABS_PER_WEIGHT = 8  # with fewer, a blend would fit the answers' noise and no honest sensor could match it


def _latest(values: Floats, width: int) -> Floats:
    """Row k has the `width` values before the k-th."""
    return sliding_window_view(np.append(np.full(width, np.median(values[:width])), values), width)


def _without_typos(values: Floats) -> Floats:
    """A lab that is far from the labs on both sides of it gives way to their median."""
    around = np.median(sliding_window_view(np.pad(values, 2, mode="reflect"), 5), axis=1)
    usual_step = np.quantile(np.abs(np.diff(values)), 0.75)
    return np.where(np.abs(values - around) > 5 * usual_step, around, values)


def _least_absolute_fit(features: Floats, values: Floats) -> Floats:
    weights = np.ones(len(values))
    for _ in range(25):
        slopes = np.linalg.lstsq(features * weights[:, None], values * weights)[0]
        misses = np.abs(features @ slopes - values)
        weights = np.maximum(misses, 1e-4 * misses.mean() + 1e-300) ** -0.5
    return np.asarray(slopes)


def labs_alone(labs: LabTable, scored_rows: Ints) -> Floats:
    """A value at every lab's sample time, with the least error on the scored labs."""
    scored = np.isin(np.arange(len(labs)), scored_rows)
    centre = float(np.median(labs.values))
    values, known = labs.values - centre, known_counts(labs)
    candidates = [np.zeros(len(labs)), np.nan_to_num(last_lab(labs) - centre)]
    for history in (values, _without_typos(values)) if len(labs) > 2 else (values,):
        medians = [np.median(_latest(history, width), axis=1)[known] for width in _MEDIAN_WIDTHS]
        candidates += [*medians, *np.nan_to_num(smoothed(history)[known]).T]
        # Blends of filters follow trends, cycles and returns to a mean.
        filters = np.nan_to_num(smoothed(history, _BLEND_GAINS)[known])
        features = np.column_stack([np.ones(len(labs)), _latest(history, 3)[known], filters, medians[2]])
        for rows in (scored, known > 0):
            if rows.sum() >= _LABS_PER_WEIGHT * features.shape[1]:
                candidates.append(features @ _least_absolute_fit(features[rows], values[rows]))
    stacked = np.column_stack(candidates)
    return np.asarray(stacked[:, best_column(stacked, values, scored)] + centre)


def gain_from_tags(errors: Floats, alone_errors: Floats) -> Gain:
    """How much the best mix with the sensor improves on the labs alone.

    A sensor that knows something from its tags improves the mix, even if by itself it only draws level.
    """
    shares = np.linspace(0, 1, 11)[:, None]
    mixes = shares * errors + (1 - shares) * alone_errors
    return gain(mixes[np.abs(mixes).sum(axis=1).argmin()], alone_errors, _SIGNIFICANCE)
