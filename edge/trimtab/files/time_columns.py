"""Which columns hold times, and reading them block by block."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from trimtab.arrays import Ints, Mask
from trimtab.errors import UserError
from trimtab.files.layout import Table, is_time_name, plain
from trimtab.files.notes import Notes, listed, quoted
from trimtab.files.numbers import Cell
from trimtab.files.stamps import NO_OFFSET, Stamps, as_text, kind_of_time, read_stamps

TimeField = tuple[int, ...]  # one column, or a date's and a clock time's

_MIDNIGHT = re.compile(r"[T ]0?0:00(?::00(?:\.0+)?)?$")
_ABOUT_TIME = re.compile(r"time|date|zeit|datum")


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
    if kind == "count" and not is_time_name(table.columns[column]):
        return None
    return kind if 2 * count >= len(cells) else None


def find_time_fields(table: Table) -> list[TimeField]:
    kinds = [_kind(table, column) for column in range(len(table.columns))]
    clocks = [column for column, kind in enumerate(kinds) if kind == "clock"]
    fields: list[TimeField] = []
    for column, kind in enumerate(kinds):
        if kind in ("date", "count") and clocks:
            clock = min(clocks, key=lambda clock: (abs(clock - column), clock < column))
            if abs(clock - column) == 1 or kinds.count("date") == 1:
                fields.append((column, clock))
                clocks.remove(clock)
                continue
        if kind in ("moment", "date", "count"):
            fields.append((column,))
    if clocks and not fields:
        raise _no_date(table, clocks[0])
    # A day's sheet: one date, with a clock time each for the sample and the result.
    dated = [found for found in fields if len(found) == 2]
    return fields + [(dated[0][0], clock) for clock in clocks if len(dated) == 1]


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
    _lines: list[Ints] = field(default_factory=list)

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
        self._lines.append(lines[kept])
        return kept, texts

    def _headed_utc(self) -> bool:
        heading = f"{self.table.columns[self.columns[-1]]} {self.table.units[self.columns[-1]]}"
        return bool(re.search(r"(?<![a-z])utc(?![a-z]|\s*[+-])", heading.lower()))

    def finish(self) -> tuple[Stamps, Ints]:
        if not self._stamps:
            self.add([[]], np.empty(0, np.int64))
        stamps, lines = Stamps.joined(self._stamps), np.concatenate(self._lines)
        self._stamps, self._lines = [], []
        return stamps, lines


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
