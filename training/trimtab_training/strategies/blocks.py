"""The six ways of Steege and Groß (2012) to keep a network right, block by block, while the plant drifts."""

import numpy as np

from trimtab.arrays import Floats
from trimtab.models.features import Features
from trimtab.models.lab_windows import LabWindows
from trimtab.models.manifest import Basics, Member
from trimtab_training.dead_times import find_features
from trimtab_training.fitting import fit_network
from trimtab_training.members import held_out_count, make_member
from trimtab_training.pruning import prune
from trimtab_training.strategies.teacher import Lesson, Teacher

BLOCK = 250
SHORTEST = 60  # labs; a retraining that comes early reaches back for this many


class _Blocks(Teacher):
    def block(self, basics: Basics, labs: int) -> int:
        return basics.recipe.block or min(BLOCK, labs)

    def newest(self, lesson: Lesson) -> LabWindows:
        return lesson.labs.take(slice(-max(lesson.fresh, SHORTEST), None))

    def member(self, lesson: Lesson, labs: LabWindows, start: Member | None = None) -> Member:
        basics = lesson.basics
        features = start.features if start else find_features(basics, lesson.history)
        x, y, held_out = Features(basics, features).of(labs.block), labs.values, held_out_count(len(labs))
        network = fit_network(x, y, held_out, basics.recipe, lesson.rng, start.network if start else None)
        training = x[:-held_out], y[:-held_out], labs.sample_times[:-held_out]
        errors = y[-held_out:] - network.predict(x[-held_out:])
        return make_member(lesson.new_id(), features, network, training, errors, lesson.rng)


class Pool(_Blocks):
    """`recent-error` and `cluster-distance`: a new member for each block."""

    def teach(self, lesson: Lesson) -> list[Member]:
        members = [*lesson.members, self.member(lesson, self.newest(lesson))]
        return prune(members, lesson.basics, lesson.labs)


class Accumulate(_Blocks):
    """Go on training the one network, on everything."""

    def stages(self, basics: Basics, known: int, fresh: int) -> list[int]:
        return [fresh]

    def teach(self, lesson: Lesson) -> list[Member]:
        return [self.member(lesson, lesson.labs, *lesson.members[-1:])]


class Frozen(Accumulate):
    """Never due. Retraining it by hand uses everything."""

    def block(self, basics: Basics, labs: int) -> int:
        return 0


class SlidingWindow(_Blocks):
    """Go on training the one network, on the new block alone."""

    def teach(self, lesson: Lesson) -> list[Member]:
        return [self.member(lesson, self.newest(lesson), *lesson.members[-1:])]


class Challenger(_Blocks):
    """Train a new network, and keep whichever of the two is better on the block's validation labs."""

    def teach(self, lesson: Lesson) -> list[Member]:
        labs = self.newest(lesson)
        validation = labs.take(slice(-held_out_count(len(labs)), None))

        def error(member: Member) -> float:
            x = Features(lesson.basics, member.features).of(validation.block)
            errors: Floats = validation.values - member.network.predict(x)
            return float(np.abs(errors).mean())

        return [min([*lesson.members[-1:], self.member(lesson, labs)], key=error)]
