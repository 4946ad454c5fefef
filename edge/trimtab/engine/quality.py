"""A prediction's quality, and the reasons for it."""

from enum import IntEnum

GOOD, UNCERTAIN, BAD = 192, 64, 0  # as in OPC; these are written to the PLC
QUALITY_NAMES = {GOOD: "good", UNCERTAIN: "uncertain", BAD: "bad"}


class Condition(IntEnum):
    """Bits of a scan's state. Any of them makes it uncertain; those from STOPPED up make it bad."""

    WARMING_UP = 1
    GAP = 2
    SETTLING = 4
    LABS_OVERDUE = 8
    STOPPED = 16
    CANNOT_PREDICT = 32


class TagFault(IntEnum):
    """All but the first two mean that the value is not used."""

    NONE = 0
    OUTSIDE_RANGE = 1
    FROZEN = 2
    IMPOSSIBLE = 3
    FAILED = 4


_WORDS = {
    "warming_up": "Warming up: the tags have not yet been watched for as long as the longest dead time",
    "gap": "A gap in the recent tags was bridged",
    "settling": "The plant is settling after a stop",
    "labs_overdue": "Labs are overdue: the bias is held and the band is wider",
    "stopped": "The plant is stopped",
    "cannot_predict": "Too much is missing to predict",
    "outside_range": "{} is well outside its training range",
    "frozen": "{} is frozen: it always moved in training, and now stands exactly still",
    "impossible": "{} has an impossible value",
    "failed": "{} has no usable value",
    "replaced": "{} has a new instrument, and no lab has been seen with it yet",
    "clamped": "The value is held at a write limit",
    "rate_limited": "The value is held back by the rate limit",
    "internal_error": "The model failed in this scan; the service's log has the details",
}


def in_words(reason: str) -> str:
    """A reason is a code, or `code:tag`."""
    code, _, tag = reason.partition(":")
    return _WORDS[code].format(tag) if code in _WORDS else reason.replace("_", " ").capitalize()
