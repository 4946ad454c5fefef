"""What is usual, and what is impossible, for each tag and for the labs."""

import numpy as np

from trimtab.arrays import Floats, Ints, Mask
from trimtab.models.inputs import Grid, Span, Tag
from trimtab.models.manifest import LabHabits
from trimtab_training.record import LabTable

MARGIN = 0.3  # of a tag's span, on each side of its range
IMPOSSIBLE = 10.0  # times a signal's size or span, beyond its range: far past any drift
FROZEN_FACTOR, FROZEN_LEAST_STEPS = 4, 10
RESTLESS = 20  # a tag "always moved" if it never stood still for more than this many of its usual waits,
RESTING_SHARE = 0.1  # and spent less than this share of its time in waits of over twice the usual
FEWEST_MOVES = 30
LAB_PAUSE = 3  # usual intervals
RARE_SHARE = 0.1  # of labs, at each end


def tag_range(values: Floats) -> Span:
    values = values[_within(values, _limits(values))]
    low, high = np.quantile(values, [0.001, 0.999])
    return float(low - MARGIN * (high - low)), float(high + MARGIN * (high - low))


def among_labs(times: Ints, sample_times: Ints, interval: int) -> Mask:
    """Rows from while the lab was sampling. Where it paused, the plant has most likely stood still."""
    sampled = np.unique(sample_times)
    steady = np.concatenate([[False], np.diff(sampled) <= LAB_PAUSE * interval, [False]])
    among: Mask = steady[sampled.searchsorted(times)]
    among[(times.searchsorted(sampled, side="right") - 1).clip(min=0)] = True
    return among


def describe_tag(name: str, times: Ints, values: Floats, sampled: Mask, grid: Grid) -> Tag:
    """`values` are NaN where the tag had failed or the plant was stopped. Its range is that in `sampled` rows."""
    sound = np.isfinite(values)
    usual, ever = (own[:: len(own) // 100_000 + 1] for own in (values[sound & sampled], values[sound]))
    frozen_after = _frozen_after(times, values, grid.step, grid.longest_gap)
    return Tag(name=name, range=tag_range(usual), limits=_limits(ever), frozen_after=frozen_after)


def describe_labs(labs: LabTable, sound: Floats) -> LabHabits:
    """`sound` are their values without typos."""
    delays = labs.result_times - labs.sample_times
    low, high = np.quantile(sound, [RARE_SHARE, 1 - RARE_SHARE])
    limits = _limits(sound)
    return LabHabits(
        interval=max(_usual_gap(labs.sample_times), _usual_gap(labs.result_times)),
        delay=int(np.median(delays)),
        longest_delay=int(np.quantile(delays, 0.99, method="higher")),
        centre=sound.mean(),
        spread=sound.std(),
        limits=(2 * limits[0], 2 * limits[1]),  # a slipped decimal point is for quarantine, not for rejection
        bins=(low, high),
    )


def _usual_gap(times: Ints) -> int:
    gaps = np.diff(np.unique(times)).astype(float)
    return int(np.median(gaps)) if len(gaps) else 0


def _limits(values: Floats) -> Span:
    low, high = np.quantile(values, [0.01, 0.99])  # history has its own -9999s
    if low == high:
        low, high = values.min(), values.max()
    reach = IMPOSSIBLE * max(high - low, abs(low), abs(high))
    return float(low - reach), float(high + reach)


def _within(values: Floats, span: Span) -> Ints:
    return np.flatnonzero((values >= span[0]) & (values <= span[1]))


def _frozen_after(times: Ints, values: Floats, step: int, longest_gap: int) -> int | None:
    moved = np.flatnonzero((values[1:] != values[:-1]) | (np.diff(times) > longest_gap)) + 1
    if len(moved) < FEWEST_MOVES:
        return None
    starts = np.r_[0, moved]
    stills = times[np.r_[moved - 1, len(times) - 1]] - times[starts] + step
    usual = np.median(stills)
    if stills.max() > RESTLESS * usual or stills[stills > 2 * usual].sum() > RESTING_SHARE * stills.sum():
        return None
    return int(max(FROZEN_FACTOR * stills.max(), FROZEN_LEAST_STEPS * step))
