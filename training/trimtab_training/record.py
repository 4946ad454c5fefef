"""A plant's history in memory, whatever files it came from."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from trimtab.arrays import Floats, Ints, Mask


@dataclass(frozen=True)
class TagTable:
    """Rows in strictly rising time. A cell is NaN where it was bad or blank."""

    names: tuple[str, ...]
    times: Ints  # (rows,)
    values: Floats  # (rows, tags)
    blank: Mask | None = None  # (rows, tags): nothing was logged, as against a bad value. None: no blanks


@dataclass(frozen=True)
class LabTable:
    """Labs in order of result time, then sample time. Values are finite and ids are unique."""

    ids: NDArray[np.str_]
    sample_times: Ints
    result_times: Ints
    values: Floats

    @classmethod
    def empty(cls) -> "LabTable":
        return cls(np.empty(0, np.str_), np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))

    def __len__(self) -> int:
        return len(self.values)

    def take(self, which: Mask | Ints | slice) -> "LabTable":
        return LabTable(
            self.ids[which], self.sample_times[which], self.result_times[which], self.values[which]
        )


@dataclass(frozen=True)
class Record:
    tags: TagTable
    labs: LabTable
    target: str = "value"  # what the labs measure
