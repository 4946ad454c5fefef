"""`cluster-distance`: the member that was trained nearest to the present inputs (Steege and Groß, "ensemble2").

As published, a member's cost is its clusters' errors weighted by their distance, which favours the farthest
cluster. By default the *near* clusters count, their errors follow the labs, and a member is distrusted as
the inputs leave all of its clusters. The choice needs no lab, so it follows a change of operating mode at once.
"""

import numpy as np

from trimtab.arrays import Floats, Ints, State
from trimtab.engine.bias import BiasedLearner
from trimtab.engine.learner import Estimate, Evidence, Standing
from trimtab.models.ensemble import Ensemble, Outputs

HYSTERESIS = 0.8  # a rival takes over once its cost is below this share of the active member's
ERROR_GAIN = 0.2  # how far one lab at a cluster's centre moves that cluster's error
KNOWN_GROUND = 1.5  # cluster radii within which a member is trusted fully
DISTRUST = 0.25  # spreads of the target added to the cost for each radius beyond that


class ClusterDistance(BiasedLearner):
    def __init__(self, ensemble: Ensemble, as_published: bool) -> None:
        super().__init__(ensemble, as_published)
        clusters = [member.clusters for member in ensemble.members]
        most = max(len(own.errors) for own in clusters)
        self._present = np.array([np.arange(most) < len(own.errors) for own in clusters]).T
        self._radii = np.array([own.radius for own in clusters])
        self._away_biases = np.zeros(len(clusters))  # added where a member is far off its known ground
        self._local = np.zeros(self._present.shape)  # (clusters, members): the error to expect
        for index, own in enumerate(clusters):
            self._local[: len(own.errors), index] = own.errors
        if not as_published:
            # Errors on its own training labs flatter a member; held-out ones set their level.
            level, held_out = self._local.sum(axis=0) / self._present.sum(axis=0), self.recent_errors()
            self._local = self._local / 2 + np.where(np.isfinite(held_out), held_out, level) - level / 2
            self._local = self._local.clip(min=0)

    def _distances(self, outputs: Outputs) -> Floats:
        """(rows, clusters, members); 0 for a cluster that a member does not have."""
        distances = np.zeros((len(outputs.basis), *self._present.shape))
        for index, member in enumerate(self.ensemble.members):
            centres, z = member.clusters.centres, outputs.basis[:, self.ensemble.input_columns(index)]
            offsets = z[:, None] - centres
            distances[:, : len(centres), index] = np.einsum("rcf,rcf->rc", offsets, offsets)
        return np.sqrt(distances)

    def _nearness(self, outputs: Outputs) -> tuple[Floats, Floats]:
        """Each cluster's share of its member, and how many radii each member is off its known ground."""
        radii = np.where(self._present, self._distances(outputs) / self._radii, np.inf)
        nearest = radii.min(axis=1, keepdims=True)
        shares = np.exp(nearest**2 - radii**2)
        return shares / shares.sum(axis=1, keepdims=True), (nearest[:, 0] - KNOWN_GROUND).clip(min=0)

    def learn(self, evidence: Evidence) -> None:
        shares, off_ground = self._nearness(evidence.outputs)
        away = _away(off_ground[0])
        errors = evidence.lab.value - evidence.outputs.values[0] - self.biases - away * self._away_biases
        scored = self.score(errors, evidence.lab.sample_time) if evidence.complete else errors * np.nan
        if self.as_published:
            return
        # A lab from another mode must not spoil what a member will need when its own mode returns.
        self._away_biases = self._away_biases + away * self.correction(errors, evidence.lab)
        self.biases = self.biases + (1 - away) * self.correction(errors, evidence.lab)
        self._local = self._local + ERROR_GAIN * (1 - away) * shares[0] * np.nan_to_num(scored - self._local)

    def readout(self) -> State:
        return {
            "biases": self.biases,
            "away": self._away_biases,
            "local": self._local,
            "recent": self.recent_errors(),
        }

    def predict(self, readout: State, outputs: Outputs, active: int) -> Estimate:
        corrected = outputs.values + readout["biases"]
        if self.as_published:
            distances = self._distances(outputs)
            costs = (distances * readout["local"]).sum(axis=1) / distances.sum(axis=1).clip(min=1e-300)
            chosen = costs.argmin(axis=1)
        else:
            shares, off_ground = self._nearness(outputs)
            distrust = DISTRUST * self.ensemble.manifest.labs.spread * off_ground
            chosen = _with_hysteresis((shares * readout["local"]).sum(axis=1) + distrust, active)
            corrected += _away(off_ground) * readout["away"]
        return Estimate(corrected[np.arange(len(chosen)), chosen], chosen, corrected)

    def state(self) -> State:
        return super().state() | {"away": self._away_biases, "local": self._local}

    def restore(self, state: State, ids: tuple[str, ...]) -> None:
        super().restore(state, ids)
        self._away_biases = self.carried(self._away_biases, state["away"], ids)
        self._local = self._carried_local(state["local"], ids)

    def inherit(self, readout: State, ids: tuple[str, ...]) -> State | None:
        biases = {name: self.carried(self.readout()[name], readout[name], ids) for name in ("biases", "away")}
        return self.readout() | biases | {"local": self._carried_local(readout["local"], ids)}

    def _carried_local(self, old: Floats, ids: tuple[str, ...]) -> Floats:
        padded = np.pad(old, ((0, max(len(self._local) - len(old), 0)), (0, 0)))
        return self.carried(self._local, padded[: len(self._local)], ids)

    def standing(self, readout: State, active: int) -> Standing:
        return Standing(
            np.eye(len(self.ensemble.ids))[active], readout["recent"], float(readout["biases"][active])
        )


def _away(off_ground: Floats) -> Floats:
    """0 up to one radius off a member's known ground, 1 from two."""
    return (off_ground - 1).clip(0, 1)


def _with_hysteresis(costs: Floats, active: int) -> Ints:
    best, lowest = costs.argmin(axis=1), costs.min(axis=1)
    chosen, row = np.empty(len(costs), dtype=np.int64), 0
    active = int(best[0]) if active < 0 else active
    while (beaten := np.flatnonzero(lowest[row:] < HYSTERESIS * costs[row:, active])).size:
        chosen[row : row + beaten[0]] = active
        row += int(beaten[0])
        active = int(best[row])
    chosen[row:] = active
    return chosen
