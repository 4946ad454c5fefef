"""What a plant would do without a soft sensor.

Each baseline gives a value at every lab's sample time, from the labs whose results were in by then. Its
settings are chosen on the training labs alone.
"""

from collections.abc import Iterator

import numpy as np

from trimtab.arrays import Floats, Ints, Mask
from trimtab_training.record import LabTable

NAMES = {
    "last_lab": "Last lab",
    "smoothed_labs": "Smoothed labs",
    "linear_with_bias": "Linear model plus bias",
}
FILTER_GAINS = np.array([0.003, 0.01, 0.03, 0.06, 0.1, 0.2, 0.3, 0.45, 0.6, 0.8])
FEWEST_TO_FIT = 10  # labs
_RIDGE_PENALTIES = np.logspace(-2, 4, 13)
_FOLDS = 5


def known_counts(labs: LabTable) -> Ints:
    """How many labs had been reported at each lab's sample time. Labs sampled at that very time are not."""
    reported = np.maximum.accumulate(np.maximum(labs.result_times, labs.sample_times + 1))
    return np.searchsorted(reported, labs.sample_times, side="right").astype(np.int64)


def smoothed(series: Floats, gains: Floats = FILTER_GAINS) -> Floats:
    """Row k has first-order filters of the first k values, a column for each gain. NaN values are passed over.

    A filter starts as a plain mean, so that a slow one does not dwell on its first value.
    """
    levels = np.full((len(series) + 1, len(gains)), np.nan)
    level, count = np.zeros(len(gains)), 0
    for row, value in enumerate(series.tolist(), 1):
        if value == value:
            count += 1
            level = level + np.maximum(gains, 1 / count) * (value - level)
        if count:
            levels[row] = level
    return levels


def best_column(candidates: Floats, values: Floats, among: Mask) -> int:
    usable = among & np.isfinite(candidates).all(axis=1)
    if not usable.any():
        return int(candidates.shape[1]) // 2
    return int(np.abs(candidates[usable] - values[usable, None]).mean(axis=0).argmin())


def last_lab(labs: LabTable) -> Floats:
    """The reported lab that was sampled last: a late result does not displace a fresher one."""
    freshest = labs.sample_times == np.maximum.accumulate(labs.sample_times)
    latest = np.maximum.accumulate(np.where(freshest, np.arange(len(labs)), 0))
    return np.append(np.nan, labs.values[latest])[known_counts(labs)]


def smoothed_labs(labs: LabTable, training: Mask) -> Floats:
    candidates = smoothed(labs.values)[known_counts(labs)]
    return candidates[:, best_column(candidates, labs.values, training)]


def _ridge(inputs: Floats, values: Floats, at: Floats) -> Floats:
    """Predictions `at` some rows, with a column for each penalty."""
    centre = inputs.mean(axis=0)
    left, singular, right = np.linalg.svd(inputs - centre, full_matrices=False)
    shrunk = singular / (singular**2 + _RIDGE_PENALTIES[:, None]) * (left.T @ (values - values.mean()))
    return np.asarray((at - centre) @ (shrunk @ right).T + values.mean())


def _standardised(inputs: Floats, training: Mask) -> Floats:
    """A missing value stands at its tag's mean."""
    past = np.ma.masked_invalid(inputs[training])
    spread = past.std(axis=0).filled(0)
    moved = spread > 1e-9 * np.abs(past.mean(axis=0).filled(0))
    scaled = (inputs - past.mean(axis=0).filled(0)) / np.where(moved, spread, np.inf)
    return np.asarray(np.where(np.isfinite(scaled), scaled, 0))


def _held_out(rows: Ints) -> Iterator[tuple[Ints, Ints]]:
    for fold in np.array_split(rows, _FOLDS):
        yield np.setdiff1d(rows, fold), fold


def has_tags(inputs: Floats) -> Mask:
    return np.asarray(np.isfinite(inputs).any(axis=1))


def linear_with_bias(labs: LabTable, inputs: Floats, training: Mask) -> Floats:
    """Ridge regression on the tags at the sample time, plus its filtered error on the labs since.

    The penalty and the filter's gain are those that did best on blocks of training labs left out in turn.
    """
    with_tags = has_tags(inputs)
    rows = np.flatnonzero(training & with_tags)
    if len(rows) < FEWEST_TO_FIT:
        return np.full(len(labs), np.nan)
    scaled, known = _standardised(inputs, training & with_tags), known_counts(labs)

    def biased(model: Floats) -> Floats:
        bias = smoothed(np.where(with_tags[: len(model)], labs.values[: len(model)] - model, np.nan))
        return np.asarray(model[:, None] + np.nan_to_num(bias[known[: len(model)]]))

    past = slice(rows[-1] + 1)
    unseen = np.full((past.stop, len(_RIDGE_PENALTIES)), np.nan)
    for fitted, fold in _held_out(rows):
        unseen[fold] = _ridge(scaled[fitted], labs.values[fitted], scaled[fold])
    trials = np.hstack([biased(model) for model in unseen.T])
    penalty, filter_gain = divmod(best_column(trials, labs.values[past], training[past]), len(FILTER_GAINS))
    return biased(_ridge(scaled[rows], labs.values[rows], scaled)[:, penalty])[:, filter_gain]


def baselines(labs: LabTable, inputs: Floats, training: Mask) -> dict[str, Floats]:
    """`inputs` has the tags at each lab's sample time. A baseline is NaN where it has nothing to go on."""
    return {
        "last_lab": last_lab(labs),
        "smoothed_labs": smoothed_labs(labs, training),
        "linear_with_bias": linear_with_bias(labs, inputs, training),
    }
