"""The JSON part of a soft sensor's bundle."""

from typing import Self

from pydantic import Field, model_validator

from trimtab.models.inputs import Effect, Feature, Grid, Running, Span, Tag
from trimtab.models.network import Network, Numbers, Stored
from trimtab.models.strategies import Strategy


class Clusters(Stored):
    """Where a member's training labs lay, in its own standardised inputs."""

    centres: Numbers  # (clusters, features)
    errors: Numbers  # mean absolute error in each, in the target's units
    radius: float  # the usual distance from a training lab to its nearest centre


class Member(Stored):
    id: str  # kept through every retraining, and never used again
    features: tuple[Feature, ...]
    network: Network
    ranges: Numbers  # (2, features): the lowest and highest that it was trained on
    clusters: Clusters
    trained_from: int  # the sample times of the first and the last lab that its weights were fitted to
    trained_until: int
    held_out_errors: (
        Numbers  # lab minus prediction, oldest first, on labs that its weights were not fitted to
    )
    role: str = ""  # what its strategy keeps it for

    def is_trained_on(self, sample_time: int) -> bool:
        return self.trained_from <= sample_time <= self.trained_until


class LabHabits(Stored):
    """What is usual for this sensor's labs."""

    interval: int  # ms between results
    delay: int  # ms from sample to result
    longest_delay: int
    centre: float
    spread: float  # standard deviation
    limits: Span  # a lab outside these is rejected
    bins: Span  # labs below the first or above the second are rare

    @property
    def pending(self) -> int:
        """How many labs are usually on their way."""
        return self.delay // max(self.interval, 1)


class Recipe(Stored):
    """The user's choices, which retraining keeps to."""

    strategy: Strategy = "auto"
    as_published: bool = False
    seed: int = Field(default=0, ge=0)
    block: int | None = None  # labs between retrainings; None: the strategy chooses
    hidden: int | None = None  # hidden units; None: the strategy chooses
    decay: float | None = None  # weight decay; None: set from the data
    iterations: int | None = None  # stop early after this many, with no decay
    dead_times: dict[str, int] = Field(default_factory=dict)  # ms, where fixed rather than found
    running: Running | None = None


class Basics(Stored):
    """All that is known before any member is trained."""

    target: str
    recipe: Recipe
    grid: Grid
    tags: tuple[Tag, ...] = Field(min_length=1)
    tag_centres: Numbers  # these two let the other tags stand in for one that has failed
    tag_covariance: Numbers
    labs: LabHabits

    @property
    def tag_names(self) -> tuple[str, ...]:
        return tuple(tag.name for tag in self.tags)

    @property
    def strategy(self) -> Strategy:
        return self.recipe.strategy


class Manifest(Basics):
    id: str  # from a hash of the contents
    parent: str | None  # the bundle that this was retrained from
    members: tuple[Member, ...] = Field(min_length=1)  # oldest first
    members_made: int  # pruned ones included
    effects: tuple[Effect, ...]  # one for each tag
    block: int  # labs until retraining is due
    known_until: int  # the latest result time among the labs that it has seen

    @model_validator(mode="after")
    def _members_read_known_tags(self) -> Self:
        known, lags = set(self.tag_names), set(self.grid.lags)
        for feature in (feature for member in self.members for feature in member.features):
            if feature.tag not in known or not {feature.nearest, feature.farthest} <= lags:
                raise ValueError(f"a member reads {feature}, which is not among the tags and lags")
        return self
