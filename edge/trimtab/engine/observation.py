"""The half of a scan that no lab affects: what the members make of the tags, and how sound the tags are."""

from typing import NamedTuple

import numpy as np

from trimtab.arrays import Ints, Mask
from trimtab.engine.quality import BAD, GOOD, UNCERTAIN, Condition, TagFault
from trimtab.engine.settings import Settings
from trimtab.engine.watch import Seen, Watch
from trimtab.models.ensemble import Ensemble, Outputs

VITAL = 0.4  # spreads of the target: failed tags that would cost more than this make the sensor bad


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


class Observer:
    def __init__(self, ensemble: Ensemble, settings: Settings, watch: Watch) -> None:
        self.ensemble, self._watch = ensemble, watch
        self._low, self._high = np.array([tag.range for tag in settings.tags_for(ensemble.manifest)]).T

    def observe(self, seen: Seen) -> Observation:
        ensemble, (values, faults, conditions) = self.ensemble, seen.screened
        windows = self._watch.windows(seen, ensemble.features.depth)
        features = ensemble.features.of(windows)
        if faults is not None or np.isnan(features.sum()):
            conditions = conditions | self._missing(seen.times, np.isnan(windows))
            features = ensemble.features.of(ensemble.stand_ins.fill(windows))
        if (outside := (values < self._low) | (values > self._high)).any():
            faults = np.where(outside, TagFault.OUTSIDE_RANGE, 0 if faults is None else faults)
        qualities = np.full(len(values), GOOD)
        if faults is not None or conditions.any():
            stopped = (conditions & Condition.STOPPED) > 0  # a stopped plant raises no alarms
            conditions = np.where(stopped, Condition.STOPPED, conditions)
            if faults is not None:
                faults = faults * ~stopped[:, None]
                qualities[faults.any(axis=1)] = UNCERTAIN
            qualities[conditions > 0] = UNCERTAIN
            qualities[conditions >= Condition.STOPPED] = BAD
        return Observation(seen.times, ensemble.run(features), conditions, faults, qualities, seen.kept)

    def _missing(self, times: Ints, missing: Mask) -> Ints:
        ensemble, manifest, failed = self.ensemble, self.ensemble.manifest, missing[0]
        bridged = (ensemble.features.of((missing & ~failed).astype(float)) > 0.5).any(axis=1)
        warming = times - self._watch.first_time < manifest.grid.lags[ensemble.features.depth - 1]
        conditions: Ints = bridged * np.where(warming, Condition.WARMING_UP, Condition.GAP)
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
