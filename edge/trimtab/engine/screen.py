"""Decides which tag values can be believed, and whether the plant is running."""

from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from trimtab.arrays import Floats, Ints, Mask
from trimtab.engine.quality import Condition, TagFault
from trimtab.models.inputs import Running, Tag

NEVER = np.iinfo(np.int64).max // 2
REMEMBERED_FREEZES = 1000
Rows = TypeVar("Rows", bound=NDArray[Any])


def previous(last: Rows, rows: Rows) -> Rows:
    """Each row's predecessor; `last` is the one row that came before them all."""
    return last if len(rows) == 1 else cast(Rows, np.concatenate([last, rows[:-1]]))


class Screened(NamedTuple):
    values: Floats  # (rows, tags), NaN where a tag has failed
    faults: Ints | None  # (rows, tags) of TagFault; None when every tag is sound
    conditions: Ints  # (rows,) of Condition: STOPPED or SETTLING


class Freeze(NamedTuple):
    tag: int
    start: int  # when it stopped moving, which is well before that could be known
    noticed: int
    value: float


class PlantState:
    """Follows the tag that says whether the plant is running."""

    def __init__(self, running: Running) -> None:
        self._running, self._last_stop = running, -NEVER

    def stopped(self, signal: Floats) -> Mask:
        return np.asarray(np.isfinite(signal) & ~self._running.holds(signal))

    def conditions(self, times: Ints, signal: Floats) -> Ints:
        stopped = self.stopped(signal)
        last_stop = np.maximum.accumulate(np.where(stopped, times, self._last_stop))
        self._last_stop = last_stop[-1]
        settling = np.where(times - last_stop <= self._running.settle, Condition.SETTLING, 0)
        return np.where(stopped, Condition.STOPPED, settling)


class Screen:
    def __init__(self, tags: Sequence[Tag], running: Running | None, longest_gap: int) -> None:
        self.set_limits(tags)
        self._plant, self._longest_gap = PlantState(running) if running else None, longest_gap
        self.running_tag = [tag.name for tag in tags].index(running.tag) if running else None
        self._last_time = np.array([-NEVER])
        self._last_values = np.full((1, len(tags)), np.nan)
        self._last_change = np.full((1, len(tags)), -NEVER)
        self._was_frozen = np.zeros((1, len(tags)), dtype=bool)
        self.freezes: deque[Freeze] = deque(maxlen=REMEMBERED_FREEZES)

    def set_limits(self, tags: Sequence[Tag]) -> None:
        self._low, self._high = np.array([tag.limits for tag in tags]).T
        self._frozen_after = np.array([tag.frozen_after or NEVER for tag in tags])

    def apply(self, times: Ints, values: Floats) -> Screened:
        if self._plant:
            conditions = self._plant.conditions(times, values[:, self.running_tag])
        else:
            conditions = np.zeros(len(times), dtype=np.int64)
        frozen = self._frozen(times, values, conditions)
        possible = self._possible(values)
        if frozen is None and np.count_nonzero(possible) == possible.size:
            return Screened(values, None, conditions)
        faults = np.zeros(values.shape, np.int64) if frozen is None else frozen * TagFault.FROZEN
        faults[~possible] = TagFault.IMPOSSIBLE
        faults[~np.isfinite(values)] = TagFault.FAILED
        return Screened(np.where(faults, np.nan, values), faults, conditions)

    def recheck(self, values: Floats) -> Floats | None:
        """One past row, as far as it can be judged by itself; None if the plant was stopped."""
        if self._plant and self._plant.stopped(values[self.running_tag]):
            return None
        return np.where(self._possible(values), values, np.nan)

    def _possible(self, values: Floats) -> Mask:
        possible: Mask = (values >= self._low) & (values <= self._high)
        return possible

    def _frozen(self, times: Ints, values: Floats, conditions: Ints) -> Mask | None:
        """Where a tag has stood exactly still for too long, or None if nowhere."""
        changed = values != previous(self._last_values, values)
        # Nobody watched during a gap between rows, and in a stop everything may stand still.
        unwatched = times - previous(self._last_time, times) > self._longest_gap
        if self._plant:
            unwatched |= conditions == Condition.STOPPED
        changed |= unwatched[:, None]
        column = times[:, None]
        last_change = np.maximum.accumulate(np.where(changed, column, self._last_change))
        frozen: Mask = column - last_change > self._frozen_after
        was_frozen, self._was_frozen = self._was_frozen, frozen[-1:]
        self._last_time, self._last_values, self._last_change = (
            times[-1:].copy(),
            values[-1:].copy(),
            last_change[-1:],
        )
        if not np.count_nonzero(frozen):
            return None
        for row, tag in np.argwhere(frozen & ~previous(was_frozen, frozen)).tolist():
            self.freezes.append(Freeze(tag, int(last_change[row, tag]), int(times[row]), values[row, tag]))
        return frozen
