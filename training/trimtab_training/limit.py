"""A limit that matters to the plant, such as a specification. Light to import, for the commands' options."""

from dataclasses import dataclass

from trimtab.page.markup import counted
from trimtab.times import format_duration, parse_duration


@dataclass(frozen=True)
class Tolerance:
    """How early or late a crossing may be called, as a number of labs or as a duration."""

    labs: int = 0
    duration: int = 0

    def __str__(self) -> str:
        return format_duration(self.duration) if self.duration else counted(self.labs, "lab")


@dataclass(frozen=True)
class Limit:
    threshold: float
    tolerance: Tolerance | None = None


def parse_tolerance(text: str) -> Tolerance:
    try:
        return Tolerance(labs=int(text)) if text.isdecimal() else Tolerance(duration=parse_duration(text))
    except ValueError:
        raise ValueError(
            f"{text!r} is neither a number of labs, such as 1, nor a duration, such as 2h"
        ) from None
