"""`replay` and `replay-window`: one deep network that takes a step as each lab arrives (Arnø, Godhavn and Aamo).

`replay` divides its memory into bins of the target, so that common values cannot push rare ones out, and
draws the labs that it gets most wrong most often. `replay-window` draws evenly from the latest labs.
The paper's rates suit 740,000 rows in g/cm³; these are for standardised values and thousands of labs.
"""

import numpy as np

from trimtab.arrays import Floats, Ints, State
from trimtab.engine.bias import BiasedLearner
from trimtab.engine.learner import Estimate, Evidence, Standing
from trimtab.models.adam import Adam
from trimtab.models.ensemble import Ensemble, Outputs
from trimtab.models.graph import weight_tensors
from trimtab.models.lab_windows import bin_of
from trimtab.models.mlp import Mlp

BINS, BIN_SIZE = 3, 256
BATCH = 16
RATE = 3e-4  # a tenth of the pre-training rate, as in the paper
PRIORITY = 0.1  # times the standardised squared error, inside the softmax


class ReplayWindow(BiasedLearner):
    bin_size = BINS * BIN_SIZE

    def __init__(self, ensemble: Ensemble, as_published: bool) -> None:
        super().__init__(ensemble, as_published)
        self._network = ensemble.members[0].network
        self._adam = Adam.starting_at(self._network.weights)
        self._memory = np.empty(
            (0, self._network.shape.inputs + 1)
        )  # standardised inputs, then the lab's value

    def bins(self, values: Floats) -> Ints:
        return np.zeros(len(values), dtype=np.int64)

    def chances(self, mlp: Mlp, z: Floats, target: Floats) -> Floats | None:
        return None

    def remember(self, features: Floats, values: Floats) -> None:
        """A full bin gives up its oldest."""
        memory = np.concatenate(
            [self._memory, np.column_stack([self._network.scaling.inputs(features), values])]
        )
        bins, keep = self.bins(memory[:, -1]), np.ones(len(memory), dtype=bool)
        for number in range(BINS):
            keep[np.flatnonzero(bins == number)[: -self.bin_size]] = False
        self._memory = memory[keep]

    def learn(self, evidence: Evidence) -> None:
        lab, features, scaling = evidence.lab, evidence.outputs.features, self._network.scaling
        mlp = Mlp(self._network.shape, self._adam.weights)
        errors = (
            scaling.target(np.array([lab.value])) - mlp.predict(scaling.inputs(features))
        ) * scaling.target_scale
        errors -= self.biases
        self.biases = self.biases + self.correction(errors, lab)
        if not evidence.complete:
            return
        self.score(errors, lab.sample_time)
        self.remember(features, np.array([lab.value]))
        z, target = self._memory[:, :-1], scaling.target(self._memory[:, -1])
        rng = np.random.default_rng([self.ensemble.manifest.recipe.seed, self._adam.steps])
        batch = rng.choice(len(z), BATCH, p=self.chances(mlp, z, target))
        self._adam = self._adam.stepped(mlp.gradient(z[batch], target[batch]), RATE)

    def readout(self) -> State:
        return {"weights": self._adam.weights, "biases": self.biases, "recent": self.recent_errors()}

    def predict(self, readout: State, outputs: Outputs, active: int) -> Estimate:
        weights = weight_tensors(0, self._network.shape, readout["weights"][None])
        values = self.ensemble.graph.run(outputs.features, weights)[0][:, 0] + readout["biases"]
        return Estimate(values, np.zeros(len(values), dtype=np.int64))

    def state(self) -> State:
        adam = {name: np.asarray(part) for name, part in self._adam._asdict().items()}
        return super().state() | adam | {"memory": self._memory}

    def restore(self, state: State, ids: tuple[str, ...]) -> None:
        if ids == self.ensemble.ids:  # a retrained network starts afresh
            super().restore(state, ids)
            self._adam = Adam(state["weights"], state["mean"], state["square"], int(state["steps"]))
            self._memory = state["memory"]

    def standing(self, readout: State, active: int) -> Standing:
        return Standing(np.ones(1), readout["recent"], float(readout["biases"][0]))


class Replay(ReplayWindow):
    bin_size = BIN_SIZE

    def bins(self, values: Floats) -> Ints:
        return bin_of(values, self.ensemble.manifest.labs.bins)

    def chances(self, mlp: Mlp, z: Floats, target: Floats) -> Floats | None:
        scores = PRIORITY * (mlp.predict(z) - target) ** 2
        chances: Floats = np.exp(scores - scores.max())
        return chances / float(chances.sum())
