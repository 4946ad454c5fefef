"""`auto`: a blend of the members, each corrected online, with the nearest labs and a cautious fall-back."""

from collections.abc import Sequence

import numpy as np

from trimtab.arrays import Floats, State
from trimtab.engine.auto.blend import Blend
from trimtab.engine.auto.cautious import Cautious
from trimtab.engine.auto.neighbours import Neighbours
from trimtab.engine.auto.plans import last_lab_plan, member_plan
from trimtab.engine.auto.terms import Terms
from trimtab.engine.auto.trackers import Plan, Trackers
from trimtab.engine.learner import Estimate, Evidence, Learner, Standing
from trimtab.models.ensemble import Ensemble, Outputs

NEIGHBOURS, CAUTIOUS = "neighbours", "cautious"
NETWORK = "network"  # the tracker whose record a member keeps once a newer one has taken its place
STAND_IN_GAIN = 0.3  # the share of a lab's error that goes into the bias while a tag has failed
BIAS_MEMORY = 10  # labs


class Auto(Learner):
    def __init__(self, ensemble: Ensemble, as_published: bool) -> None:
        """Ready for any pool; training then equips it for its own."""
        super().__init__(ensemble, as_published)
        manifest, newest = ensemble.manifest, len(ensemble.members) - 1
        inputs, habits = ensemble.input_columns(newest), manifest.labs
        size, pending = inputs.stop - inputs.start, habits.pending
        terms = Terms(inputs.start, np.eye(size), habits.centre, habits.spread or 1.0)
        plans = [member_plan(ensemble, terms, member) for member in range(newest + 1)]
        neighbours = Neighbours.start(np.full(size, size**-0.5), np.array([0.5, 0.5, 0.1, 0.2, 0.1]), pending)
        self._earlier: State = {}  # from before retraining
        self.equip(terms, plans, neighbours)

    def equip(self, terms: Terms, plans: Sequence[Plan], neighbours: Neighbours) -> None:
        """Start afresh with these. The blend keeps its record of forecasters with the same names."""
        ensemble, newest = self.ensemble, len(self.ensemble.members) - 1
        plans = [*plans, last_lab_plan(newest)]
        own, width = ensemble.feature_columns[newest], terms.columns(ensemble).one + 1
        tags, firsts = np.unique(ensemble.features.tags[own], return_index=True)
        spreads = np.sqrt(ensemble.manifest.tag_covariance.diagonal())[tags]
        self.terms, self.neighbours = terms, neighbours
        self.trackers = Trackers.start(plans, width)
        self.cautious = Cautious.start(own[firsts], spreads, terms.centre)
        names = [*(plan.name for plan in plans), NEIGHBOURS, CAUTIOUS]
        self.blend = Blend.start(names, neighbours.pending)
        if self._earlier:
            self.blend = Blend.restored(self._earlier, "blend").renamed(names, neighbours.pending, NETWORK)
        self._owners = np.array([*(plan.member for plan in plans), newest, newest])
        self._biases, self._stand_in_bias = np.zeros(newest + 1), 0.0

    def learn(self, evidence: Evidence) -> None:
        lab, outputs = evidence.lab, evidence.outputs
        terms = self.terms.of(outputs)
        self._biases = self._biases + (lab.value - outputs.values[0] - self._biases) / BIAS_MEMORY
        if not evidence.complete:
            # The error as it would be under today's bias, or labs on their way would each correct it again.
            error = evidence.error + float(evidence.then["stand_in_bias"]) - self._stand_in_bias
            self._stand_in_bias += (1.0 if lab.follows_change else STAND_IN_GAIN) * error
            return
        self._stand_in_bias = 0.0
        self.blend.add(lab.value - self._forecasts(evidence.then, terms, outputs.features)[0])
        standardised = (lab.value - self.terms.centre) / self.terms.scale
        self.trackers.add(terms[0], standardised, evidence.then["latest_labs"], lab.follows_change)
        self.neighbours.add(terms[0, : self.terms.count], standardised)
        self.cautious.add(outputs.features[0], lab.value)

    def readout(self) -> State:
        trackers, shares = self.trackers, self.blend.shares
        echoes, weights = trackers.echoes(), shares[:-2, None] * trackers.weights
        blended = np.bincount(trackers.columns.ravel(), weights.ravel(), trackers.recent.shape[1] - 1)
        blended[-1] += shares[:-2] @ echoes
        readout = self.neighbours.readout() | self.cautious.readout()
        readout |= {
            "weights": trackers.weights,
            "echoes": echoes,
            "latest_labs": trackers.latest_labs.copy(),
            "shares": shares,
            "errors": self.blend.errors(),
        }
        readout |= {"blended": blended * self.terms.scale, "biases": self._biases}
        readout["leader"] = np.asarray(np.bincount(self._owners, shares).argmax())
        offset = (1 - shares[-1]) * self.terms.centre + self._stand_in_bias
        return readout | {"offset": np.array(offset), "stand_in_bias": np.array(self._stand_in_bias)}

    def predict(self, readout: State, outputs: Outputs, active: int) -> Estimate:
        terms = self.terms.of(outputs)
        values = terms @ readout["blended"] + readout["offset"]
        near, cautious = readout["shares"][-2:].tolist()
        if near:
            values += near * self.terms.scale * self.neighbours.predict(readout, terms[:, : self.terms.count])
        if cautious:
            values += cautious * self.cautious.predict(readout, outputs.features)
        return Estimate(values, readout["leader"].repeat(len(values)))

    def _forecasts(self, readout: State, terms: Floats, features: Floats) -> Floats:
        """(rows, forecasters), in the target's units."""
        forecasts = np.empty((len(terms), len(readout["shares"])))
        forecasts[:, :-2] = np.vecdot(terms[:, self.trackers.columns], readout["weights"]) + readout["echoes"]
        forecasts[:, -2] = self.neighbours.predict(readout, terms[:, : self.terms.count])
        forecasts[:, :-1] = forecasts[:, :-1] * self.terms.scale + self.terms.centre
        forecasts[:, -1] = self.cautious.predict(readout, features)
        return forecasts

    def state(self) -> State:
        state = {
            "owners": self._owners,
            "biases": self._biases,
            "stand_in_bias": np.array(self._stand_in_bias),
        }
        for name in ("terms", "trackers", "neighbours", "cautious", "blend"):
            state |= getattr(self, name).state(name)
        return state

    def restore(self, state: State, ids: tuple[str, ...]) -> None:
        if ids != self.ensemble.ids:  # it was made for other members; `equip` takes what still holds
            self._earlier = state
            return
        self.blend, self.terms = Blend.restored(state, "blend"), Terms.restored(state, "terms")
        self.trackers = Trackers.restored(state, "trackers")
        self.neighbours = Neighbours.restored(state, "neighbours")
        self.cautious = Cautious.restored(state, "cautious")
        self._owners, self._biases = state["owners"], state["biases"]
        self._stand_in_bias = float(state["stand_in_bias"])

    def standing(self, readout: State, active: int) -> Standing:
        errors = np.full(len(self.ensemble.ids), np.inf)
        np.minimum.at(errors, self._owners, readout["errors"])
        shares = np.bincount(self._owners, readout["shares"]).astype(float)
        return Standing(shares, errors, float(readout["biases"][readout["leader"]]))
