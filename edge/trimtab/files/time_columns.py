"""Which columns hold times, and reading them block by block."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trimtab.arrays import Ints, Mask
from trimtab.errors import UserError
from trimtab.files.layout import Table, bare_name, is_time_name, plain
from trimtab.files.notes import Notes, listed, quoted
from trimtab.files.numbers import Cell
from trimtab.files.stamps import NO_OFFSET, Stamps, as_text, kind_of_time, read_stamps
from trimtab.times import DAY

TimeField = tuple[int, ...]  # one column, or a date's and a clock time's

_MIDNIGHT = re.compile(r"[T ]0?0:00(?::00(?:\.0+)?)?$")
_ABOUT_TIME = re.compile(r"time|date|zeit|datum|epoch|unix")
_CLOCK_NAMES = ("time", "sampletime", "hour", "uhrzeit", "zeit", "hora", "heure")


def _kind(table: Table, column: int) -> str | None:
    cells = table.sample(column)
    kinds = Counter(map(kind_of_time, cells))
    if kinds["moment"] and all(
        _MIDNIGHT.search(as_text(cell)) for cell in cells if kind_of_time(cell) == "moment"
    ):
        kinds["date"] += kinds.pop("moment")
    if kinds["moment"]:
        kinds["moment"] += kinds.pop("date", 0)
    kind, count = max(
        ((kind, count) for kind, count in kinds.items() if kind), key=lambda pair: pair[1], default=(None, 0)
    )
    return kind if 2 * count >= len(cells) else None


def _kinds(table: Table) -> list[str | None]:
    """Any tag's values may look like counted days or seconds: only its name can make such a column a time."""
    kinds = [_kind(table, column) for column in range(len(table.columns))]
    written = "moment" in kinds or "date" in kinds

    def counts_time(name: str) -> bool:
        if written:
            return is_time_name(name) and len(bare_name(name)) > 3
        return is_time_name(name) or bool(_ABOUT_TIME.search(plain(name)))

    pairs = zip(kinds, table.columns, strict=True)
    return [None if kind == "count" and not counts_time(name) else kind for kind, name in pairs]


def find_time_fields(table: Table) -> list[TimeField]:
    kinds = _kinds(table)
    moments, dates, counts, clocks = (
        [column for column, kind in enumerate(kinds) if kind == wanted]
        for wanted in ("moment", "date", "count", "clock")
    )
    if clocks and not dates:
        dates, counts = counts, []
    if clocks and not dates and not moments:
        raise _no_date(table, clocks[0])
    fields: list[TimeField] = [(column,) for column in moments + counts]
    if len(dates) == len(clocks):
        fields += zip(dates, clocks, strict=True)
    elif len(dates) == 1 and clocks:  # a day's sheet: one date, and a clock time each for sample and result
        fields += [(dates[0], clock) for clock in clocks]
    else:
        fields += [(date, date + 1) if date + 1 in clocks else (date,) for date in dates]
    if dates and not clocks and not moments:
        column = table.named(_CLOCK_NAMES)
        if column is not None and kinds[column] is None and table.sample(column):
            row = next(row for row in table.head if row.cells[column] != "")
            raise UserError(
                f"{table.place(row.line)}: {quoted(as_text(row.cells[column]))} under "
                f"{quoted(table.columns[column])} is not a time of day. Write it like 14:00."
            )
    return sorted(fields)


def _no_date(table: Table, column: int) -> UserError:
    row = next(row for row in table.head if row.cells[column] != "")
    return UserError(
        f"{table.place(row.line)}: {quoted(row.cells[column])} is a time of day with no date, and no column "
        "holds the date, so rows after midnight cannot be placed. Add a date column, or write full times "
        "such as 2026-03-01 07:00."
    )


def named_time_field(table: Table, names: Sequence[str], advice: str) -> TimeField:
    """A date column that is named alone brings its clock column with it."""
    columns = tuple(
        sorted((table.column(name, advice) for name in names), key=lambda at: _kind(table, at) == "clock")
    )
    if len(columns) > 2:
        raise UserError(f"A time is one column, or a date and a clock time, not {listed(names)}: {advice}.")
    if len(columns) == 2:
        return columns
    return next((found for found in find_time_fields(table) if columns[0] in found), columns)


