"""The kinds of value that the site file's sections are made of."""

from collections.abc import Collection
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    WithJsonSchema,
)

from trimtab.times import parse_duration


class Section(BaseModel):
    """A block of the site file. A docstring under a key becomes its description in the JSON Schema."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,  # a tag may well be called 4711
        use_attribute_docstrings=True,
        hide_input_in_errors=True,
        defer_build=True,
    )


def did_you_mean(name: str, known: Collection[str]) -> str:
    by_lower_case = {choice.lower(): choice for choice in known}
    if nearest := get_close_matches(name.lower(), by_lower_case, n=1):
        return f"Did you mean {by_lower_case[nearest[0]]!r}?"
    listed = ", ".join(list(known)[:20]) + (", ..." if len(known) > 20 else "")
    return f"Choose from: {listed}." if known else "There are none yet."


def read_duration(value: object) -> int:
    duration = parse_duration(str(value))
    if duration <= 0:
        raise ValueError(f"{value!r} is too short; a duration is at least 1ms")
    return duration


def _beside_site_file(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    return folder / path


def _ascending(span: tuple[float, float]) -> tuple[float, float]:
    if span[0] >= span[1]:
        raise ValueError(f"[{span[0]:g}, {span[1]:g}] is empty; write the low limit first, like [0, 6]")
    return span


def _plain_name(name: str) -> str:
    # A name becomes a level of an MQTT topic and a folder.
    if not 0 < len(name) <= 64 or name[0] in ".-" or not all(c.isalnum() or c in "_-." for c in name):
        raise ValueError(f"{name!r} cannot be a name; use up to 64 letters, digits, '_', '-' and '.'")
    return name


Duration = Annotated[
    int,
    BeforeValidator(read_duration),
    WithJsonSchema({"type": "string", "examples": ["500ms", "30s", "15min", "4h", "2d"]}),
]
SitePath = Annotated[Path, AfterValidator(_beside_site_file)]
Span = Annotated[tuple[float, float], AfterValidator(_ascending)]
Name = Annotated[str, AfterValidator(_plain_name)]
Port = Annotated[int, Field(ge=1, le=65535)]


class RateLimit(Section):
    change: float = Field(gt=0)
    """The most that the value may move ..."""
    per: Duration
    """... in this time."""
