"""Everything that a sensor learns from labs, as a deterministic fold over them in order of arrival.

The same starting state and the same labs always give the same result, so a lab is corrected by folding again
from a checkpoint. One thread may add labs while another scans: a scan reads only `belief`, which is replaced
whole and never changed.
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from trimtab.arrays import State
from trimtab.engine.band import Band
from trimtab.engine.drift import Drift
from trimtab.engine.learner import Evidence, Learner
from trimtab.engine.learners import LEARNERS
from trimtab.engine.quarantine import Quarantine
from trimtab.engine.screen import NEVER
from trimtab.engine.settings import Settings
from trimtab.models.bundle import Bundle
from trimtab.models.ensemble import Outputs
from trimtab.models.lab_windows import Lab

MOST_READOUTS = 400  # labs that can be on their way at once and still be judged against their own time
RELEARNED_LABS = 200  # of the bundle's own, when its seed is for another strategy
FEWEST_AFTER_DRIFT = 30  # new labs without which retraining has nothing to go on
BATCH = 512


class Event(NamedTuple):
    time: int
    kind: str  # member_switch, drift, retraining_due, lab_released
    text: str


class Outcome(NamedTuple):
    status: Literal["accepted", "quarantined", "rejected", "unmatched"]
    reason: str | None = None
    predicted: float | None = None  # for its sample time, from what had been learned by then
    released: tuple[Lab, ...] = ()  # quarantined labs that this one has shown to be real
    events: tuple[Event, ...] = ()


class Belief(NamedTuple):
    readout: State
    band: tuple[float, float]
    last_lab: int  # the arrival of the latest lab that was learned from
    retraining_due: str | None  # why


class Fold:
    def __init__(self, bundle: Bundle, settings: Settings | None = None, state: State | None = None) -> None:
        """Starts from a `state` that was saved under the same strategy, or else from the bundle's seed."""
        self.bundle, self.settings = bundle, settings or Settings()
        manifest, ensemble = bundle.manifest, bundle.ensemble
        self.strategy = self.settings.strategy_for(manifest)
        chosen = self.settings.as_published
        self.as_published = manifest.recipe.as_published if chosen is None else chosen
        self.learner: Learner = LEARNERS[self.strategy](ensemble, self.as_published)
        self.new_labs = 0  # learned since the bundle was trained
        self._limits = self.settings.lab_limits or manifest.labs.limits
        self._band = Band(manifest.members[-1].held_out_errors, manifest.labs.pending)
        self._quarantine, self._drift = Quarantine(bundle.layout), Drift(ensemble)
        self._drifted, self._last_lab = False, -NEVER
        self._arrivals: list[int] = []  # when each past readout came into force
        self._readouts: list[State] = []
        saved = next((saved for saved in (state, bundle.seed) if saved and self.can_resume(saved)), None)
        if saved:
            self._restore(saved)
        self._believe(None)
        if bundle.seed and not saved:
            self._relearn()

    def can_resume(self, state: State) -> bool:
        return (str(state["strategy"]), bool(state["as_published"])) == (self.strategy, self.as_published)

    def refusal(self, value: float) -> str | None:
        """Why a lab with this value would be rejected. Safe from any thread."""
        low, high = self._limits
        return None if low <= value <= high else f"{value:g} is outside the lab limits, {low:g} to {high:g}"

    def add(self, lab: Lab) -> Outcome:
        """The lab's window is in the bundle's layout."""
        return self.extend([lab])[0]

    def extend(self, labs: Sequence[Lab]) -> list[Outcome]:
        return list(self.one_by_one(labs))

    def one_by_one(self, labs: Sequence[Lab]) -> Iterator[Outcome]:
        """Adds each lab only when its outcome is asked for. The members, which never change, run on many at once."""
        for start in range(0, len(labs), BATCH):
            batch = labs[start : start + BATCH]
            outputs, row = self._evaluate(batch), 0
            for lab in batch:
                if reason := self.refusal(lab.value):
                    yield Outcome("rejected", reason)
                elif lab.window is None:
                    yield Outcome("unmatched", "the tags at its sample time are not known")
                else:
                    assert outputs is not None
                    yield self._judge(lab, outputs.rows(slice(row, row + 1)))
                row += lab.window is not None

    def _evaluate(self, labs: Sequence[Lab]) -> Outputs | None:
        windows = [lab.window for lab in labs if lab.window is not None]
        return self.bundle.ensemble.evaluate(np.stack(windows, axis=1)) if windows else None

    def _evidence(self, lab: Lab, outputs: Outputs | None) -> Evidence:
        assert lab.window is not None and outputs is not None
        then = self._readouts[max(bisect_right(self._arrivals, lab.sample_time) - 1, 0)]
        error = lab.value - float(self.learner.predict(then, outputs, -1).values[0])
        return Evidence(lab, outputs, then, error, not np.isnan(lab.window[0].sum()))

    def _judge(self, lab: Lab, outputs: Outputs) -> Outcome:
        evidence, was = self._evidence(lab, outputs), self.belief
        predicted = lab.value - evidence.error
        trusted = self.as_published or lab.follows_change
        admitted = [lab] if trusted else self._quarantine.review(evidence, was.band)
        if not admitted:
            reason = f"far from the prediction, {predicted:.4g}; it counts only if the next labs agree"
            return Outcome("quarantined", reason, predicted)
        events = []
        for own in admitted:
            if own is not lab:
                events.append(Event(lab.result_time, "lab_released", f"Later labs agree with lab {own.id}"))
            if drifted := self._learn(evidence if own is lab else self._evidence(own, self._evaluate([own]))):
                events.append(Event(lab.result_time, "drift", drifted))
        self._last_lab = lab.result_time
        self._believe(max(lab.result_time, lab.sample_time + 1))  # a lab never informs its own sample time
        if self.belief.retraining_due and not was.retraining_due:
            events.append(Event(lab.result_time, "retraining_due", self.belief.retraining_due))
        return Outcome(
            "accepted", None, predicted, tuple(own for own in admitted if own is not lab), tuple(events)
        )

    def _learn(self, evidence: Evidence) -> str | None:
        self.learner.learn(evidence)
        drifted = None
        if evidence.complete:
            self.new_labs += 1
            drifted = None if self.as_published else self._drift.add(evidence, self.belief.band)
            self._drifted |= drifted is not None or evidence.lab.follows_change
        self._band.add(evidence.error)
        return drifted

    def _believe(self, arrival: int | None) -> None:
        readout = self.learner.readout()
        if arrival is None:  # starting: the newest readout is replaced, since the members may have changed
            arrival = self._arrivals.pop() if self._arrivals else -NEVER
            del self._readouts[-1:]
        if self._arrivals and arrival < self._arrivals[-1]:  # the clock was stepped back
            self._arrivals = [min(earlier, arrival) for earlier in self._arrivals]
        self._arrivals.append(arrival)
        self._readouts.append(readout)
        horizon = arrival - 2 * self.bundle.manifest.labs.longest_delay
        expired = max(bisect_right(self._arrivals, horizon) - 1, len(self._arrivals) - MOST_READOUTS, 0)
        del self._arrivals[:expired], self._readouts[:expired]
        self.belief = Belief(readout, self._band.offsets(), self._last_lab, self._retraining_due())

    def _retraining_due(self) -> str | None:
        """The one retraining policy, for sites and backtests alike."""
        block = self.bundle.manifest.block
        if not block:
            return None
        if self.new_labs >= block:
            return f"{block} new labs have arrived"
        return "The plant has drifted" if self._drifted and self.new_labs >= FEWEST_AFTER_DRIFT else None

    def refresh(self, past: Sequence[tuple[int, State]] | None = None) -> None:
        """For training, once it has changed the learner's state; `past` replaces the earlier readouts."""
        if past:
            self._arrivals, self._readouts = [time for time, _ in past], [readout for _, readout in past]
        self._believe(None)

    def _relearn(self) -> None:
        self.extend(list(self.bundle.read_labs().take(slice(-RELEARNED_LABS, None))))
        self._band.restore(_part(self.bundle.seed, "band"))  # those labs were trained on, and flatter it
        self.new_labs, self._drifted = 0, False
        self._believe(None)

    def state(self) -> State:
        past = {name: np.stack([readout[name] for readout in self._readouts]) for name in self._readouts[0]}
        parts = {
            "learner": self.learner.state(),
            "band": self._band.state(),
            "quarantine": self._quarantine.state(),
            "drift": self._drift.state(),
            "past": past,
        }
        return {
            f"{part}.{name}": array for part, arrays in parts.items() for name, array in arrays.items()
        } | {
            "model": np.array(self.bundle.manifest.id),
            "strategy": np.array(self.strategy),
            "as_published": np.array(self.as_published),
            "members": np.array(self.bundle.ensemble.ids),
            "arrivals": np.array(self._arrivals),
            "counts": np.array([self.new_labs, self._drifted, self._last_lab]),
        }

    def _restore(self, state: State) -> None:
        ids = tuple(state["members"].tolist())
        retrained = str(state["model"]) != self.bundle.manifest.id
        self.learner.restore(_part(state, "learner"), ids)
        self._band.restore(_part(state, "band"))
        self._quarantine.restore(_part(state, "quarantine"))
        self._drift.restore(_part(state, "drift"), retrained)
        new_labs, drifted, self._last_lab = state["counts"].tolist()
        self.new_labs, self._drifted = (0, False) if retrained else (new_labs, bool(drifted))
        past = _part(state, "past")
        for index, arrival in enumerate(state["arrivals"].tolist()):
            saved = {name: np.asarray(arrays[index]) for name, arrays in past.items()}
            if readout := self.learner.inherit(saved, ids) if retrained else saved:
                self._arrivals.append(arrival)
                self._readouts.append(readout)


def _part(state: State, part: str) -> State:
    return {name.partition(".")[2]: array for name, array in state.items() if name.startswith(f"{part}.")}
