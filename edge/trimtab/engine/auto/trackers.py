"""Trackers: Kalman filters, each of which keeps a few terms' weights right as the plant drifts.

What a model misses at one lab, it tends to miss at the next. So a tracker adds an *echo* of its recent
errors to each prediction, and learns only from the part of a lab that the echo cannot explain.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from trimtab.arrays import Floats, Ints, Mask
from trimtab.engine.auto.part import Part

# An echo weighs five parts: the latest three labs, and two means that fade at these rates.
LATEST, FADING = 3, (0.25, 0.05)
ECHOES = LATEST + len(FADING)
_LATEST_LABS = slice(-2 - ECHOES, -2)  # in a row of terms and a value
# After each lab, the parts are KEPT @ parts + TAKEN * lab.
KEPT = np.diag([*[0.0] * LATEST, *(1 - rate for rate in FADING)]) + np.diag([1.0, 1.0, 0.0, 0.0], -1)
TAKEN = np.array([1.0, 0.0, 0.0, *FADING])[:, None]
HUBER = 1.5  # usual errors; a lab that misses by more counts for proportionally less
# In usual errors: misses count from the first size, and for at most the second. A run that sums to the third is a step.
MISS, FAR, STEP = 2.5, 6.0, 12.0
ALERT = 10  # labs after a step in which it may prove to have been an upset, and end as suddenly
ERROR_MEMORY = 50  # labs over which the usual error is taken
LEAST_ERROR = 1e-4  # of the labs' spread


class Plan(NamedTuple):
    """One tracker. Variances are in units of the lab noise's."""

    name: str
    member: int  # whose share of the prediction it counts towards
    columns: Ints  # among the terms
    trained: Floats  # their weights
    doubt: Floats  # the variance of each, at the start
    drift: Floats  # (columns, columns): the covariance that each lab adds
    keep: float = 0.9999  # the share of a correction that survives each lab
    next_echo: Floats = np.zeros(ECHOES)  # foretells the next lab
    late_echo: Floats = np.zeros(ECHOES)  # foretells the present, which is the lab delay further on


@dataclass
class Trackers(Part):
    """All of them, padded to one size so that they learn in one batch."""

    columns: Ints  # (trackers, size)
    trained: Floats
    drift: Floats
    keep: Floats
    next_echoes: Floats  # (trackers, ECHOES)
    late_echoes: Floats
    weights: Floats
    covariance: Floats
    usual_errors: Floats
    runs: Floats  # the sum of the latest misses on one side, in usual errors
    alert: Ints  # labs for which one far miss is still enough
    recent: Floats  # (ECHOES, terms + 1): the recent labs' terms, and then their values

    @classmethod
    def start(cls, plans: Sequence[Plan], terms: int) -> Self:
        size = max(len(plan.columns) for plan in plans)
        columns, trained = np.zeros((len(plans), size), np.int64), np.zeros((len(plans), size))
        drift, covariance = np.zeros((2, len(plans), size, size))
        for row, plan in enumerate(plans):
            own = slice(len(plan.columns))
            columns[row, own], trained[row, own] = plan.columns, plan.trained
            drift[row, own, own], covariance[row, own, own] = plan.drift, np.diag(plan.doubt)
        return cls(
            columns=columns,
            trained=trained,
            drift=drift,
            keep=np.array([[plan.keep] for plan in plans]),
            next_echoes=np.array([plan.next_echo for plan in plans]),
            late_echoes=np.array([plan.late_echo for plan in plans]),
            weights=trained,
            covariance=covariance,
            usual_errors=np.full(len(plans), 0.5),
            runs=np.zeros(len(plans)),
            alert=np.zeros(len(plans), np.int64),
            recent=np.zeros((ECHOES, terms + 1)),
        )

    @property
    def latest_labs(self) -> Floats:
        return self.recent[:, -1]

    def add(self, terms: Floats, value: float, latest_labs: Floats, follows_change: bool = False) -> None:
        """`latest_labs` are as they stood at its sample time. A new instrument's first lab needs no witnesses."""
        lab = np.concatenate([terms, [value]])
        lab[_LATEST_LABS] = latest_labs
        if not self.recent[0, -2]:  # the constant term: this is the first lab, and stands for all before it
            self.recent = np.tile(lab, (ECHOES, 1))
        news, values = self._own(lab - self.next_echoes @ self.recent)
        self.recent = KEPT @ self.recent + TAKEN * lab
        weights = self.trained + self.keep * (self.weights - self.trained)
        covariance = self.covariance * (self.keep**2)[:, :, None]
        covariance += self.drift
        errors, usual = values - np.vecdot(news, weights), self.usual_errors
        pull, doubt, sizes = _surprise(covariance, news, errors)
        if (stepped := self._stepped(np.copysign(sizes / usual, errors)) | follows_change).any():
            # The level is thrown open, or the slopes would be bent to explain the step.
            level = (self.columns == len(terms) - 1) * (stepped * errors / usual)[:, None]
            covariance += level[:, :, None] * level[:, None, :]
            pull, doubt, sizes = _surprise(covariance, news, errors)
        root = np.sqrt(doubt + np.maximum(sizes / (HUBER * usual), 1))
        pull /= root[:, None]
        covariance -= np.einsum("ti,tj->tij", pull, pull)
        self.weights, self.covariance = weights + pull * (errors / root)[:, None], covariance
        self.usual_errors = np.maximum(
            usual + (np.minimum(sizes, 4 * usual) - usual) / ERROR_MEMORY, LEAST_ERROR
        )

    def _stepped(self, misses: Floats) -> Mask:
        misses = np.where(np.abs(misses) > MISS, misses.clip(-FAR, FAR), 0)
        self.runs = misses + self.runs * (misses * self.runs > 0)
        stepped: Mask = np.abs(self.runs) >= np.where(self.alert > 0, FAR, STEP)
        self.alert = np.where(stepped, ALERT, self.alert - 1)
        return stepped

    def echoes(self) -> Floats:
        """What each adds to its weighted terms."""
        echoed = self.late_echoes @ self.recent
        echoed[:, _LATEST_LABS] = -self.latest_labs  # a scan's terms have zeros there
        terms, values = self._own(echoed)
        return np.asarray(values - np.vecdot(terms, self.weights))

    def _own(self, labs: Floats) -> tuple[Floats, Floats]:
        """From one row of terms and a value for each tracker: its own columns, and the value."""
        return labs[np.arange(len(labs))[:, None], self.columns], labs[:, -1]


def _surprise(covariance: Floats, news: Floats, errors: Floats) -> tuple[Floats, Floats, Floats]:
    """How a lab pulls on the weights, the doubt about its prediction, and its errors allowing for that doubt."""
    pull = (covariance @ news[:, :, None])[:, :, 0]
    doubt = np.vecdot(news, pull)
    return pull, doubt, np.abs(errors) / np.sqrt(doubt + 1)
