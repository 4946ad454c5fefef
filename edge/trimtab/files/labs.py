"""Reads lab results from a table."""

import math
import re
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from trimtab.errors import UserError
from trimtab.files.clock import settle_times, zone_error
from trimtab.files.formats import LabFormat
from trimtab.files.lab_columns import LabColumns, filter_text, find_lab_columns
from trimtab.files.lab_repeats import LabRow, default_id, settle_repeats
from trimtab.files.layout import Row, Table
from trimtab.files.notes import Notes, listed, quoted
from trimtab.files.numbers import Cell, find_decimal_mark, read_number
from trimtab.files.stamps import UNREAD, as_text
from trimtab.files.tables import open_table
from trimtab.files.time_columns import TimeField, TimeReader, note_timeless, refuse_faulty_time
from trimtab.times import DAY, format_time

__all__ = ["LabRow", "Labs", "labs_in", "read_labs"]

MOST_LABS = 1_000_000  # in one file
LONGEST_ID = 200  # characters
LARGEST_LAB_FILE = 100 * 10**6  # bytes, on the gateway

_HELD_RUN = 30  # rows: a historian that repeats a lab for longer is holding it, and only the ends matter
_CENSORED = re.compile(r"([<>\u2264\u2265])=?\s*(.+)")


class Labs(NamedTuple):
    rows: list[LabRow]  # in the file's order, oldest first, with repeats still in
    columns: LabColumns
    zoneless: str | None  # as in Times


class _LabTimes(NamedTuple):
    by_line: dict[int, int]
    has_clock: bool = False
    zoneless: str | None = None


def read_labs(path: Path, format: LabFormat | None = None, notes: Notes | None = None) -> list[LabRow]:
    """The labs of a CSV file or workbook, each once, for a running site."""
    form, notes = format or LabFormat(), notes or Notes()
    if path.is_file() and path.stat().st_size > LARGEST_LAB_FILE:
        raise UserError(f"{path} is over {LARGEST_LAB_FILE // 10**6} MB, the limit for a lab file. Split it.")
    labs = labs_in(open_table(path, form), form, notes)
    if labs.zoneless:
        raise zone_error(labs.zoneless, "so it cannot be matched with the gateway's clock", form)
    return settle_repeats(labs.rows, form, notes)


def labs_in(table: Table, form: LabFormat, notes: Notes, beside_tags: bool = False) -> Labs:
    columns = find_lab_columns(table, form)
    rows = _wanted_rows(table, columns, form, notes, beside_tags)
    mark = _decimal_mark(table, rows, columns, form)
    values = {row.line: _value(row, columns.value, mark, table, form, notes) for row in rows}
    if rows and all(map(math.isnan, values.values())) and len(rows) > 10:
        raise UserError(
            f"{table.place(rows[0].line)}: {quoted(rows[0].cells[columns.value])} is not a number, nor is any "
            f"other result. Leave only the number in each cell, or choose the column: {form.advice('column', 'NAME')}."
        )
    rows = [row for row in rows if not math.isnan(values[row.line])]
    if unit := table.units[columns.value]:
        notes.units[columns.target] = unit
    start, end, result = (
        _times(table, found, rows, form, notes)
        for found in (columns.sample_time, columns.sample_end, columns.result_time)
    )
    made = (
        _lab(row, values[row.line], mark, (start, end, result), table, columns, form, notes) for row in rows
    )
    labs = [lab for lab in made if lab]
    order = [lab.position if lab.sample_time is None else lab.sample_time for lab in labs]
    if np.sign(np.diff(np.array(order, float))).sum() < 0:
        labs.reverse()
    zoneless = [times.zoneless for times in (start, end, result) if times.by_line]
    if any(zoneless) and not all(zoneless):
        raise zone_error(next(filter(None, zoneless)), "though the file's other times do", form)
    return Labs(labs, columns, zoneless[0] if zoneless else None)


def _lab(
    row: Row,
    value: float,
    mark: str,
    times: tuple[_LabTimes, ...],
    table: Table,
    columns: LabColumns,
    form: LabFormat,
    notes: Notes,
) -> LabRow | None:
    start, end, result = times
    position = sample_time = None
    ready = end.by_line.get(row.line, start.by_line.get(row.line))
    if columns.position is not None:
        position = read_number(row.cells[columns.position], mark)
        if math.isnan(position):
            notes.count("Labs with no position, left out", table.place(row.line))
            return None
    elif ready is None or row.line not in start.by_line:
        _refuse_timeless(table, row, columns, notes)
        return None
    elif UNREAD in (ready, start.by_line[row.line]):
        return None
    else:
        sample_time = _middle(start.by_line[row.line] - (form.window or 0), ready, table.place(row.line))
    result_time = result.by_line.get(row.line)
    if result_time == UNREAD:
        return None
    if result_time is None:
        result_time = None if ready is None or form.delay is None else ready + form.delay
    elif start.has_clock and not result.has_clock:
        result_time += DAY  # only by the end of that day was the result surely known
    elif _shares_date(columns) and ready is not None and result_time < ready:
        result_time += DAY
    if result_time is not None and sample_time is not None and result_time < sample_time:
        raise UserError(
            f"{table.place(row.line)}: the result time, {format_time(result_time)}, is before the sample "
            f"time, {format_time(sample_time)}. Correct the row, or name the columns: "
            f"{form.advice('sample_time', 'NAME')} and {form.option('result_time')} NAME."
        )
    lab_id = "" if columns.id is None else as_text(row.cells[columns.id])
    if len(lab_id) > LONGEST_ID:
        raise UserError(
            f"{table.place(row.line)}: the id {quoted(lab_id)} is over {LONGEST_ID} characters. Shorten it."
        )
    lab_id = lab_id or default_id(sample_time, position)
    return LabRow(lab_id, sample_time, result_time, value, position, table.place(row.line))


