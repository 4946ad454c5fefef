"""Where an axis puts its ticks, and what it calls them."""

import math
from datetime import UTC, datetime

from trimtab.times import DAY, HOUR, MINUTE, SECOND, from_datetime, to_datetime

Ticks = list[tuple[float, str]]

_CLOCK_STEPS = (
    *(count * SECOND for count in (1, 2, 5, 10, 15, 30)),
    *(count * MINUTE for count in (1, 2, 5, 10, 15, 30)),
    *(count * HOUR for count in (1, 2, 3, 6, 12)),
    *(count * DAY for count in (1, 2, 4, 7, 14)),
)
_MONTH_STEPS = (1, 2, 3, 6, 12, 24, 60, 120)


def _multiples(low: float, high: float, step: float) -> list[float]:
    return [count * step for count in range(math.ceil(low / step), math.floor(high / step) + 1)]


def number_ticks(low: float, high: float, most: int) -> Ticks:
    rough = high / most - low / most
    power = math.floor(math.log10(rough))
    step = next(size for factor in (1, 2, 5, 10, 20) if (size := factor * 10.0**power) >= rough)
    decimals = max(-math.floor(math.log10(step) + 1e-9), 0)
    style = f"z.{decimals}f" if decimals < 7 and max(-low, high) < 1e8 else "z.6g"
    return [(value, format(value, style)) for value in _multiples(low, high, step)]


def time_ticks(low: float, high: float, most: int) -> Ticks:
    """Round times in UTC. A tick at midnight shows its date."""
    rough = (high - low) / most
    step = next((step for step in _CLOCK_STEPS if step >= rough), None)
    if step is None:
        return _month_ticks(low, high, next((n for n in _MONTH_STEPS if n * 30 * DAY >= rough), 600))
    clock = "%H:%M" if step >= MINUTE else "%H:%M:%S"
    moments = [(time, to_datetime(int(time))) for time in _multiples(low, high, step)]
    return [(time, format(at, clock) if time % DAY else f"{at.day} {at:%b}") for time, at in moments]


def _month_ticks(low: float, high: float, step: int) -> Ticks:
    first, last = (at.year * 12 + at.month - 1 for at in (to_datetime(int(low)), to_datetime(int(high))))
    starts = [datetime(int(n // 12), int(n % 12) + 1, 1, tzinfo=UTC) for n in _multiples(first, last, step)]
    return [(time, f"{at:%b %Y}") for at in starts if (time := from_datetime(at)) >= low]
