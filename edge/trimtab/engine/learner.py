"""The vocabulary that every strategy's gateway half shares.

A learner sees labs one at a time, in order of arrival. After each it gives a *readout*: the few arrays that
a scan needs. Predicting is a pure function of a readout, so scans go on while the next lab is being learned,
and an old readout tells what was predicted at a lab's sample time.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

from trimtab.arrays import Floats, Ints, State
from trimtab.models.ensemble import Ensemble, Outputs
from trimtab.models.lab_windows import Lab


class Estimate(NamedTuple):
    values: Floats  # (rows,)
    members: Ints  # (rows,): the index of the member with most weight
    alternatives: Floats | None = None  # (rows, members), where a change of member would make a step


class Evidence(NamedTuple):
    lab: Lab
    outputs: Outputs  # one row, for the lab's window
    then: State  # the readout that was in force at its sample time
    error: float  # the lab minus what that readout predicts
    complete: bool  # no tag had failed; otherwise it may move a bias, but must not train a model


class Standing(NamedTuple):
    """For people: each member's share of the prediction and its recent error, and the bias in force."""

    weights: Floats
    errors: Floats
    bias: float


class Learner(ABC):
    def __init__(self, ensemble: Ensemble, as_published: bool) -> None:
        """Starts from what the members themselves carry."""
        self.ensemble, self.as_published = ensemble, as_published

    @abstractmethod
    def learn(self, evidence: Evidence) -> None: ...

    @abstractmethod
    def readout(self) -> State:
        """Arrays that are never changed afterwards, with the same names and shapes for one bundle."""

    @abstractmethod
    def predict(self, readout: State, outputs: Outputs, active: int) -> Estimate:
        """Must use nothing that `learn` changes. `active` led at the scan before these rows, or is -1."""

    @abstractmethod
    def state(self) -> State:
        """Arrays that are never changed afterwards."""

    @abstractmethod
    def restore(self, state: State, ids: tuple[str, ...]) -> None:
        """Take up a `state` that was saved when the members were `ids`; after retraining they differ."""

    @abstractmethod
    def standing(self, readout: State, active: int) -> Standing:
        """Like `predict`, it uses nothing that `learn` changes."""

    def inherit(self, readout: State, ids: tuple[str, ...]) -> State | None:
        """A readout from before retraining, recast for today's members; None if it has no meaning now."""
        return None