def _decimal_mark(table: Table, rows: list[Row], columns: LabColumns, form: LabFormat) -> str:
    # The results speak for themselves; the other columns help where all the results are like 1,234.
    numeric = [columns.value] if columns.position is None else [columns.value, columns.position]
    cells = [(table.place(row.line), row.cells[column]) for row in rows for column in numeric]
    try:
        return find_decimal_mark(cells, table.usual_mark, form)
    except UserError:
        others = ((table.place(row.line), cell) for row in table.head for cell in row.cells)
        return find_decimal_mark(chain(others, cells), table.usual_mark, form)


def _shares_date(columns: LabColumns) -> bool:
    return bool(
        columns.sample_time and columns.result_time and columns.sample_time[0] == columns.result_time[0]
    )


def _middle(start: int, end: int, place: str) -> int:
    if end < start:
        raise UserError(f"{place}: the sample ends at {format_time(end)}, before it starts. Correct the row.")
    return (start + end) // 2


def _refuse_timeless(table: Table, row: Row, columns: LabColumns, notes: Notes) -> None:
    """A footer such as `Mean` is passed over. A row with an id or a result time is a lab."""
    text = as_text(row.cells[columns.sample_time[0]]) if columns.sample_time else ""
    identity = "".join(as_text(row.cells[column]) for column in columns.own - {columns.value})
    if not text and any(map(str.isdigit, identity)):
        raise UserError(
            f"{table.place(row.line)}: the result {quoted(row.cells[columns.value])} has no sample time. "
            "Fill it in, or remove the row."
        )
    note_timeless(table, row.line, text, notes)


def _wanted_rows(
    table: Table, columns: LabColumns, form: LabFormat, notes: Notes, beside_tags: bool
) -> list[Row]:
    rows: list[Row] = []
    run = 0
    others: dict[str, None] = {}
    header = table.columns[columns.value]
    for row in table.rows():
        misses = [
            column for column, wanted in columns.where.items() if filter_text(row.cells[column]) not in wanted
        ]
        if misses and len(others) < 100:
            others[as_text(row.cells[misses[0]])] = None
        if not misses and row.cells[columns.value] not in ("", header):
            run = run + 1 if rows and rows[-1].cells[columns.value] == row.cells[columns.value] else 1
            if beside_tags and run > _HELD_RUN:
                rows.pop()
            rows.append(row)
            if len(rows) > MOST_LABS:
                raise UserError(
                    f"{table.name} has over {MOST_LABS:,} labs, the limit for one file. Split it."
                )
    if others and not rows:  # no fault: a lab's file for one day may hold other tests only
        notes.remark(
            f"{table.name}: no row with a result has {listed(sorted(set().union(*columns.where.values())))}; "
            f"there are {listed(others)}. Choose among them: {form.advice('where', 'COLUMN=VALUE')}."
        )
    for column in columns.kinds:
        kinds = {filter_text(row.cells[column]): row.cells[column] for row in rows if row.cells[column] != ""}
        if len(kinds) > 1:
            name = table.columns[column]
            raise UserError(
                f"{table.name} mixes results for {listed(kinds.values())} in the column {quoted(name)}. "
                f"Choose one, or repeat the option for several: {form.advice('where', quoted(f'{name}=VALUE'))}."
            )
    return rows


def _value(row: Row, column: int, mark: str, table: Table, form: LabFormat, notes: Notes) -> float:
    cell: Cell = row.cells[column]
    censored = _CENSORED.fullmatch(cell) if isinstance(cell, str) else None
    value = read_number(censored[2] if censored else cell, mark)
    if math.isnan(value):
        notes.count("Labs that are not numbers, left out", f"{table.place(row.line)}: {quoted(cell)}")
    elif censored:
        halved = form.censored == "half" and censored[1] in "<\u2264"
        fate = "left out" if form.censored == "skip" else f"read as {'half ' * halved}the limit"
        notes.count(f"Labs beyond a limit, {fate}", f"{table.place(row.line)}: {quoted(cell)}")
        return math.nan if form.censored == "skip" else value / 2 if halved else value
    return value


def _times(
    table: Table, found: TimeField | None, rows: list[Row], form: LabFormat, notes: Notes
) -> _LabTimes:
    if found is None:
        return _LabTimes({})
    reader = TimeReader(table, found)
    kept, texts = reader.add(
        [[row.cells[column] for row in rows] for column in found],
        np.array([row.line for row in rows], np.int64),
    )
    for row in np.flatnonzero(~kept):
        refuse_faulty_time(table, rows[row].line, texts[row])
    stamps, lines = reader.finish()
    times = settle_times(stamps, lines, table, form, notes)
    return _LabTimes(
        dict(zip(lines.tolist(), times.utc.tolist(), strict=True)), stamps.has_clock, times.zoneless
    )
