"""Finds typos among historical labs, before there is a model to judge them by."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from trimtab.arrays import Floats, Mask

FAR = 2.0  # widths of the central 94% of labs, beyond its ends
SLIP = 4.0  # a lab this many times its neighbours, or that much smaller, may have lost a decimal point
JUMP = 6.0  # if it is also this many times further from them than nine labs in ten are


def plausible(values: Floats) -> Mask:
    """`values` are in order of time."""
    low, high = np.quantile(values, [0.03, 0.97])
    reach = FAR * (high - low) or np.inf
    return np.asarray((values >= low - reach) & (values <= high + reach) & ~_slipped(values))


def _slipped(values: Floats) -> Mask:
    around = sliding_window_view(np.pad(values, 3, mode="reflect"), 7)
    usual = np.median(np.delete(around, 3, axis=1), axis=1)
    jumps, sizes = np.abs(values - usual), np.abs([values, usual])
    reach = JUMP * np.quantile(jumps, 0.9) or np.inf
    return np.asarray((jumps > reach) & (sizes.max(axis=0) > SLIP * sizes.min(axis=0)))
