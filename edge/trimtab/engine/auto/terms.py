"""The numbers that online correction works on, taken from the graph's outputs."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from trimtab.arrays import Floats, Ints
from trimtab.engine.auto.part import Part
from trimtab.engine.auto.trackers import ECHOES
from trimtab.models.ensemble import Ensemble, Outputs

SIGNAL_LIMIT = 5.0  # standard deviations
PAIRED = 7  # signals, the most telling first, whose products are terms
_ENDING = np.eye(ECHOES + 1)[-1:]


class Columns(NamedTuple):
    """Where each kind of term begins."""

    basis: int
    values: int
    one: int


@dataclass
class Terms(Part):
    """A *signal* is one tag after its dead time and smoothing, in standard deviations.

    A row of terms is: the signals, their products, the graph's basis, the members' values, room for the
    latest labs, and 1.
    """

    start: int  # where `basis` has the inputs that the filters read
    filters: Floats  # (inputs, signals)
    centre: float  # terms and labs are standardised by these two
    scale: float

    def signals(self, outputs: Outputs) -> Floats:
        signals = outputs.basis[:, self.start : self.start + len(self.filters)] @ self.filters
        return np.minimum(np.maximum(signals, -SIGNAL_LIMIT), SIGNAL_LIMIT)

    def of(self, outputs: Outputs) -> Floats:
        signals = self.signals(outputs)
        first, second = _pairs(signals.shape[1])
        products = signals.take(first, axis=1) * signals.take(second, axis=1)
        values = (outputs.values - self.centre) / self.scale
        return np.concatenate(
            [signals, products, outputs.basis, values, _ENDING.repeat(len(values), 0)], axis=1
        )

    @property
    def count(self) -> int:
        """Of signals."""
        return int(self.filters.shape[1])

    def columns(self, ensemble: Ensemble) -> Columns:
        basis = self.count + len(_pairs(self.count)[0])
        values = basis + max(own.stop for own in ensemble.basis_columns)
        return Columns(basis, values, values + len(ensemble.members) + ECHOES)


@cache
def _pairs(signals: int) -> tuple[Ints, Ints]:
    first, second = np.triu_indices(min(signals, PAIRED))
    return first, second
