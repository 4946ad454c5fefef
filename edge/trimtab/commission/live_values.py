"""Live values against training ranges, with a guess at the cause where they differ. No I/O."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from trimtab.commission.findings import Finding, Level

Span = tuple[float, float]

# What the reading may be in, and the scale and offset that would turn it into the model's unit.
CONVERSIONS = [
    ("°F where the model has °C", 5 / 9, -160 / 9),
    ("°C where the model has °F", 1.8, 32),
    ("kelvin where the model has °C", 1, -273.15),
    ("°C where the model has kelvin", 1, 273.15),
    *((f"{10**power} times too large", 10.0**-power, 0) for power in (1, 2, 3)),
    *((f"{10**power} times too small", 10.0**power, 0) for power in (1, 2, 3)),
    ("psi where the model has bar", 0.0689476, 0),
    ("bar where the model has psi", 14.5038, 0),
]


class LiveInput(NamedTuple):
    name: str
    value: float  # after the site file's scale and offset
    range: Span
    limits: Span | None = None
    scale: float = 1
    offset: float = 0

    def fits(self, value: float) -> bool:
        return self.range[0] <= value <= self.range[1]

    @property
    def is_far_out(self) -> bool:
        """Impossible, or further outside than the range is wide: drift seldom does that, a mistake does."""
        (low, high), (lowest, highest) = self.range, self.limits or (-math.inf, math.inf)
        return not max(2 * low - high, lowest) <= self.value <= min(2 * high - low, highest)


def compare(owner: str, inputs: list[LiveInput], is_stopped: bool = False) -> Iterator[Finding]:
    strays = [tag for tag in inputs if not tag.fits(tag.value)]
    for tag in inputs:
        subject, span = (
            f"{owner}: {tag.name}",
            f"the training range, {tag.range[0]:.5g} to {tag.range[1]:.5g}",
        )
        if tag.fits(tag.value):
            yield Finding("ok", subject, f"{tag.value:.5g} is within {span}")
        elif is_stopped:
            yield Finding("warning", subject, f"{tag.value:.5g} is outside {span}, but the plant is stopped")
        else:
            level: Level = "fault" if tag.is_far_out else "warning"
            hints = "".join(f" {hint}" for hint in _hints(tag, strays))
            yield Finding(level, subject, f"{tag.value:.5g} is outside {span}.{hints}")


def _hints(tag: LiveInput, strays: list[LiveInput]) -> list[str]:
    if swapped := [other.name for other in strays if other.fits(tag.value) and tag.fits(other.value)]:
        return [f"Is it swapped with {' or '.join(swapped[:3])}? Each fits the other's range."]
    hints = []
    reading = (tag.value - tag.offset) / tag.scale
    if tag.fits(reading):
        return [f"The raw reading, {reading:.5g}, fits: are `scale` and `offset` needed?"]
    for cause, scale, offset in CONVERSIONS:
        if tag.fits(reading * scale + offset):
            setting = f"scale: {scale:.6g}" + (f", offset: {offset:.6g}" if offset else "")
            hints.append(f"Is it {cause}? Then give the tag `{setting}`.")
    return hints[:2]
