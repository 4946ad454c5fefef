"""The recent past of a sensor's tags, thinned to its grid, and the windows that are cut from it."""

import numpy as np

from trimtab.arrays import Floats, Ints, Mask
from trimtab.engine.screen import NEVER, Screened, previous
from trimtab.models.inputs import Grid

SPARE_ROWS = 64


class History:
    """Keeps the first scan of each grid cell. Row 0 is a blank that stands for every unknown time."""

    def __init__(self, grid: Grid, tags: int, longest_gap: int, span: int) -> None:
        self._grid, self._longest_gap, self._span = grid, longest_gap, span
        self._lag_cells = np.array(grid.lags)[:, None] // grid.cell
        self._size = 1
        self._times, self._cells = np.array([-NEVER]), np.array([-NEVER])
        self._values, self._learnable = np.full((1, tags), np.nan), np.array([False])

    def extend(self, times: Ints, screened: Screened) -> tuple[Ints, Mask]:
        """The scans' cells, and which of the scans were kept."""
        cells = self.cell_of(times)
        kept: Mask = cells > previous(self._cells[self._size - 1 : self._size], cells)
        if count := int(np.count_nonzero(kept)):
            if self._size + count > len(self._times):
                self._make_room(count, int(times[0]))
            new = slice(self._size, self._size + count)
            self._times[new], self._cells[new], self._values[new] = (
                times[kept],
                cells[kept],
                screened.values[kept],
            )
            self._learnable[new] = screened.conditions[kept] == 0
            self._size += count
        return cells, kept

    def cell_of(self, times: Ints) -> Ints:
        return (times - self._grid.origin) // self._grid.cell

    def rows_behind(self, cells: Ints, depth: int | None = None) -> Ints:
        """(lags, scans): the row that stood for the plant at each lag."""
        wanted = cells - self._lag_cells[:depth]
        rows: Ints = self._cells[: self._size].searchsorted(wanted, side="right") - 1
        rows[wanted - self._cells[rows] > self._longest_gap // self._grid.cell] = 0
        return rows

    def values(self, rows: Ints) -> Floats:
        return self._values.take(rows, axis=0)

    def times(self, rows: Ints) -> Ints:
        return self._times[rows]

    def rows_at(self, time: int, now: int) -> Ints | None:
        """(lags,) for a lab sampled at `time`; None if the plant then is unknown, was stopped or settling."""
        present = int(self._times[: self._size].searchsorted(time, side="right")) - 1
        forgotten = now - time > self._span
        if forgotten or time - self._times[present] > self._longest_gap or not self._learnable[present]:
            return None
        rows = self.rows_behind(self.cell_of(np.array([time])))[:, 0]
        rows[0] = present
        return rows

    def _make_room(self, count: int, now: int) -> None:
        horizon = now - self._span - self._grid.lags[-1] - 2 * self._longest_gap
        first = max(int(self._times[: self._size].searchsorted(horizon)), 1)
        size = self._size - first + 1
        rows = np.zeros(size + count + size // 8 + SPARE_ROWS, dtype=np.int64)
        rows[1:size] = np.arange(first, self._size)
        self._times, self._cells = self._times[rows], self._cells[rows]
        self._values, self._learnable, self._size = self._values[rows], self._learnable[rows], size
