"""Each member's lab bias: its error against the labs, clamped and filtered."""

import numpy as np

from trimtab.arrays import Floats, Ints, State
from trimtab.engine.learner import Learner
from trimtab.models.ensemble import Ensemble
from trimtab.models.lab_windows import Lab

GAIN = 0.2  # the share of each lab's error that goes into the bias
GAIN_AFTER_CHANGE = 0.8
CLAMP = 4.0  # spreads of the target; no single error counts for more
MEMORY = 50  # labs that a member is judged on


class BiasedLearner(Learner):
    """Keeps a bias and the latest errors for every member, active or not, so that any can take over."""

    def __init__(self, ensemble: Ensemble, as_published: bool) -> None:
        super().__init__(ensemble, as_published)
        count = len(ensemble.members)
        # A bias that follows the labs faster than they arrive late only repeats old noise.
        self.gain = 0.0 if as_published else min(GAIN, 1 / (1 + ensemble.manifest.labs.pending))
        self.clamp = CLAMP * ensemble.manifest.labs.spread
        self.biases = np.zeros(count)
        self.errors = np.full((MEMORY, count), np.nan)  # absolute, after the bias, oldest first
        for index, member in enumerate(ensemble.members):
            held_out = member.held_out_errors[-MEMORY:].tolist()
            for row, residual in enumerate(held_out, MEMORY - len(held_out)):
                error = residual - self.biases[index]
                self.errors[row, index] = abs(error)
                self.biases[index] += self.gain * min(max(error, -self.clamp), self.clamp)
        self._trained = np.array(
            [(member.trained_from, member.trained_until) for member in ensemble.members]
        ).T

    def correction(self, errors: Floats, lab: Lab) -> Floats:
        gain = GAIN_AFTER_CHANGE if lab.follows_change and self.gain else self.gain
        return gain * np.minimum(np.maximum(errors, -self.clamp), self.clamp)

    def score(self, errors: Floats, sample_time: int) -> Floats:
        """Note each member's error, and return it; NaN for a member that was trained on the lab."""
        trained = (self._trained[0] <= sample_time) & (sample_time <= self._trained[1])
        scored = np.where(trained, np.nan, np.abs(errors))
        self.errors = np.concatenate([self.errors[1:], scored[None]])
        return scored

    def recent_errors(self) -> Floats:
        """Each member's mean; infinite for one that has not been scored."""
        scored = self.errors == self.errors
        counts, totals = scored.sum(axis=0), self.errors.sum(axis=0, where=scored)
        return np.asarray(np.where(counts > 0, totals, np.inf) / np.maximum(counts, 1))

    def state(self) -> State:
        return {"biases": self.biases, "errors": self.errors}

    def restore(self, state: State, ids: tuple[str, ...]) -> None:
        self.biases = self.carried(self.biases, state["biases"], ids)
        self.errors = self.carried(self.errors, state["errors"], ids)

    def carried(self, fresh: Floats, old: Floats, ids: tuple[str, ...]) -> Floats:
        """`fresh` (..., members), with the columns of members that were among `ids` taken from `old`."""
        places: Ints = np.array([ids.index(own) if own in ids else -1 for own in self.ensemble.ids])
        return np.where(places >= 0, old[..., places], fresh)
