"""The half of a scan that no lab affects: what the members make of the tags, and how sound the tags are."""

from typing import NamedTuple

import numpy as np

from trimtab.arrays import Floats, Ints, Mask
from trimtab.engine.quality import BAD, GOOD, UNCERTAIN, Condition, TagFault
from trimtab.engine.screen import NEVER
from trimtab.engine.settings import Settings
from trimtab.engine.watch import Seen, Watch
from trimtab.models.ensemble import Ensemble, Outputs

VITAL = 0.4  # spreads of the target: failed tags that would cost more than this make the sensor bad

# Tables over every combination of conditions. A stopped plant raises no other alarm.
_BITS = np.arange(2 * max(Condition))
_SHOWN = np.where(_BITS & Condition.STOPPED, Condition.STOPPED, _BITS)
_QUALITIES = np.select([_BITS == 0, _BITS < Condition.STOPPED], [GOOD, UNCERTAIN], BAD)


class Observation(NamedTuple):
    times: Ints
    outputs: Outputs
    conditions: Ints
    faults: Ints | None
    qualities: Ints
    kept: Mask

    def rows(self, which: slice) -> "Observation":
        return Observation(
            self.times[which],
            self.outputs.rows(which),
            self.conditions[which],
            None if self.faults is None else self.faults[which],
            self.qualities[which],
            self.kept[which],
        )


class _Past(NamedTuple):
    """All scans in one cell of the grid share their past, and differ only in the present."""

    cell: int
    features: Floats
    weights: Floats  # of the present, in each feature
    condition: int


class Observer:
    def __init__(self, ensemble: Ensemble, settings: Settings, watch: Watch) -> None:
        self.ensemble, self._watch = ensemble, watch
        self._past = _Past(NEVER, np.empty(0), np.empty(0), 0)
        self._low, self._high = np.array([tag.range for tag in settings.tags_for(ensemble.manifest)]).T

    def observe(self, seen: Seen) -> Observation:
        ensemble, (values, faults, conditions) = self.ensemble, seen.screened
        if faults is None and seen.cells[0] == seen.cells[-1]:
            if self._past.cell != seen.cells[0]:
                self._past = self._past_of(seen.rows(slice(1)))
            features = self._past.features + self._past.weights * values.take(ensemble.features.tags, axis=1)
            conditions = conditions | self._past.condition
        else:
            features, missing = self._features(seen.times, self._watch.windows(seen, ensemble.features.depth))
            conditions = conditions | missing
        if np.count_nonzero(outside := (values < self._low) | (values > self._high)):
            faults = np.where(outside, TagFault.OUTSIDE_RANGE, 0 if faults is None else faults)
        conditions = _SHOWN.take(conditions)
        qualities = _QUALITIES.take(conditions)
        if faults is not None:
            faults = faults * (conditions != Condition.STOPPED)[:, None]
            qualities[faults.any(axis=1) & (qualities == GOOD)] = UNCERTAIN
        return Observation(seen.times, ensemble.run(features), conditions, faults, qualities, seen.kept)

    def _past_of(self, first: Seen) -> _Past:
        """Features are linear in their window, so a window of the past alone and one of the present alone give
        the two parts."""
        windows = self._watch.windows(first, self.ensemble.features.depth) * [[1], [0]]
        windows[0] = [[0], [1]]
        (features, weights), conditions = self._features(first.times.repeat(2), windows)
        return _Past(int(first.cells[0]), features, weights, int(conditions[0]))

    def _features(self, times: Ints, windows: Floats) -> tuple[Floats, Ints]:
        """With the conditions that come of whatever is missing."""
        features = self.ensemble.features.of(windows)
        if not np.isnan(features.sum() + windows[0].sum()):
            return features, np.zeros(len(times), dtype=np.int64)
        filled = self.ensemble.stand_ins.fill(windows)
        return self.ensemble.features.of(filled), self._missing(times, np.isnan(windows))

    def _missing(self, times: Ints, missing: Mask) -> Ints:
        ensemble, manifest, failed = self.ensemble, self.ensemble.manifest, missing[0]
        bridged = (ensemble.features.of((missing & ~failed).astype(float)) > 0.5).any(axis=1)
        warming = times - self._watch.first_time < manifest.grid.lags[ensemble.features.depth - 1]
        conditions: Ints = np.where(bridged, np.where(warming, Condition.WARMING_UP, Condition.GAP), 0)
        sizes, running_tag = (
            np.array([effect.size for effect in manifest.effects]),
            self._watch.screen.running_tag,
        )
        for tags, rows in ensemble.stand_ins.patterns(failed):
            loss = np.sqrt(sizes[tags] ** 2 @ ensemble.stand_ins.unexplained(tags))
            if (
                loss > VITAL * manifest.labs.spread
                or tags.all()
                or (running_tag is not None and tags[running_tag])
            ):
                conditions[rows] |= Condition.CANNOT_PREDICT
        return conditions
