"""A lab as some source reports it, and the answer that the source gets."""

import math
import reprlib
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from trimtab.times import SECOND, format_time, parse_time

MAX_ID_LENGTH = 200
# A lab stamped "now" by a clock that is slightly ahead is not from the future.
CLOCK_TOLERANCE = 5 * SECOND
MQTT, COMMAND = "mqtt", "command"


class LabReport(NamedTuple):
    id: str
    sample_time: int | None  # None: it is matched by its position
    value: float
    source: str
    position: float | None = None

    @property
    def is_rereading(self) -> bool:
        """Files and nodes go on showing a value after it has been corrected or withdrawn."""
        return self.source not in (MQTT, COMMAND)

    def fault(self, now: int) -> str | None:
        if not 0 < len(self.id) <= MAX_ID_LENGTH or not self.id.isprintable():
            return f"its id must have 1 to {MAX_ID_LENGTH} printable characters"
        if not math.isfinite(self.value):
            return f"its value, {self.value}, is not a finite number"
        if self.sample_time is not None and self.sample_time < 0:
            return "its sample time is before 1970"
        if self.sample_time is not None and self.sample_time > now + CLOCK_TOLERANCE:
            return (
                f"its sample time is in the future; it is now {format_time(now)}. Check the zone and clocks"
            )
        return None


class Ack(NamedTuple):
    id: str | None
    status: str  # accepted, duplicate, corrected, quarantined or rejected
    reason: str | None = None


def _zoned_time(text: object) -> int:
    if not isinstance(text, str) or len(text) > 64:
        raise ValueError(f"{reprlib.repr(text)} is not an ISO 8601 time; write it like 2026-03-01T14:00:00Z")
    return parse_time(text, zone=None)


class _Payload(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)

    id: str | None = None
    sample_time: Annotated[int, BeforeValidator(_zoned_time)] | None = None
    position: float | None = Field(None, strict=True)
    value: float = Field(strict=True)


class _Named(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    id: str = Field(max_length=MAX_ID_LENGTH)


_FORM = 'send {"id": "L1", "sample_time": "2026-03-01T14:00:00Z", "value": 1.5}'


def parse_lab(payload: bytes) -> LabReport | Ack:
    try:
        lab = _Payload.model_validate_json(payload)
    except ValidationError as error:
        return Ack(_id_in(payload), "rejected", _explain(error.errors()[0]))
    if lab.sample_time is not None:
        return LabReport(lab.id or format_time(lab.sample_time), lab.sample_time, lab.value, MQTT)
    if lab.position is not None and lab.id:
        return LabReport(lab.id, None, lab.value, MQTT, lab.position)
    return Ack(_id_in(payload), "rejected", f"sample_time is missing; {_FORM}")


def _id_in(payload: bytes) -> str | None:
    try:
        return _Named.model_validate_json(payload).id
    except ValidationError:
        return None


def _explain(error: Any) -> str:
    if not error["loc"]:
        return f"the message is not a JSON object; {_FORM}"
    key = error["loc"][0]
    if error["type"] == "missing":
        return f"{key} is missing; {_FORM}"
    if error["type"] == "value_error":
        return f"{key}: {error['ctx']['error']}"
    wanted = "text" if key == "id" else "a finite number, without quotes"
    return f"{key} is {reprlib.repr(error['input'])}; it must be {wanted}"
