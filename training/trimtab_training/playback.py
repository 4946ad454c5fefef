"""Plays a record through the engine and the retraining policy, exactly as a site would have lived it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from trimtab.arrays import Floats, Ints, Mask
from trimtab.engine.engine import Engine
from trimtab.engine.fold import Event, Fold, Outcome
from trimtab.engine.predictions import Predictions
from trimtab.engine.watch import Seen
from trimtab.errors import UserError
from trimtab.models.bundle import Bundle
from trimtab.models.ensemble import Ensemble
from trimtab.models.lab_windows import Lab
from trimtab_training.options import Options
from trimtab_training.progress import progress
from trimtab_training.record import Record, TagTable
from trimtab_training.survey import input_columns, input_values, paired_lab
from trimtab_training.train import believed_labs, retrain_from

CHUNK = 512  # scans; their windows then fit the processor's cache
MOST_SCANS = 20_000_000


@dataclass(frozen=True)
class Scans:
    times: Ints
    values: Floats  # NaN where bad
    lows: Floats
    highs: Floats
    qualities: Ints
    members: Ints  # indices into `member_ids`
    member_ids: tuple[str, ...]

    def at(self, times: Ints) -> tuple[Floats, Mask]:
        """The value standing in the controller at each time (NaN if none yet), and whether it was withheld."""
        rows = self.times.searchsorted(times, side="right") - 1
        given = np.maximum.accumulate(np.where(self.qualities > 0, np.arange(len(self.times)), -1))
        standing = np.where(rows >= 0, given[rows], -1)
        return np.where(standing >= 0, self.values[standing], np.nan), (rows < 0) | (standing != rows)


class Playback:
    """One pass over what follows `options.until`."""

    def __init__(
        self, record: Record, bundle: Bundle, options: Options, retrains: bool, only_at: Ints | None = None
    ) -> None:
        """With `only_at`, every scan is watched, but only the last at or before each of those times predicts."""
        assert options.until is not None
        self.engine = Engine(bundle, options.settings)
        self.events: list[Event] = []
        self.doubted = np.zeros(len(record.labs), dtype=bool)
        self._labs, self._retrains = record.labs, retrains
        self._next_lab = int(record.labs.result_times.searchsorted(options.until, side="right"))
        # A lab never informs the scan at its own sample time.
        self._due = np.maximum.accumulate(np.maximum(record.labs.result_times, record.labs.sample_times + 1))
        self._index = {id: index for index, id in enumerate(record.labs.ids.tolist())}
        self._believed: list[Lab] = []
        self._member_ids: dict[str, int] = {}
        self._ensemble: Ensemble | None = None  # the one that `_numbers` is for
        self._parts: list[tuple[Ints, Floats, Floats, Floats, Ints, Ints]] = []
        tags, scan = record.tags, options.settings.scan
        columns = input_columns(tags, bundle.manifest)
        self._paired = partial(paired_lab, self.engine.watch, tags, columns, record.labs, scan=scan)
        begin, end = tags.times.searchsorted([options.until - self.engine.watch.retention, options.until + 1])
        self.engine.recall(tags.times[begin:end], input_values(tags, bundle.manifest, slice(begin, end)))
        times = _scan_times(tags, options.until, scan)
        self.engine.installed = int(times[0])
        wanted = (
            None
            if only_at is None
            else np.isin(np.arange(len(times)), times.searchsorted(only_at, "right") - 1)
        )
        size = (
            CHUNK if wanted is None else max(CHUNK, min(CHUNK * len(times) // (wanted.sum() + 1), 16 * CHUNK))
        )
        for start in progress(range(0, len(times), size), "Backtest", "block"):
            chunk = times[start : start + size]
            rows = tags.times.searchsorted(chunk, side="right") - 1
            values = input_values(tags, bundle.manifest, slice(rows[0], rows[-1] + 1))[rows - rows[0]]
            seen = self.engine.watch.see(chunk, values)
            self._arrivals = self._arriving(int(chunk[-1]))
            self._play(seen if wanted is None else seen.rows(np.flatnonzero(wanted[start : start + size])))
            self._learn_until(int(chunk[-1]))
        end = int(self._due.max(initial=0))
        self._retrains, self._arrivals = False, self._arriving(end)
        self._learn_until(end)
        times, values, lows, highs, qualities, members = map(np.concatenate, zip(*self._parts, strict=True))
        self.scans = Scans(times, values, lows, highs, qualities, members, tuple(self._member_ids))
        self._parts = []

    def _play(self, seen: Seen) -> None:
        """Blocks end at each lab; the members run again only after a change of model."""
        row, observed_from, observation = 0, 0, None
        while row < len(seen.times):
            if self._learn_until(int(seen.times[row])) or observation is None:
                observed_from, observation = row, self.engine.observe(seen.rows(slice(row, None)))
            waiting = self._next_lab < len(self._due)
            end = int(seen.times.searchsorted(self._due[self._next_lab])) if waiting else len(seen.times)
            self._keep(self.engine.publish(observation.rows(slice(row - observed_from, end - observed_from))))
            row = end

    def _arriving(self, until: int) -> Iterator[tuple[Lab, Outcome]]:
        """The labs that are due by then. Each goes to whichever model is in force when it is taken."""
        end = int(self._due.searchsorted(until, side="right"))
        labs = [self._paired(index) for index in range(self._next_lab, end)]
        while self._next_lab < end:
            fold, waiting = self.engine.fold, labs[self._next_lab - end :]
            for arrival in zip(waiting, fold.one_by_one(waiting), strict=True):
                yield arrival
                if self.engine.fold is not fold:
                    break

    def _learn_until(self, time: int) -> bool:
        """Whether the model changed."""
        first = self.engine.fold
        while self._next_lab < len(self._due) and self._due[self._next_lab] <= time:
            fold, (lab, outcome) = self.engine.fold, next(self._arrivals)
            self.doubted[self._next_lab] = outcome.status in ("quarantined", "rejected")
            for released in outcome.released:
                self.doubted[self._index.get(released.id, self._next_lab)] = False
            self._next_lab += 1
            self.events += outcome.events
            if self._retrains:
                self._believed += believed_labs([lab], [outcome])
                if fold.belief.retraining_due:
                    bundle, self._believed = retrain_from(fold, self._believed, lab.result_time), []
                    self.engine.adopt(Fold(bundle, fold.settings))
                    self.events.append(
                        Event(lab.result_time, "model_change", f"Retrained as {bundle.manifest.id}")
                    )
        return self.engine.fold is not first

    def _keep(self, block: Predictions) -> None:
        ids = block.ensemble.ids
        if block.ensemble is not self._ensemble:
            self._ensemble = block.ensemble
            self._numbers = np.array([self._member_ids.setdefault(id, len(self._member_ids)) for id in ids])
        members = self._numbers[block.members]
        self._parts.append((block.times, block.values, block.lows, block.highs, block.qualities, members))
        self.events += block.events


def _scan_times(tags: TagTable, until: int, scan: int | None) -> Ints:
    if scan is None:
        return tags.times[tags.times > until]
    first, end = (until // scan + 1) * scan, int(tags.times[-1]) + scan
    if (end - first) // scan > MOST_SCANS:
        raise UserError(
            f"The site's scan period gives {(end - first) // scan:,} scans; a backtest takes at most "
            f"{MOST_SCANS:,}. Leave out --site to scan once a row, or test a shorter period."
        )
    return np.arange(first, end, scan)
