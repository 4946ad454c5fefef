"""What a report is made from, whether a backtest or a running site produced it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from trimtab.arrays import Floats, Ints, Mask
from trimtab.models.manifest import Manifest
from trimtab_training.playback import Scans
from trimtab_training.record import LabTable, TagTable
from trimtab_training.report.baselines import baselines, has_tags
from trimtab_training.report.statistics import mean

_LEAST_WITH_TAGS = 0.8


@dataclass(frozen=True)
class Input:
    name: str
    low: float  # the training range
    high: float
    dead_time: int
    smoothing: int
    importance: float  # a share; the inputs' shares add up to one
    effect: float  # on the prediction, of a lasting rise of one unit


def inputs_of(manifest: Manifest) -> list[Input]:
    return [
        Input(tag.name, *tag.range, effect.dead_time, effect.smoothing, effect.importance, effect.gain)
        for tag, effect in zip(manifest.tags, manifest.effects, strict=True)
    ]


@dataclass(frozen=True)
class LabHistory:
    """Every lab, with the tags at its sample time. Those sampled after `start` are the test."""

    labs: LabTable
    tag_names: Sequence[str]
    tags: Floats  # (labs, tags); NaN where unknown
    start: int
    watched: Mask  # (labs,): false where the tags' record has a hole, or has ended

    @property
    def training(self) -> Mask:
        return self.labs.result_times <= self.start

    @property
    def tested(self) -> Mask:
        return (self.labs.sample_times > self.start) & self.watched

    @cached_property
    def baselines(self) -> dict[str, Floats]:
        """Those that had something to go on."""
        found = baselines(self.labs, self.tags, self.training)
        if mean(has_tags(self.tags[self.tested])) < _LEAST_WITH_TAGS:
            del found[
                "linear_with_bias"
            ]  # a site forgets old labs' tags, and then a linear model has no fair chance
        return {name: values for name, values in found.items() if np.isfinite(values[self.tested]).any()}

    def comparable(self, *predictions: Floats) -> Ints:
        """The tested labs at which these methods and all baselines gave a value, in order of sample time."""
        given = np.isfinite([*predictions, *self.baselines.values()]).all(axis=0)
        rows = np.flatnonzero(self.tested & given)
        return rows[np.argsort(self.labs.sample_times[rows], kind="stable")]

    def errors(self, predicted: Floats, rows: Ints) -> Floats:
        return predicted[rows] - self.labs.values[rows]

    def best_baseline(self, rows: Ints) -> str | None:
        total = {name: np.abs(self.errors(values, rows)).sum() for name, values in self.baselines.items()}
        return min(total, key=total.__getitem__, default=None)


@dataclass(frozen=True)
class Retraining:
    """A backtest's predictions at the labs, both ways. `Evidence.predicted` is the one that is `enabled`."""

    enabled: bool
    with_it: Floats
    without_it: Floats


@dataclass(frozen=True)
class Evidence:
    target: str
    strategy: str
    model: str
    history: LabHistory
    predicted: Floats  # (labs,): as published at each sample time, NaN where nothing was
    low: Floats
    high: Floats
    quarantined: Mask  # (labs,)
    scans: Scans
    inputs: Sequence[Input]
    retraining: Retraining | None = None
    events: Sequence[str] = ()  # each one's kind
    setting: Mapping[str, str] = field(default_factory=dict)  # what was run, in words

    @cached_property
    def scored(self) -> Ints:
        return self.history.comparable(self.predicted)

    @property
    def errors(self) -> Floats:
        return self.history.errors(self.predicted, self.scored)

    @property
    def measured(self) -> Floats:
        return self.history.labs.values[self.scored]

    @property
    def sample_times(self) -> Ints:
        return self.history.labs.sample_times[self.scored]

    @property
    def inside_band(self) -> Mask:
        return (self.low[self.scored] <= self.measured) & (self.measured <= self.high[self.scored])


def at_or_before(times: Ints, values: Floats, moments: Ints) -> Floats:
    rows = np.searchsorted(times, moments, side="right") - 1
    found = np.full(len(moments), np.nan)
    found[rows >= 0] = values[rows[rows >= 0]]
    return found


def tags_at(tags: TagTable, names: Sequence[str], moments: Ints) -> Floats:
    """Each named tag's latest good value at each moment."""
    columns = [tags.names.index(name) for name in names]
    rows = np.searchsorted(tags.times, moments, side="right") - 1
    found = np.where(rows[:, None] >= 0, tags.values[rows][:, columns], np.nan)
    for place in np.flatnonzero(~np.isfinite(found[rows >= 0]).all(axis=0)):
        values = tags.values[:, columns[place]]
        good = np.isfinite(values)
        found[:, place] = at_or_before(tags.times[good], values[good], moments)
    return found
