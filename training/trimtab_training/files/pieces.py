"""Reads one tag table into pieces: runs of rows, in the file's order, that are then joined by time."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from trimtab.arrays import Floats, Ints, Mask
from trimtab.errors import UserError
from trimtab.files.clock import Times, settle_times
from trimtab.files.lab_columns import LabColumns, filter_text
from trimtab.files.layout import MOST_COLUMNS, Table
from trimtab.files.notes import Notes, quoted
from trimtab.files.numbers import Cell, find_decimal_mark
from trimtab.files.stamps import UNREAD, as_text
from trimtab.files.time_columns import TimeReader, note_timeless
from trimtab_training.files.columns import Column, cells_of, encoded, marked_rows, numbers_of, taken
from trimtab_training.files.options import FileOptions, check_size
from trimtab_training.files.sources import Block, Source
from trimtab_training.files.tag_columns import Long, Wide, find_tag_columns, good_labels, panel_date_order

_PANEL_STOPS = ("$RT_OFF$", "$RT_DIS$", "$RT_ERR$")  # rows that WinCC writes when it stops logging
_PANEL_FOOTER = "$RT_COUNT$"


class Piece(NamedTuple):
    table: Table
    names: list[str]
    times: Ints
    lines: Ints
    values: Floats  # (rows, names)
    blank: Mask
    zoneless: str | None  # as in Times


def read_pieces(source: Source, options: FileOptions, labs: LabColumns | None, notes: Notes) -> list[Piece]:
    """`labs` is given where the file holds the labs too: what is theirs must not become a tag."""
    form = find_tag_columns(source.table, options, labs.own if labs else set(), notes)
    tags = 1 if isinstance(form, Long) else sum(len(wide.tags) for wide in form)
    check_size(source.table.name, source.fewest_rows, tags)
    if isinstance(form, Long):
        lab_names = labs.where.get(form.tag, set()) if labs else set()
        return _read_long(source, form, options, lab_names, notes)
    return [_read_wide(source, wide, options, notes) for wide in form]


class _Growing:
    """An array that grows in place, so that a large file is not held twice."""

    def __init__(self, kind: type, *width: int) -> None:
        self.array: NDArray[Any] = np.empty((0, *width), kind)

    def add(self, rows: NDArray[Any]) -> None:
        start = len(self.array)
        self.array.resize((start + len(rows), *self.array.shape[1:]), refcheck=False)
        self.array[start:] = rows


class _Labels:
    """A column of few distinct texts, as numbers."""

    def __init__(self) -> None:
        self.numbers: dict[str, int] = {}
        self.rows = _Growing(np.int32)

    def add(self, column: Column) -> Ints:
        codes, cells = encoded(column)
        numbers = np.array(
            [self.numbers.setdefault(as_text(cell), len(self.numbers)) for cell in cells], np.int64
        )
        self.rows.add(numbers[codes])
        return numbers[codes]


def _decimal_mark(source: Source, columns: list[int], options: FileOptions) -> str:
    def cells() -> Iterator[tuple[str, Cell]]:
        for block in source.blocks():
            for column in columns:
                rows = marked_rows(block.columns[column])
                rows = rows[:: 1 + len(rows) * len(columns) // 2000]
                places = map(source.table.place, block.lines[rows].tolist())
                yield from zip(places, cells_of(taken(block.columns[column], rows)), strict=True)

    return find_decimal_mark(cells(), source.table.usual_mark, options)


def _without_row_count(blocks: Iterator[Block], tag_column: int) -> Iterator[Block]:
    for block in blocks:
        codes, names = encoded(block.columns[tag_column])
        yield block.only(codes != names.index(_PANEL_FOOTER)) if _PANEL_FOOTER in names else block


def _timed_blocks(
    blocks: Iterator[Block], reader: TimeReader, data: list[int], notes: Notes
) -> Iterator[Block]:
    """The rows that have a time. Footers and repeated headers have none."""
    table, total = reader.table, 0
    for block in blocks:
        total += len(block.lines)
        check_size(table.name, total, len(data))
        kept, texts = reader.add([cells_of(block.columns[column]) for column in reader.columns], block.lines)
        if not kept.all():
            lost = np.flatnonzero(~kept)
            contents = zip(*(cells_of(taken(block.columns[column], lost)) for column in data), strict=True)
            for row, cells in zip(lost, contents, strict=True):
                if any(
                    cell not in ("", table.columns[column]) for cell, column in zip(cells, data, strict=True)
                ):
                    note_timeless(table, block.lines[row], texts[row], notes)
            block = block.only(kept)
        yield block


def _settled(
    reader: TimeReader, options: FileOptions, notes: Notes, series: NDArray[Any] | None = None
) -> tuple[Times, Ints]:
    stamps, lines = reader.finish()
    if not options.date_order and (order := panel_date_order(reader.table, reader.columns)):
        options = options.model_copy(update={"date_order": order})
    return settle_times(stamps, lines, reader.table, options, notes, series), lines


def _bad_quality(labels: _Labels, table: Table, column: int, options: FileOptions) -> Mask:
    good = np.array(good_labels(list(labels.numbers), table, column, options), np.bool_)
    return ~good[labels.rows.array]


def _note_quality(notes: Notes, tag: str, heading: str, labels: _Labels, rows: Ints) -> None:
    texts = list(labels.numbers)
    for number, count in Counter(labels.rows.array[rows].tolist()).items():
        notes.bad(tag, f"{heading} {texts[number]}", count)


def _read_wide(source: Source, form: Wide, options: FileOptions, notes: Notes) -> Piece:
    table = source.table
    names = [table.columns[column] for column in form.tags]
    notes.units.update({table.columns[at]: table.units[at] for at in form.tags if table.units[at]})
    mark = _decimal_mark(source, form.tags, options)
    reader = TimeReader(table, form.time)
    values, blank = _Growing(np.float64, len(names)), _Growing(np.bool_, len(names))
    qualities = {column: _Labels() for column in form.qualities.values()}
    for block in _timed_blocks(source.blocks(), reader, form.tags, notes):
        columns = [numbers_of(block.columns[column], mark) for column in form.tags]
        values.add(np.array([column.values for column in columns]).T)
        blank.add(np.array([column.blank for column in columns]).T)
        for name, numbers in zip(names, columns, strict=True):
            for word, count in Counter(numbers.bad_words).items():
                notes.bad(name, word, count)
        for column, labels in qualities.items():
            labels.add(block.columns[column])
    for tag, column in form.qualities.items():
        at = form.tags.index(tag)
        bad = _bad_quality(qualities[column], table, column, options)
        counted = np.isnan(values.array[:, at]) & ~blank.array[:, at]
        _note_quality(notes, names[at], "quality", qualities[column], np.flatnonzero(bad & ~counted))
        values.array[bad, at], blank.array[bad, at] = np.nan, False
    times, lines = _settled(reader, options, notes)
    kept = slice(None) if (times.utc != UNREAD).all() else times.utc != UNREAD
    return Piece(
        table, names, times.utc[kept], lines[kept], values.array[kept], blank.array[kept], times.zoneless
    )


def _read_long(
    source: Source, form: Long, options: FileOptions, lab_names: set[str], notes: Notes
) -> list[Piece]:
    table = source.table
    mark = _decimal_mark(source, [form.value], options)
    reader = TimeReader(table, form.time)
    tags, qualities = _Labels(), _Labels()
    values, blank = _Growing(np.float64), _Growing(np.bool_)
    words: Counter[tuple[int, str]] = Counter()
    for block in _timed_blocks(_without_row_count(source.blocks(), form.tag), reader, [form.value], notes):
        numbers = numbers_of(block.columns[form.value], mark)
        owners = tags.add(block.columns[form.tag])
        if len(tags.numbers) > MOST_COLUMNS:
            raise UserError(
                f"{table.name}: the column {quoted(table.columns[form.tag])} names over {MOST_COLUMNS:,} tags, "
                f"the limit. Export fewer, or name the right column: {options.advice('tag_column', 'NAME')}."
            )
        values.add(numbers.values)
        blank.add(numbers.blank)
        words.update(zip(owners[numbers.bad_rows].tolist(), numbers.bad_words, strict=True))
        if form.quality is not None:
            qualities.add(block.columns[form.quality])
    times, lines = _settled(reader, options, notes, tags.rows.array)
    bad = np.zeros(len(lines), np.bool_)
    if form.quality is not None:
        bad = _bad_quality(qualities, table, form.quality, options)
    order = np.argsort(tags.rows.array.astype(np.int16), kind="stable")
    order = order[times.utc[order] != UNREAD]
    ends = np.searchsorted(tags.rows.array[order], np.arange(1, len(tags.numbers)))
    stops = np.empty(0, np.int64)
    pieces = {}
    for (name, number), rows in zip(tags.numbers.items(), np.split(order, ends), strict=False):
        if name in _PANEL_STOPS:
            stops = np.union1d(stops, rows)
        elif not name:
            notes.count(
                "Rows with no tag name, left out", table.place(lines[rows[0]]) if len(rows) else "", len(rows)
            )
        elif not name.startswith("$RT_") and filter_text(name) not in lab_names:
            pieces[name, number] = rows
    names = {number: name for name, number in pieces}
    for (number, word), count in words.items():
        if number in names:
            notes.bad(names[number], word, count)
    counted = np.isnan(values.array) & ~blank.array
    values.array[bad], blank.array[bad] = np.nan, False
    values.array[stops], blank.array[stops] = np.nan, False
    if len(stops):
        notes.count(
            "Stops of the panel's logging, read as bad values", table.place(lines[stops[0]]), len(stops)
        )
    read = []
    for (name, _), rows in pieces.items():
        if form.quality is not None:
            _note_quality(
                notes, name, table.columns[form.quality], qualities, rows[bad[rows] & ~counted[rows]]
            )
        # No value may be held across a stop of the logging.
        rows = (
            np.concatenate([rows, stops[~np.isin(times.utc[stops], times.utc[rows])]]) if len(stops) else rows
        )
        piece = (times.utc[rows], lines[rows], values.array[rows, None], blank.array[rows, None])
        read.append(Piece(table, [name], *piece, times.zoneless))
    return read
