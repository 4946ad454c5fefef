"""Finds typos among historical labs, before there is a model to judge them by."""

import numpy as np

from trimtab.arrays import Floats, Mask

FAR = 2.0  # widths of the central 94% of labs, beyond its ends


def plausible(values: Floats) -> Mask:
    low, high = np.quantile(values, [0.03, 0.97])
    reach = FAR * (high - low) or np.inf
    return np.asarray((values >= low - reach) & (values <= high + reach))
