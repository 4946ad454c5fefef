"""Predicts from the latest labs, weighted by how near they lie to the present, in signals and in time.

It is a Gaussian process. The inverse of the labs' covariance is updated as one comes and the oldest goes.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from trimtab.arrays import Floats, State
from trimtab.engine.auto.part import Part

KEPT = 128  # labs
SLOW, QUICK = 200.0, 5.0  # labs over which the drifting share of the response, and a passing upset, fade
REFRESH = 2 * KEPT  # labs between exact inversions, which clear away rounding errors

# The labs lie in a ring; row s says how each has faded when the newest is in slot s.
_AGES = np.subtract.outer(np.arange(KEPT), np.arange(KEPT)) % KEPT
_SLOWLY, _QUICKLY = np.exp(_AGES / -SLOW), np.exp(_AGES / -QUICK)


def closeness(distances: Floats) -> Floats:
    """Matérn's 3/2 function, of distances that are already scaled."""
    return (1 + distances) * np.exp(-distances)


def distances(places: Floats, others: Floats, others_squared: Floats) -> Floats:
    squares: Floats = np.vecdot(places, places)[:, None] + others_squared - (2 * places) @ others.T
    return np.sqrt(np.abs(squares))


@dataclass
class Neighbours(Part):
    stretch: Floats  # for each signal: the distance that one standard deviation makes
    lasting: float  # variances: of the response that stays,
    drifting: float  # of the response that drifts,
    straight: float  # of a straight-line response, as a share of those two,
    noise: float  # of a lab,
    passing: float  # and of upsets that no tag shows
    pending: int  # labs that are usually on their way
    places: Floats  # (KEPT, signals), stretched
    squares: Floats
    values: Floats
    inverse: Floats  # zero for an empty slot
    count: int = 0

    @classmethod
    def start(cls, stretch: Floats, variances: Floats, pending: int) -> Self:
        lasting, drifting, straight, noise, passing = variances.tolist()
        places, empty, inverse = np.zeros((KEPT, len(stretch))), np.zeros(KEPT), np.zeros((KEPT, KEPT))
        return cls(
            stretch, lasting, drifting, straight, noise, passing, pending, places, empty, empty, inverse
        )

    def add(self, signals: Floats, value: float) -> None:
        slot, inverse = self.count % KEPT, self.inverse
        self.count += 1
        self.places, self.values = self.places.copy(), self.values.copy()
        self.places[slot], self.values[slot] = signals * self.stretch, value
        self.squares = np.vecdot(self.places, self.places)
        if self.count % REFRESH == 0:
            self._invert()
            return
        shared = self._covariance(self.places[slot : slot + 1], _SLOWLY[slot], _QUICKLY[slot])[0]
        own, shared[slot] = shared[slot], 0
        leaving = inverse[slot] / np.sqrt(inverse[slot, slot] or 1)
        pull = inverse @ shared - leaving * (leaving @ shared)
        doubt = max(own - pull @ shared, 0) + self.noise
        pull[slot] = -1
        self.inverse = np.array([pull / doubt, -leaving]).T @ np.array([pull, leaving])
        self.inverse += inverse

    def take_in(self, signals: Floats, values: Floats) -> None:
        """The same as adding these labs one by one to none, and quicker."""
        if len(values) < KEPT:
            for own, value in zip(signals, values.tolist(), strict=True):
                self.add(own, value)
            return
        self.places, self.values, self.count = signals[-KEPT:] * self.stretch, values[-KEPT:], KEPT
        self.squares = np.vecdot(self.places, self.places)
        self._invert()

    def readout(self) -> State:
        pulls, newest, ahead = self.inverse @ self.values, (self.count - 1) % KEPT, 1 + self.pending
        response = pulls * (self.lasting + self.drifting * np.exp(ahead / -SLOW) * _SLOWLY[newest])
        return {
            "places": self.places,
            "squares": self.squares,
            "pulls": response,
            "slopes": self.straight * (response @ self.places),
            "upset": np.array(self.passing * np.exp(ahead / -QUICK) * (pulls @ _QUICKLY[newest])),
        }

    def predict(self, readout: State, signals: Floats) -> Floats:
        here = signals * self.stretch
        near = closeness(distances(here, readout["places"], readout["squares"]))
        return np.asarray(near @ readout["pulls"] + here @ readout["slopes"] + readout["upset"])

    def _invert(self) -> None:
        """For a full ring whose newest lab is in the last slot."""
        slowly, quickly = (np.tril(own) + np.tril(own, -1).T for own in (_SLOWLY, _QUICKLY))
        covariance = self._covariance(self.places, slowly, quickly) + self.noise * np.eye(KEPT)
        self.inverse = np.asarray(np.linalg.inv(covariance), dtype=np.float64)

    def _covariance(self, places: Floats, slowly: Floats, quickly: Floats) -> Floats:
        """Of labs at these places with all the kept ones, without the noise."""
        response = (
            closeness(distances(places, self.places, self.squares)) + (self.straight * places) @ self.places.T
        )
        return response * (self.lasting + self.drifting * slowly) + self.passing * quickly
