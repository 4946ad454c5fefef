"""A blank cell means that nothing was logged: the last value still stands, for a while."""

import numpy as np

from trimtab.arrays import Ints, Mask
from trimtab_training.record import TagTable

USUAL = 0.99  # a tag's gaps up to this quantile are its way of logging; longer ones are outages
_BLOCK_CELLS = 100_000  # work on this many stays in the processor's cache


def usual_gap(times: Ints, logged: Mask) -> int:
    gaps = np.diff(times[logged])
    return int(np.quantile(gaps, USUAL, method="lower")) if len(gaps) else 0


def hold_blanks(table: TagTable, until: int | None, on_change: bool) -> TagTable:
    """Fill each blank with the tag's last value, for as long as its usual gaps, or for ever `on_change`.

    Usual gaps are learned from the rows up to `until`. A bad cell is held like any other, so it ends the
    hold of the value before it. In the result, `blank` marks the cells that are still empty.
    """
    if table.blank is None:
        return table
    times, width = table.times, len(table.names)
    known = len(times) if until is None else int(np.searchsorted(times, until, side="right"))
    longest = np.full(width, np.iinfo(np.int64).max // 2)
    if not on_change:
        for tag in np.flatnonzero(table.blank.any(axis=0)):
            longest[tag] = usual_gap(times[:known], ~table.blank[:known, tag])
    values, blank = table.values.copy(), table.blank.copy()
    last = np.full(width, -1)  # each tag's latest logged row
    step = max(1, _BLOCK_CELLS // width)
    for start in range(0, len(times), step):
        rows = np.arange(start, min(start + step, len(times)))
        block = slice(start, start + step)
        if not blank[block].any():
            last[:] = rows[-1]
            continue
        source = np.where(blank[block], last, rows[:, None])
        np.maximum.accumulate(source, axis=0, out=source)
        last = source[-1].copy()
        blank[block] = (source < 0) | (times[block, None] - times[source] > longest)
        values[block] = np.where(blank[block], np.nan, table.values.take(source * width + np.arange(width)))
    return TagTable(table.names, times, values, blank if blank.any() else None)
