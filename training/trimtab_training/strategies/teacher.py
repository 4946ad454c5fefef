"""The vocabulary that every strategy's training half shares."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from trimtab.arrays import State
from trimtab.engine.fold import Fold
from trimtab.engine.learner import Learner
from trimtab.models.lab_windows import LabWindows
from trimtab.models.manifest import Basics, Member


@dataclass
class Lesson:
    """Its labs are believed, had no failed tag, have their gaps filled, and are in order of arrival."""

    basics: Basics
    labs: LabWindows  # all that the bundle will keep; the last `fresh` are new since the old one
    fresh: int
    history: LabWindows  # `labs`, and those that later stages of this same training will bring
    fold: Fold | None  # the old bundle, having learned from the fresh labs; None at first training
    rng: np.random.Generator
    members_made: int

    @property
    def members(self) -> tuple[Member, ...]:
        return self.fold.bundle.manifest.members if self.fold else ()

    def new_id(self) -> str:
        self.members_made += 1
        return f"m{self.members_made}"


class Teacher(ABC):
    """A new one is made for each lesson."""

    @abstractmethod
    def block(self, basics: Basics, labs: int) -> int:
        """New labs after which retraining is due, for a bundle that keeps this many; 0 for never."""

    def stages(self, basics: Basics, known: int, fresh: int) -> list[int]:
        """How many of the fresh labs each lesson has. A long run is taught block by block, as on a site."""
        block = self.block(basics, known + fresh) or fresh
        return list(range(fresh, min(block, fresh) - 1, -block))[::-1]

    @abstractmethod
    def teach(self, lesson: Lesson) -> list[Member]:
        """The new pool, oldest first. The last one's held-out errors seed a first bundle's band."""

    def seed(self, lesson: Lesson, learner: Learner) -> list[tuple[int, State]] | None:
        """Set what the new bundle's learner starts from, beyond what it restores from the old one.

        It may return readouts for the recent past, each with the time at which it came into force.
        """
        return None
