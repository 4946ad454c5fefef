"""What a bundle says about its tags, and about the times at which it looks at them."""

import operator
import re
from typing import Literal

from pydantic import Field

from trimtab.arrays import Floats, Mask
from trimtab.models.network import Stored

Span = tuple[float, float]
_COMPARISONS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}


class Grid(Stored):
    """Time is cut into cells, and history keeps the first scan of each: the scan period does not matter."""

    origin: int  # a time at which a cell begins
    cell: int = Field(gt=0)  # ms
    step: int = Field(gt=0)  # ms: the usual time between the rows that it was trained on
    lags: tuple[int, ...]  # ms, rising from 0, each a whole number of cells: the rows of a window
    longest_gap: int  # ms: a row stands for the plant this long, and after that the plant is unknown


class Tag(Stored):
    name: str
    range: Span  # seen in training, with a margin; outside it, predictions are uncertain
    limits: Span  # outside these a value is impossible, and the tag counts as failed
    frozen_after: int | None  # ms exactly unchanged before it counts as failed; None if it may stand still


class Running(Stored):
    """The plant runs while this holds, and has settled once it has held for `settle` ms."""

    tag: str
    comparison: Literal[">", ">=", "<", "<="]
    threshold: float
    settle: int = 0

    @classmethod
    def parse(cls, text: str) -> "Running":
        match = re.fullmatch(r"\s*(.+?)\s*([<>]=?)\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*", text)
        if not match:
            raise ValueError(
                f"{text!r} is not a condition; write a tag, one of > >= < <= and a number: 'feed>80'"
            )
        return cls.model_validate({"tag": match[1], "comparison": match[2], "threshold": match[3]})

    def holds(self, values: Floats) -> Mask:
        holds: Mask = _COMPARISONS[self.comparison](values, self.threshold)
        return holds


class Feature(Stored):
    """One tag's mean over the grid's lags from `nearest` to `farthest` ms ago, both included."""

    tag: str
    nearest: int = 0
    farthest: int = 0


class Effect(Stored):
    """What a tag does to the prediction."""

    size: float = (
        0.0  # in the target's units: how far predictions move, as RMS, if the tag is held at its mean
    )
    importance: float = 0.0  # its share of all tags' squared sizes
    gain: float = 0.0  # target units for one unit of a lasting change in the tag; the sign is its direction
    dead_time: int = 0  # ms until a change begins to show
    smoothing: int = 0  # ms over which it then builds up
