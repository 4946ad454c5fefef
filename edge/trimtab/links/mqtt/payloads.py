"""Tag payloads in, and JSON out."""

from typing import NamedTuple

from pydantic_core import from_json, to_json

from trimtab.links.messages import as_number
from trimtab.times import SECOND, parse_time

_FIRST_TIME_IN_MILLISECONDS = 10**11  # 1973 in milliseconds, the year 5138 in seconds


class Payload(NamedTuple):
    content: object
    time: int | None

    def number(self, field: str | None) -> float | str:
        """The bare number, the object's `value`, or one field (`a.b` looks inside `a`); or else the fault."""
        content = self.content
        if field is not None:
            for key in [field] if isinstance(content, dict) and field in content else field.split("."):
                if not isinstance(content, dict) or key not in content:
                    return f"the message has no field {field!r}"
                content = content[key]
        if isinstance(content, dict):
            if "value" not in content:
                return "the message has no 'value'; name the tag's `field` in the site file"
            if _is_marked_unsound(content):
                return "the message's quality is not good"
            content = content["value"]
        return as_number(content)


def _is_marked_unsound(content: dict[str, object]) -> bool:
    quality = content.get("quality")
    return isinstance(quality, str) and quality.lower().startswith(("bad", "uncertain"))


def parse_payload(payload: bytes) -> Payload:
    """Raises ValueError, which says what is wrong."""
    try:
        content = from_json(payload)
    except ValueError:
        try:
            content = float(payload)  # PLCs write numbers that JSON does not allow, such as +1.50 and 007
        except ValueError:
            raise ValueError("the message is neither a number nor JSON") from None
    stamp = content.get("time") if isinstance(content, dict) else None
    return Payload(content, None if stamp is None else _time(stamp))


def _time(stamp: object) -> int:
    if isinstance(stamp, str) and len(stamp) < 64:
        return parse_time(stamp)
    if isinstance(stamp, int | float) and 0 <= stamp < _FIRST_TIME_IN_MILLISECONDS * SECOND:
        return round(stamp if stamp >= _FIRST_TIME_IN_MILLISECONDS else stamp * SECOND)
    raise ValueError("the message's time must be ISO 8601, or seconds or milliseconds since 1970")


def encode(payload: object) -> bytes:
    return to_json(payload, inf_nan_mode="null")
