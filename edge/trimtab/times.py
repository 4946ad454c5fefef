"""Times and durations. Inside trimtab both are whole milliseconds; times count from 1970 in UTC."""

import re
from datetime import UTC, datetime, timedelta, tzinfo

SECOND = 1000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
_UNITS = {"d": DAY, "h": HOUR, "min": MINUTE, "m": MINUTE, "s": SECOND, "ms": 1}
_DURATION_PART = re.compile(r"\s*(\d+(?:\.\d+)?)\s*(ms|min|[dhms])\s*")


def from_datetime(moment: datetime) -> int:
    return (moment - _EPOCH) // _MILLISECOND


def to_datetime(time: int) -> datetime:
    return _EPOCH + int(time) * _MILLISECOND


def parse_time(text: str, zone: tzinfo | None = UTC) -> int:
    """Read ISO 8601. A time with no offset is in `zone`; with `zone=None` it is refused."""
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        raise ValueError(f"{text!r} is not an ISO 8601 time; write it like 2026-03-01T14:00:00Z") from None
    if moment.tzinfo is None:
        if zone is None:
            raise ValueError(f"{text!r} names no time zone; end it with Z or an offset such as +01:00")
        moment = moment.replace(tzinfo=zone)
        if moment.utcoffset() != moment.replace(fold=1).utcoffset():
            raise ValueError(f"{text!r} falls in a clock change in {zone}; add its offset, such as +01:00")
    return from_datetime(moment)


def format_time(time: int) -> str:
    timespec = "milliseconds" if time % SECOND else "seconds"
    return to_datetime(time).isoformat(timespec=timespec).replace("+00:00", "Z")


def parse_duration(text: str) -> int:
    if not text.strip() or _DURATION_PART.sub("", text):
        raise ValueError(f"{text!r} is not a duration; write it like 500ms, 30s, 15min, 4h, 2d or 1h30min")
    return round(sum(float(number) * _UNITS[unit] for number, unit in _DURATION_PART.findall(text)))


def format_duration(duration: int) -> str:
    """The two largest units, such as `1h30min`; `parse_duration` reads it."""
    parts: list[str] = []
    rest = int(duration)
    for unit in ("d", "h", "min", "s", "ms"):
        count, rest = divmod(rest, _UNITS[unit])
        if count or parts:
            parts.append(f"{count}{unit}" if count else "")
    return "".join(parts[:2]) or "0s"