def no_time_error(table: Table, advice: str) -> UserError:
    for column, name in enumerate(table.columns):
        if (is_time_name(name) or _ABOUT_TIME.search(plain(name))) and table.sample(column):
            row = next(row for row in table.head if row.cells[column] != "")
            return _unreadable(table, row.line, as_text(row.cells[column]))
    return UserError(
        f"{table.name} has no column of dates and times among {listed(table.columns)}. "
        f"Add one, or name it: {advice}."
    )


def _unreadable(table: Table, line: int, text: str) -> UserError:
    return UserError(
        f"{table.place(line)}: {quoted(text)} is not a date and time. Write it like 2026-03-01 14:00:00, "
        "01.03.2026 14:00 or 3/1/2026 2:00 PM, or as seconds since 1970."
    )


@dataclass
class TimeReader:
    """Gathers a time field's rows: their date order and zone can be settled only once all are in."""

    table: Table
    columns: TimeField
    _stamps: list[Stamps] = field(default_factory=list)
    _lines: list[NDArray[Any]] = field(default_factory=list)

    def add(self, cells: Sequence[Sequence[Cell]], lines: Ints) -> tuple[Mask, list[str]]:
        """Keeps the rows that hold a time. Returns which they are, and every row's text."""
        texts = [cell if isinstance(cell, str) else as_text(cell) for cell in cells[0]]
        if len(cells) == 2:
            texts = list(map(_joined, texts, map(as_text, cells[1])))
        stamps = read_stamps(texts, lines)
        kept = stamps.readable
        if not kept.all():
            stamps = read_stamps([texts[row] for row in np.flatnonzero(kept)], lines[kept])
        if self._headed_utc():
            stamps.offsets[stamps.offsets == NO_OFFSET] = 0
        self._stamps.append(stamps)
        self._lines.append(lines[kept].astype(np.uint32))
        return kept, texts

    def _headed_utc(self) -> bool:
        heading = f"{self.table.columns[self.columns[-1]]} {self.table.units[self.columns[-1]]}"
        return bool(re.search(r"(?<![a-z])utc(?![a-z]|\s*[+-])", heading.lower()))

    def finish(self) -> tuple[Stamps, Ints]:
        if not self._stamps:
            self.add([[]], np.empty(0, np.int64))
        stamps, lines = Stamps.joined(self._stamps), np.concatenate(self._lines)
        self._stamps, self._lines = [], []
        if len(self.columns) == 2:
            _refuse_production_days(self.table, np.maximum(stamps.walls["dmy"], stamps.walls["mdy"]), lines)
        return stamps, lines


def _refuse_production_days(table: Table, walls: Ints, lines: Ints) -> None:
    """A day's sheet may run from 07:00 to 06:00 under one date. Its last rows would be read a day early."""
    starts = np.flatnonzero(np.diff(walls // DAY)) + 1
    if len(starts) + 1 != len(np.unique(walls // DAY)):
        return  # the rows are in no order, so their order says nothing
    days = [rows for rows in np.split(np.arange(len(walls)), starts) if len(rows) > 2]
    midnights = []
    for rows in days:
        steps = np.diff(walls[rows])
        if (steps < 0).sum() == 1 and (steps > 0).any() and walls[rows[-1]] < walls[rows[0]]:
            midnights.append(rows[steps.argmin() + 1])
    if len(midnights) > len(days) / 2:
        raise UserError(
            f"{table.place(lines[midnights[0]])}: the time of day passes midnight, but the date stays the same. "
            "If the date is the production day, give the rows after midnight their calendar date. "
            "If the dates are right, sort the rows by time."
        )


def _joined(day: str, clock: str) -> str:
    if bool(day) != bool(clock):
        return f"{day or clock} (no {'time of day' if day else 'date'})"
    return f"{_MIDNIGHT.sub('', day)} {clock}".strip()


def refuse_faulty_time(table: Table, line: int, text: str) -> None:
    """For a row with values and no readable time. A word is a footer, such as `Mean`; digits were meant as a time."""
    if any(map(str.isdigit, text)):
        raise _unreadable(table, line, text)


def note_timeless(table: Table, line: int, text: str, notes: Notes) -> None:
    notes.count("Rows with no time, left out", f"{table.place(line)}: {quoted(text)}")
