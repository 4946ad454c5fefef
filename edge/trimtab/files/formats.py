"""What a user can say about a file, where the file does not say it itself."""

import io
from collections.abc import Mapping
from datetime import UTC, tzinfo
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer, field_validator

from trimtab.times import parse_duration


def _duration(value: object) -> int:
    if isinstance(value, int | float) and value == 0:
        return 0
    return parse_duration(str(value))


def _listed(value: object) -> object:
    return value if isinstance(value, list | tuple) else (value,)


Duration = Annotated[
    int,
    BeforeValidator(_duration, json_schema_input_type=str),
    PlainSerializer(lambda duration: f"{duration}ms", return_type=str),
]
Texts = Annotated[tuple[str, ...], BeforeValidator(_listed, json_schema_input_type=str | list[str])]


class TableFormat(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True, defer_build=True)

    timezone: str | None = Field(
        default=None, description="Zone of times with no offset, such as Europe/Berlin."
    )
    clock_change: Literal["earlier", "later", "skip"] | None = Field(
        default=None, description="For local times in a clock change that the order of rows cannot settle."
    )
    date_order: Literal["dmy", "mdy", "ymd"] | None = Field(default=None, description="How to read 01/02/03.")
    decimal: Literal["point", "comma"] | None = Field(
        default=None, description="The decimal mark, to read 1,234."
    )
    encoding: str | None = Field(default=None, description="Text encoding other than UTF-8, such as cp1252.")
    sheet: str | None = Field(default=None, description="Name of the workbook's sheet.")

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str | None) -> str | None:
        try:
            return name if name is None else ZoneInfo(name).key
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise ValueError(f"{name!r} is not a time zone; name one like Europe/Berlin or UTC") from None

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            io.TextIOWrapper(io.BytesIO(), encoding=name or "utf-8")
        except LookupError:
            raise ValueError(f"{name!r} is not a text encoding; name one like cp1252 or utf-16") from None
        return name

    @property
    def zone(self) -> tzinfo:
        return ZoneInfo(self.timezone) if self.timezone else UTC

    def overridden(self, settings: Mapping[str, Any]) -> Self:
        return self.model_validate(self.model_dump(exclude_unset=True) | dict(settings))

    @classmethod
    def option(cls, key: str) -> str:
        return "--" + key.replace("_", "-")

    @classmethod
    def advice(cls, key: str, example: str) -> str:
        """The words that tell a user how to give a setting."""
        return f"{cls.option(key)} {example}".strip()


class LabFormat(TableFormat):
    """How to read one sensor's labs from a file. The clean form needs none of it."""

    column: str | None = Field(default=None, description="The column that holds the result.")
    sample_time: Texts = Field(
        default=(), description="The sample time's column, or its date and time columns."
    )
    sample_end: Texts = Field(
        default=(), description="The column(s) in which a composite sample's window ends."
    )
    result_time: Texts = Field(default=(), description="The column(s) that say when the result was known.")
    id_column: str | None = Field(default=None, description="The column that holds each lab's id.")
    where: dict[str, Texts] = Field(
        default={}, description="Use only rows with these values in these columns."
    )
    delay: Duration | None = Field(
        default=None, description="From sample to result, where the file does not say."
    )
    window: Duration | None = Field(
        default=None, description="Each sample was collected for this long, up to its time."
    )
    censored: Literal["limit", "half", "skip"] = Field(
        default="limit", description="Read <0.1 as 0.1 (the default), as 0.05, or not at all."
    )
    repeats: Literal["last", "mean"] | None = Field(
        default=None, description="Several values for one sample are corrections (last) or replicates (mean)."
    )
    position_tag: str | None = Field(
        default=None, description="Match labs by this tag (depth, metres), not by time."
    )
    position_column: str | None = Field(
        default=None, description="The column that holds each lab's position."
    )
    distance: float | None = Field(
        default=None,
        ge=0,
        allow_inf_nan=False,
        description="A result is known once the position is this much further.",
    )

    @classmethod
    def option(cls, key: str) -> str:
        return TableFormat.option(key if key.startswith("position") else f"lab_{key}")

    @classmethod
    def advice(cls, key: str, example: str) -> str:
        if key in TableFormat.model_fields:
            shared = TableFormat.advice(key, example)
            return f"{shared} (for the labs alone: {cls.option(key)}; in a site file: labs.format.{key})"
        return f"{cls.option(key)} {example} (in a site file: labs.format.{key})"
