"""Pre-trains the deep network that `replay` and `replay-window` go on training on the gateway."""

import numpy as np

from trimtab.engine.learner import Learner
from trimtab.engine.replay import ReplayWindow
from trimtab.models.adam import Adam
from trimtab.models.features import Features
from trimtab.models.manifest import Basics, Member
from trimtab.models.mlp import Mlp, Shape
from trimtab.models.network import Network, Scaling
from trimtab_training.dead_times import find_features
from trimtab_training.members import held_out_count, make_member
from trimtab_training.strategies.teacher import Lesson, Teacher

LAYERS, UNITS = 3, 12
EPOCHS, BATCH, RATE = 25, 128, 3e-3
STEPS = (200, 1000)  # at least and at most: 25 epochs of a short history are too few to learn anything


class Pretrained(Teacher):
    def block(self, basics: Basics, labs: int) -> int:
        return 0

    def teach(self, lesson: Lesson) -> list[Member]:
        basics, labs, rng = lesson.basics, lesson.labs, lesson.rng
        features = find_features(basics, labs)
        x, y, count = (
            Features(basics, features).of(labs.block),
            labs.values,
            len(labs) - held_out_count(len(labs)),
        )
        scaling = Scaling.of(x[:count], y[:count], clip=not basics.recipe.as_published)
        z, target = scaling.inputs(x), scaling.target(y)
        shape = Shape(len(features), (basics.recipe.hidden or UNITS,) * LAYERS, "leaky-relu")
        adam = Adam.starting_at(Mlp.random(shape, rng).weights)
        for batch in rng.integers(count, size=(np.clip(EPOCHS * count // BATCH, *STEPS), BATCH)):
            adam = adam.stepped(Mlp(shape, adam.weights).gradient(z[batch], target[batch]), RATE)
        network = Network(shape=shape, weights=adam.weights, scaling=scaling)
        training, errors = (
            (x[:count], y[:count], labs.sample_times[:count]),
            y[count:] - network.predict(x[count:]),
        )
        return [make_member(lesson.new_id(), features, network, training, errors, rng)]

    def seed(self, lesson: Lesson, learner: Learner) -> None:
        assert isinstance(learner, ReplayWindow)
        learner.remember(learner.ensemble.features.of(lesson.labs.block), lesson.labs.values)
