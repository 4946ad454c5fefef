"""Dates and times as written, before their date order and time zone are settled.

A column has many rows but few shapes ("99/99/9999 9:99 PM"). Each shape is understood once, by a regular
expression, and its fields are then cut from all its rows together.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trimtab.arrays import Ints, Mask
from trimtab.files.numbers import Cell
from trimtab.times import DAY, HOUR, MINUTE, SECOND

UNREAD = np.iinfo(np.int64).min
NO_OFFSET = np.iinfo(np.int16).min
LONGEST = 48  # characters
ORDERS = ("dmy", "mdy", "ymd")

_MONTH_NAMES = (
    "jan ene gen|feb fev fév|mar mär mrz mrt maa|apr abr avr|may mai mei mag|jun juin giu|jul juil lug|"
    "aug ago aoû aou|sep set|oct okt ott out|nov|dec dez dic déc"
)
_MONTHS = {name: month for month, names in enumerate(_MONTH_NAMES.split("|"), 1) for name in names.split()}
_ZONE_MINUTES = {"z": 0, "utc": 0, "gmt": 0, "cet": 60, "mez": 60, "cest": 120, "mesz": 120}
_CLOCK = r"(?P<hour>99?)[:.](?P<minute>99)(?:[:.](?P<second>99)(?:[.,:](?P<fraction>9+))?)?\s*(?P<half>[ap]\.?m\.?)?"
_ZONE = (
    rf"\s*(?P<zone>{'|'.join(_ZONE_MINUTES)})?"
    r"\s*(?:(?P<sign>[+-])(?P<zone_hour>99?)(?::?(?P<zone_minute>99))?)?"
)
_WORD = r"[^\W\d_]{3,9}"
_WRITTEN = re.compile(
    rf"'?(?:[^\W\d_]{{2,10}}\.?,?\s+)??(?P<a>9999|99?|{_WORD})(?P<mark>\.?[-/. ]\s?)(?P<b>99?|{_WORD})"
    rf"(?:st|nd|rd|th)?[.,]?[-/. ]\s?(?P<c>9999|99?)\.?(?:(?:[t_-]|,?\s+(?:at\s)?){_CLOCK}{_ZONE})?"
)
_COMPACT = re.compile(
    r"(?P<a>9999)(?P<b>99)(?P<c>99)(?:[t_ ]?(?P<hour>99):?(?P<minute>99)"
    rf"(?::?(?P<second>99)(?:[.,](?P<fraction>9+))?)?{_ZONE})?"
)
_COUNT = re.compile(r"(?:9{5}|9{9,10}|9{12,13}|9{15,16}|9{18,19})(?:[.,]9+)?")
_CLOCK_ALONE = re.compile(_CLOCK.replace("[:.]", ":") + _ZONE)
_NINES = str.maketrans("012345678", "9" * 9)
SPREADSHEET_1970 = 25569  # a spreadsheet counts days from 1899-12-30
_YEARS = (1900, 2200)


@dataclass
class Stamps:
    """Wall-clock milliseconds under each date order, UNREAD where that order gives no date."""

    walls: dict[str, Ints]
    offsets: NDArray[np.int16]  # minutes east of UTC, or NO_OFFSET
    has_clock: bool = False
    # Rows worth quoting, by reason: the first that each order cannot read, and the first that two read apart.
    examples: dict[str, tuple[int, str]] = field(default_factory=dict)

    @property
    def readable(self) -> Mask:
        return np.asarray(np.any([wall != UNREAD for wall in self.walls.values()], axis=0))

    @staticmethod
    def joined(parts: Sequence["Stamps"]) -> "Stamps":
        walls = {"dmy": np.concatenate([part.walls["dmy"] for part in parts])}
        for order in ORDERS[1:]:
            same = all(part.walls[order] is part.walls["dmy"] for part in parts)
            walls[order] = walls["dmy"] if same else np.concatenate([part.walls[order] for part in parts])
        examples = {reason: row for part in reversed(parts) for reason, row in part.examples.items()}
        offsets = np.concatenate([part.offsets for part in parts])
        return Stamps(walls, offsets, any(part.has_clock for part in parts), examples)


def as_text(cell: Cell) -> str:
    return cell if isinstance(cell, str) else f"{cell:.0f}" if cell.is_integer() else repr(cell)


def kind_of_time(cell: Cell) -> str | None:
    """`moment`, `date`, `clock`, `count` (a number that could be a time) or None."""
    text = as_text(cell)
    return _kind_of_shape(text.translate(_NINES).lower()) if len(text) <= LONGEST else None


@lru_cache(maxsize=4096)
def _kind_of_shape(shape: str) -> str | None:
    if _COUNT.fullmatch(shape) or (shape.isdigit() and _COMPACT.fullmatch(shape)):
        return "count"
    if match := _match(shape):
        return "moment" if match["hour"] else "date"
    return "clock" if _CLOCK_ALONE.fullmatch(shape) else None


def _month(word: str) -> int | None:
    return _MONTHS.get(word[:4]) or _MONTHS.get(word[:3])


def _match(shape: str) -> re.Match[str] | None:
    match = _WRITTEN.fullmatch(shape) or _COMPACT.fullmatch(shape)
    if match is None:
        return None
    words = [match[part] for part in "ab" if not match[part].isdigit()]
    return match if len(words) < 2 and all(map(_month, words)) else None


def read_stamps(texts: Sequence[str], lines: Ints) -> Stamps:
    if max(map(len, texts), default=0) > LONGEST:
        texts = [text[: LONGEST - 3] + "..." if len(text) > LONGEST else text for text in texts]
    written = np.array(texts, dtype=np.str_)
    codes = written.view(np.uint32).reshape(len(written), written.itemsize // 4)
    shapes = np.where(codes - 48 < 10, np.uint32(57), codes)
    groups: list[Any] = [slice(None)] if len(written) else []
    if (shapes != shapes[:1]).any():
        _, which, sizes = np.unique(
            shapes.view(written.dtype).ravel(), return_inverse=True, return_counts=True
        )
        groups = np.split(np.argsort(which, kind="stable"), np.cumsum(sizes)[:-1])
    walls = np.full((len(ORDERS), len(written)), UNREAD)
    offsets = np.full(len(written), NO_OFFSET, np.int16)
    has_clock = False
    for rows in groups:
        shape = str(written[rows][0]).translate(_NINES).lower()
        if match := _match(shape):
            walls[:, rows], offsets[rows] = _read_fields(match, codes[rows])
            has_clock |= bool(match["hour"])
        if _COUNT.fullmatch(shape):
            unread = np.arange(len(written))[rows][walls[0, rows] == UNREAD]
            walls[:, unread], offsets[unread] = _read_counts(written[unread])
            has_clock |= bool((walls[0, unread] % DAY).any())
    if (walls == walls[0]).all():
        stamps = Stamps(dict.fromkeys(ORDERS, walls[0].copy()), offsets, has_clock)
    else:
        stamps = Stamps(dict(zip(ORDERS, walls, strict=True)), offsets, has_clock)
    read = walls != UNREAD
    reasons = {order: ~read[index] & read.any(axis=0) for index, order in enumerate(ORDERS)}
    reasons["apart"] = (read & (walls != walls.max(axis=0))).any(axis=0)
    reasons["no offset"] = read.any(axis=0) & (offsets == NO_OFFSET)
    for reason, marked in reasons.items():
        if marked.any():
            stamps.examples[reason] = (int(lines[marked.argmax()]), texts[marked.argmax()])
    return stamps


def _read_counts(written: NDArray[np.str_]) -> tuple[Ints, Ints]:
    """A spreadsheet's days, or seconds, milli-, micro- or nanoseconds since 1970: the size says which."""
    counts = np.array([float(text.replace(",", ".")) for text in written.tolist()])
    days = counts < 1e5
    scale = np.select([counts < 1e11, counts < 1e14, counts < 1e17], [SECOND, 1, 1e-3], 1e-6)
    walls = np.rint(np.where(days, (counts - SPREADSHEET_1970) * DAY, counts * scale)).astype(np.int64)
    # Days are usually saved with too few digits to give the millisecond.
    whole_seconds = (walls + SECOND // 2) // SECOND * SECOND
    if (abs(whole_seconds - walls)[days] < SECOND // 2).all() and len(set(whole_seconds)) == len(set(walls)):
        walls = np.where(days, whole_seconds, walls)
    plausible = (walls > 0) & (walls < (_YEARS[1] - 1970) * 365 * DAY)
    return np.where(plausible, walls, UNREAD), np.where(days, NO_OFFSET, 0)


def _read_fields(match: re.Match[str], codes: NDArray[np.uint32]) -> tuple[Ints, Ints]:
    parts = match.groupdict()

    def number(name: str, most_digits: int = 4) -> Ints:
        total = np.zeros(len(codes), np.int64)
        if parts.get(name) and not parts[name].isdigit():
            return total + (_month(parts[name]) or 0)
        for place in range(*match.span(name))[:most_digits]:
            total = total * 10 + codes[:, place] - 48
        return total

    hour, minute, second = number("hour"), number("minute"), number("second")
    sound = (minute < 60) & (second < 60) & ((hour < 24) | ((hour == 24) & (minute + second == 0)))
    if half := parts.get("half"):
        sound &= hour <= 12
        hour = hour % 12 + (12 if half.startswith("p") else 0)
    clock = hour * HOUR + minute * MINUTE + second * SECOND
    if parts["fraction"]:
        tenths = number("fraction") * 10 ** max(0, 4 - len(parts["fraction"]))  # of a millisecond
        clock += (tenths + 5) // 10
    offsets = np.full(len(codes), _ZONE_MINUTES.get(parts["zone"], NO_OFFSET))
    if parts["sign"]:
        offsets = (number("zone_hour") * 60 + number("zone_minute")) * (-1 if parts["sign"] == "-" else 1)
        sound &= (offsets >= -12 * 60) & (offsets <= 14 * 60)

    def wall(year_month_day: str) -> Ints:
        year, month, day = map(number, year_month_day)
        if len(parts[year_month_day[0]]) <= 2:
            year += np.where(year < 70, 2000, 1900)
        first = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
        start, end = ((first + step).astype("datetime64[D]").astype(np.int64) for step in (0, 1))
        real = (month >= 1) & (month <= 12) & (day >= 1) & (start + day <= end)
        real &= (year >= _YEARS[0]) & (year < _YEARS[1]) & (len(parts[year_month_day[0]]) > 1)
        return np.where(sound & real, (start + day - 1) * DAY + clock, UNREAD)

    if parts["a"] == "9999":
        readings = ["abc"] * 3
    elif not parts["a"].isdigit():
        readings = ["cab"] * 3
    elif not parts["b"].isdigit():
        readings = ["cba"] * 3
    else:
        readings = ["cba", "cab", "cba" if parts["c"] == "9999" else "abc"]
    walls = {reading: wall(reading) for reading in set(readings)}
    return np.array([walls[reading] for reading in readings]), offsets
