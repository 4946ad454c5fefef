"""One sensor: tags and labs in, predictions out. It does no I/O and reads no clock.

A scan has three steps: `watch.see` screens rows and adds them to history, `observe` runs the members on them,
and `publish` applies what has been learned so far. No lab affects the first two, so a backtest does them for
many rows at once. `scan` does all three.
"""

import numpy as np

from trimtab.arrays import Floats, Ints, State
from trimtab.engine.fade import Fade
from trimtab.engine.fold import Event, Fold, Outcome
from trimtab.engine.learner import Estimate, Standing
from trimtab.engine.observation import Observation, Observer
from trimtab.engine.predictions import Predictions
from trimtab.engine.quality import UNCERTAIN, Condition
from trimtab.engine.settings import Settings
from trimtab.engine.watch import Row, Seen, Watch
from trimtab.models.bundle import Bundle
from trimtab.models.lab_windows import Lab
from trimtab.times import HOUR

OVERDUE_INTERVALS, OVERDUE_LEAST = 3, HOUR
OVERDUE_WIDENING = (1.25, 3.0)  # times the band's width: at once, and at most
FADE_SHARE = 0.5  # of the lab interval


class Engine:
    def __init__(self, bundle: Bundle, settings: Settings | None = None, fold: Fold | None = None) -> None:
        self.fold = fold or Fold(bundle, settings)
        self.watch = Watch(bundle.manifest, self.fold.settings)
        self.installed: int | None = None  # the first scan ever: no lab is overdue from before it
        self._observer = Observer(bundle.ensemble, self.fold.settings, self.watch)
        self._active: str | None = None  # the member that led at the last scan that gave a value
        self._fade = Fade()
        self._outgoing: tuple[Fold, Observer] | None = (
            None  # the model that published last, if replaced since
        )
        self._handover: float | None = None  # the value that the next scan must start from
        self._last_value = np.nan

    @property
    def bundle(self) -> Bundle:
        return self.fold.bundle

    def recall(self, times: Ints, values: Floats) -> None:
        """Before the first scan: the raw rows that were kept, for the last `watch.retention` ms."""
        if len(times):
            self.watch.see(times, values)

    def pair(self, sample_time: int, scanned: Row | None = None) -> Floats | None:
        return self.watch.pair(sample_time, scanned)

    def add_lab(self, id: str, sample_time: int, result_time: int, value: float) -> Outcome:
        """Pair and learn in one go. A service pairs on its loop, and calls `fold.add` on another thread."""
        return self.fold.add(Lab(id, sample_time, result_time, value, self.pair(sample_time)))

    def can_adopt(self, fold: Fold) -> bool:
        """Whether this engine's history serves that fold; it does after any retraining."""

        def needs(fold: Fold) -> object:
            manifest, settings = fold.bundle.manifest, fold.settings
            return manifest.grid, manifest.tag_names, manifest.recipe.running, settings.scan, settings.history

        return needs(fold) == needs(self.fold)

    def adopt(self, fold: Fold) -> None:
        """Go on with a refolded state, or with a new model or strategy, which makes no step in the output."""
        if not self.can_adopt(fold):
            raise ValueError("that model needs another history: make a new engine, and call `succeed`")
        if (fold.bundle.manifest.id, fold.strategy) != (self.bundle.manifest.id, self.fold.strategy):
            self._outgoing = self._outgoing or (self.fold, self._observer)
        self.fold, self._observer = fold, Observer(fold.bundle.ensemble, fold.settings, self.watch)
        self.watch.screen.set_limits(fold.settings.tags_for(fold.bundle.manifest))

    def succeed(self, old: "Engine") -> None:
        """Take over from an engine that reads other tags, or from a shadow's live twin, at its last value."""
        self.installed, self._fade, self._handover = old.installed, Fade(), old._last_value

    def scan(self, times: Ints, values: Floats) -> Predictions:
        """`values` is (rows, tags) in the manifest's order, NaN where a tag could not be read."""
        return self.publish(self.observe(self.watch.see(times, values)))

    def observe(self, seen: Seen) -> Observation:
        if self._outgoing is not None:
            (fold, observer), self._outgoing = self._outgoing, None
            first, active = observer.observe(seen.rows(slice(1))), self._active_in(fold)
            if active >= 0 and first.qualities[0]:
                values, _, alternatives = fold.learner.predict(fold.belief.readout, first.outputs, active)
                self._handover = float(values[0] if alternatives is None else alternatives[0, active])
        return self._observer.observe(seen)

    def publish(self, observation: Observation) -> Predictions:
        times, outputs, conditions, faults, qualities, kept = observation
        learner, belief, ensemble = self.fold.learner, self.fold.belief, self._observer.ensemble
        active = self._active_in(self.fold)
        if np.count_nonzero(qualities) == len(times):
            values, members, events = self._lead(
                times, learner.predict(belief.readout, outputs, active), active
            )
        else:  # rows that give no value have no say in which member leads
            values, members, events = np.full(len(times), np.nan), np.full(len(times), active), ()
            self._handover = self._handover if qualities[0] else None
            if (rows := np.flatnonzero(qualities)).size:
                estimate = learner.predict(belief.readout, outputs.rows(rows), active)
                values[rows], members[rows], events = self._lead(times[rows], estimate, active)
            members = members[np.maximum.accumulate(np.where(qualities, np.arange(len(times)), 0))] % len(
                ensemble.ids
            )
        self._last_value = values[-1]
        if self.installed is None:
            self.installed = int(times[0])
        patience = max(OVERDUE_INTERVALS * ensemble.manifest.labs.interval, OVERDUE_LEAST)
        widening: Floats | float = 1.0
        if times[-1] - (last_lab := max(belief.last_lab, self.installed)) > patience:
            overdue = (times - last_lab > patience) & (conditions != Condition.STOPPED)
            conditions = conditions | overdue * Condition.LABS_OVERDUE
            qualities = np.where(overdue, np.minimum(qualities, UNCERTAIN), qualities)
            least, most = OVERDUE_WIDENING
            widening = np.where(
                overdue, np.minimum(least * np.sqrt(abs(times - last_lab) / patience), most), 1
            )
        lows, highs = values + belief.band[0] * widening, values + belief.band[1] * widening
        return Predictions(
            times, values, lows, highs, qualities, members, conditions, faults, kept, events, ensemble
        )

    def _lead(self, times: Ints, estimate: Estimate, active: int) -> tuple[Floats, Ints, tuple[Event, ...]]:
        """Note each change of member, and take out the steps."""
        values, members, alternatives = estimate
        ensemble, steps, events = self._observer.ensemble, {}, []
        if alternatives is not None and (members[0] != active or len(members) > 1):
            before = np.concatenate([[active], members[:-1]])
            for row in np.flatnonzero((members != before) & (before >= 0)).tolist():
                steps[row] = float(alternatives[row, before[row]] - values[row])
                text = f"Member {ensemble.ids[members[row]]} takes over from {ensemble.ids[before[row]]}"
                events.append(Event(int(times[row]), "member_switch", text))
        if self._handover is not None:
            if not np.isnan(self._handover):
                steps[0] = self._handover - float(values[0])
            self._handover = None
        self._active = ensemble.ids[members[-1]]
        if not self.fold.as_published:
            values = self._fade.apply(
                times, values, steps, int(FADE_SHARE * ensemble.manifest.labs.interval) + 1
            )
        return values, members, tuple(events)

    def _active_in(self, fold: Fold) -> int:
        ids = fold.bundle.ensemble.ids
        return ids.index(self._active) if self._active in ids else -1

    def standing(self) -> Standing:
        return self.fold.learner.standing(self.fold.belief.readout, self._active_in(self.fold))

    def scan_state(self) -> State:
        """The little that scans remember besides history. With it, a restart changes no value."""
        return {
            "installed": np.array([] if self.installed is None else [self.installed], dtype=np.int64),
            "active": np.array(self._active or ""),
            "fade_times": np.array([self._fade.start, self._fade.end]),
            "fade_offset": np.array(self._fade.offset),
        }

    def restore_scan_state(self, state: State) -> None:
        self.installed = next(iter(state["installed"].tolist()), None)
        self._active = str(state["active"]) or None
        start, end = state["fade_times"].tolist()
        self._fade = Fade(start, end, float(state["fade_offset"]))
