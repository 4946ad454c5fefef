"""Predicts from the kept labs that lie nearest to the present, in signals and in time.

It is a Gaussian process over a bounded set of labs. The inverse of their covariance is updated as labs come
and go, and when the set is full, the lab that the others can best do without makes room.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from trimtab.arrays import Floats, State
from trimtab.engine.auto.part import ERROR_MEMORY, HUBER, Part

KEPT = 128
SLOW, QUICK = 200.0, 5.0  # labs over which the drifting share of the response, and a passing upset, fade
AGEING = 100.0  # labs over which a kept lab's worth falls by a factor of e
SAFE = 16  # the latest labs, which never make room
REFRESH = 2 * KEPT  # labs between exact inversions, which clear away rounding errors


def closeness(distances: Floats) -> Floats:
    """Matérn's 3/2 function, of distances that are already scaled."""
    return (1 + distances) * np.exp(-distances)


def distances(squares: Floats, places: Floats, other_squares: Floats, others: Floats) -> Floats:
    return np.sqrt(np.abs(squares[:, None] + other_squares - 2 * (places @ others.T)))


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
    values: Floats
    noises: Floats
    stamps: Floats  # each one's number in order of arrival; 0 for an empty place
    inverse: Floats
    count: int = 0
    usual_error: float = 1.0  # in predicted standard deviations

    @classmethod
    def start(cls, stretch: Floats, variances: Floats, pending: int) -> Self:
        lasting, drifting, straight, noise, passing = variances.tolist()
        places, empty, inverse = np.zeros((KEPT, len(stretch))), np.zeros(KEPT), np.zeros((KEPT, KEPT))
        return cls(
            stretch,
            lasting,
            drifting,
            straight,
            noise,
            passing,
            pending,
            places,
            empty,
            empty,
            empty,
            inverse,
        )

    def add(self, signals: Floats, value: float) -> None:
        self.count += 1
        slot, inverse = self._least_missed(), self.inverse
        leaving = inverse[slot] / np.sqrt(inverse[slot, slot] or 1)
        self.places, self.values = (
            _with(self.places, slot, signals * self.stretch),
            _with(self.values, slot, value),
        )
        self.stamps = _with(self.stamps, slot, self.count)
        shared = self._covariance(slice(slot, slot + 1))[0]
        own, shared[slot] = shared[slot], 0
        pull = inverse @ shared - leaving * (leaving @ shared)
        pull[slot] = -1
        doubt = max(own - pull @ shared, 0) + self.noise
        size = abs(pull @ self.values) / np.sqrt(doubt)
        extra = doubt * max(size / (HUBER * self.usual_error) - 1, 0)
        self.noises = _with(self.noises, slot, self.noise + extra)
        self.usual_error += (min(max(size, 0.01), 4 * self.usual_error) - self.usual_error) / ERROR_MEMORY
        if self.count % REFRESH:
            change = np.array([pull / (doubt + extra), -leaving]).T @ np.array([pull, leaving])
            change += inverse
            self.inverse = change
        else:
            self.inverse = np.linalg.inv(self._covariance(slice(None)) + np.diag(self.noises))

    def readout(self) -> State:
        pulls, ages = self.inverse @ self.values, self.count + 1 + self.pending - self.stamps
        response = pulls * (self.lasting + self.drifting * np.exp(ages / -SLOW))
        return {
            "places": self.places,
            "squares": np.vecdot(self.places, self.places),
            "pulls": response,
            "slopes": self.straight * (response @ self.places) * self.stretch,
            "upset": self.passing * (pulls @ np.exp(ages / -QUICK)),
        }

    def predict(self, readout: State, signals: Floats) -> Floats:
        here = signals * self.stretch
        near = closeness(distances(np.vecdot(here, here), here, readout["squares"], readout["places"]))
        return np.asarray(near @ readout["pulls"] + signals @ readout["slopes"] + readout["upset"])

    def _least_missed(self) -> int:
        if self.count <= KEPT:
            return self.count - 1
        ages = self.count - self.stamps
        worth = np.exp(ages / -AGEING) * (1 - self.noises * self.inverse.diagonal())
        return int(np.where(ages > SAFE, worth, np.inf).argmin())

    def _covariance(self, slots: slice) -> Floats:
        """Of these labs with all the kept ones, without the noise."""
        squares, places = np.vecdot(self.places, self.places), self.places[slots]
        response = closeness(distances(squares[slots], places, squares, self.places))
        response += self.straight * (places @ self.places.T)
        apart = np.abs(self.stamps[slots, None] - self.stamps)
        response *= self.lasting + self.drifting * np.exp(apart / -SLOW)
        return np.asarray((response + self.passing * np.exp(apart / -QUICK)) * (self.stamps > 0))


def _with(array: Floats, slot: int, new: Floats | float) -> Floats:
    array = array.copy()
    array[slot] = new
    return array
