"""`recent-error`: the member that did best on the last 50 labs (Steege and Groß, "ensemble1").

With a pool of one, this is also what runs `frozen`, `accumulate`, `sliding-window` and `challenger`.
"""

import numpy as np

from trimtab.arrays import State
from trimtab.engine.bias import BiasedLearner
from trimtab.engine.learner import Estimate, Evidence, Standing
from trimtab.models.ensemble import Ensemble, Outputs

HYSTERESIS = 0.9  # a rival takes over once its error is below this share of the active member's


class RecentError(BiasedLearner):
    def __init__(self, ensemble: Ensemble, as_published: bool) -> None:
        super().__init__(ensemble, as_published)
        self._active = len(ensemble.members) - 1
        self._choose()

    def learn(self, evidence: Evidence) -> None:
        errors = evidence.lab.value - evidence.outputs.values[0] - self.biases
        self.biases = self.biases + self.correction(errors, evidence.lab)
        if evidence.complete:
            self.score(errors, evidence.lab.sample_time)
            self._choose()

    def _choose(self) -> None:
        self._recent = self.recent_errors()
        best = int(self._recent.argmin())
        if self._recent[best] < (1.0 if self.as_published else HYSTERESIS) * self._recent[self._active]:
            self._active = best

    def readout(self) -> State:
        return {"biases": self.biases, "recent": self._recent, "active": np.array(self._active)}

    def predict(self, readout: State, outputs: Outputs, active: int) -> Estimate:
        corrected, chosen = outputs.values + readout["biases"], int(readout["active"])
        return Estimate(corrected[:, chosen], np.full(len(corrected), chosen), corrected)

    def state(self) -> State:
        return super().state() | {"active": np.array(self._active)}

    def restore(self, state: State, ids: tuple[str, ...]) -> None:
        super().restore(state, ids)
        if (active := ids[int(state["active"])]) in self.ensemble.ids:
            self._active = self.ensemble.ids.index(active)
        self._choose()

    def inherit(self, readout: State, ids: tuple[str, ...]) -> State | None:
        if (active := ids[int(readout["active"])]) not in self.ensemble.ids:
            return None
        biases = self.carried(self.biases, readout["biases"], ids)
        return self.readout() | {"biases": biases, "active": np.array(self.ensemble.ids.index(active))}

    def standing(self, readout: State, active: int) -> Standing:
        chosen = int(readout["active"])
        return Standing(
            np.eye(len(self.ensemble.ids))[chosen], readout["recent"], float(readout["biases"][chosen])
        )
