"""Shares among the forecasters: non-negative, summing to one, with the least recent error.

Errors are those of the forecasts as they stood at each lab's sample time, so nothing is ever scored on a lab
that it has learned from, and the lab delay counts in full.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from trimtab.arrays import Floats
from trimtab.engine.auto.part import Part

MEMORY = 150  # labs
STEADINESS = 4.0  # how many labs' evidence the starting shares are worth, where labs come at once
# Labs that are on their way together share their errors, so they say less than their number suggests.
STEADINESS_PER_PENDING, HALF_CAUTIOUS = 8.0, 6.0


@dataclass
class Blend(Part):
    names: NDArray[np.str_]  # the cautious forecaster is the last
    pending: int  # labs that are usually on their way
    shares: Floats
    products: Floats  # of the forecasters' errors, faded
    usual_error: float = 0.0
    count: int = 0

    @classmethod
    def start(cls, names: Sequence[str], pending: int) -> Self:
        return cls(
            np.array(names), pending, _starting_shares(len(names), pending), np.zeros((len(names),) * 2)
        )

    def renamed(self, names: Sequence[str], pending: int, forebear: str) -> Self:
        """For other forecasters. One with a new name takes over the record of `forebear`."""
        known = self.names.tolist()
        if not {forebear, *names[-1:]} <= set(known):
            return self.start(names, pending)
        places = [known.index(name if name in known else forebear) for name in names]
        shares = np.where(np.isin(names, known), self.shares[places], 0) + 1e-9
        products = self.products[np.ix_(places, places)]
        return replace(
            self, names=np.array(names), pending=pending, shares=shares / shares.sum(), products=products
        )

    def add(self, errors: Floats) -> None:
        self.count += 1
        miss = abs(float(self.shares @ errors))
        self.usual_error += (miss - self.usual_error) / min(self.count, MEMORY)
        if not self.usual_error:
            return
        # Dividing by the miss turns least squares into least absolute error, which outliers cannot rule.
        self.products = (1 - 1 / MEMORY) * self.products + errors[:, None] * errors / max(
            miss, self.usual_error
        )
        self._improve()

    def errors(self) -> Floats:
        """About the mean absolute error of each."""
        labs = MEMORY * (1 - (1 - 1 / MEMORY) ** max(self.count, 1))
        return np.asarray(np.sqrt(self.products.diagonal() * self.usual_error / labs))

    def _improve(self) -> None:
        """One step of an active-set method. The best shares move slowly, so one step a lab keeps up."""
        size = len(self.shares)
        steadiness = (STEADINESS + STEADINESS_PER_PENDING * self.pending) * self.usual_error
        curvature = self.products / steadiness + np.eye(size)
        start = _starting_shares(size, self.pending)
        slopes = curvature @ self.shares - start
        free = np.flatnonzero((self.shares > 0) | (slopes < slopes @ self.shares))
        while True:
            sides = np.array([start[free], np.ones(len(free))]).T
            unbound, evenly = np.linalg.solve(curvature[free][:, free], sides).T
            best = unbound + evenly * (1 - unbound.sum()) / evenly.sum()
            if best.min() >= 0:
                break
            free = free[best > 0]
        self.shares = np.zeros(size)
        self.shares[free] = best


def _starting_shares(size: int, pending: int) -> Floats:
    cautious = pending / (pending + HALF_CAUTIOUS)
    shares = np.full(size, (1 - cautious) / size)
    shares[-1] += cautious
    return shares
