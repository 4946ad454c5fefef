"""Labs that are matched by a position (depth, metres of strip) instead of a time."""

import numpy as np

from trimtab.arrays import Floats, Ints, Mask

_ROUNDING = 1e-12  # relative: 2810.1 + 20 must reach a row that reads 2830.1


def first_reached(times: Ints, positions: Floats, targets: Floats) -> tuple[Ints, Mask]:
    """The time of the first row at or past each target, and whether that time is known.

    Material is made when the position first passes it: a stop, or a reversal and a second pass, changes
    nothing. It is not known for a target that is still ahead, or that was passed before the first row or
    while the tag was bad (NaN). Times are never interpolated, so each is a row's own.
    """
    if not len(times):
        return np.zeros(len(targets), np.int64), np.zeros(len(targets), np.bool_)
    sound = np.isfinite(positions)
    furthest = np.maximum.accumulate(np.where(sound, positions, -np.inf))
    slack = _ROUNDING * np.abs(targets)
    rows = np.searchsorted(furthest, targets - slack)
    reached = rows < len(times)
    rows = np.minimum(rows, len(times) - 1)
    seen_passing = ((rows > 0) & sound[rows - 1]) | (furthest[rows] <= targets + slack)
    return times[rows], reached & seen_passing
