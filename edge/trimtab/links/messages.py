"""What the links hand to the service, and the one rule for what counts as a tag's value."""

import math
import reprlib
from typing import NamedTuple, Self

from trimtab.arrays import Floats


class TagMessage(NamedTuple):
    values: dict[str, float]  # NaN for a failed tag
    faults: dict[str, str]  # why each failed tag failed
    time: int | None = None  # by the source's clock

    @classmethod
    def failing(cls, tags: list[str], fault: str) -> Self:
        return cls(dict.fromkeys(tags, math.nan), dict.fromkeys(tags, fault))


class Readings(NamedTuple):
    values: Floats  # NaN for a failed tag
    faults: dict[int, str]  # why each failed tag failed, by its position


class LabReading(NamedTuple):
    value: float
    sample_time: int


def as_number(value: object) -> float | str:
    """A finite number (on and off are 1 and 0), or else what is wrong with it."""
    if isinstance(value, int | float):
        # Comparing first keeps a huge whole number from overflowing, and NaN fails it too.
        return float(value) if abs(value) < 1e308 else "the value is not a finite number"
    if value is None:
        return "the value is null"
    if isinstance(value, str):
        return f"the value is text, {reprlib.repr(value)}"
    return f"the value is {'an array' if isinstance(value, list) else 'not a number'}"
