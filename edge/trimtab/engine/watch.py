"""Follows a sensor's tags through time. Live scans, backtests and training all see the plant through it."""

from typing import NamedTuple

import numpy as np

from trimtab.arrays import Floats, Ints, Mask
from trimtab.engine.history import History
from trimtab.engine.screen import NEVER, Screen, Screened
from trimtab.engine.settings import Settings
from trimtab.models.manifest import Basics
from trimtab.times import DAY

GAP_SCANS = 3
LEAST_SPAN = 2 * DAY


class Row(NamedTuple):
    time: int
    values: Floats  # (tags,), as they were read


class Seen(NamedTuple):
    times: Ints
    screened: Screened
    cells: Ints
    kept: Mask

    def rows(self, which: slice | Ints) -> "Seen":
        values, faults, conditions = self.screened
        screened = Screened(values[which], None if faults is None else faults[which], conditions[which])
        return Seen(self.times[which], screened, self.cells[which], self.kept[which])


class Watch:
    def __init__(self, basics: Basics, settings: Settings) -> None:
        self.longest_gap = max(basics.grid.longest_gap, GAP_SCANS * (settings.scan or 0))
        self.span = settings.history or max(LEAST_SPAN, 2 * basics.labs.longest_delay)
        tags, running = settings.tags_for(basics), basics.recipe.running
        self.screen = Screen(tags, running, self.longest_gap)
        self.history = History(basics.grid, len(tags), self.longest_gap, self.span)
        needs = [
            basics.grid.lags[-1],
            running.settle if running else 0,
            *(tag.frozen_after or 0 for tag in tags),
        ]
        self.retention = self.span + max(needs) + 2 * self.longest_gap  # ms of kept rows that a restart needs
        self._reach = basics.grid.lags[-1] + self.longest_gap
        self.first_time, self.last_time = NEVER, -NEVER

    def see(self, times: Ints, values: Floats) -> Seen:
        """Times never fall. `values` is (rows, tags), NaN where a tag could not be read."""
        if times[0] < self.last_time:
            raise ValueError("scans must come in order of time")
        self.first_time, self.last_time = min(self.first_time, int(times[0])), int(times[-1])
        screened = self.screen.apply(times, values)
        return Seen(times, screened, *self.history.extend(times, screened))

    def windows(self, seen: Seen, depth: int) -> Floats:
        """(lags, rows, tags) for the scans just seen."""
        windows = self.history.values(self.history.rows_behind(seen.cells, depth))
        windows[0] = seen.screened.values
        return windows

    def pair(self, sample_time: int, scanned: Row | None = None, now: int | None = None) -> Floats | None:
        """The window (lags, tags) behind a lab, or None if it cannot be matched.

        History has only the first scan of each cell, so give `scanned`, the last one at or before the sample
        time, where it is known. `now` is the lab's arrival, where rows after that have already been seen.
        """
        now = self.last_time if now is None else now
        rows = self.history.rows_at(sample_time, now)
        if rows is None:
            return None
        window, times = self.history.values(rows), self.history.times(rows)
        had_failed = np.isnan(window[0])
        if scanned and times[0] <= scanned.time <= sample_time:
            if (present := self.screen.recheck(scanned.values)) is None:
                return None
            window[0], times[0] = present, scanned.time
        for tag, start, noticed, value in self.screen.freezes:
            if noticed <= now and (had_failed[tag] or noticed >= sample_time - self._reach):
                window[(times > start) & (window[:, tag] == value), tag] = np.nan
        return None if np.isnan(window[0]).all() else window
