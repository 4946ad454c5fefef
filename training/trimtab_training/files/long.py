"""Reads a table with a row for each tag and time."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from trimtab.arrays import Ints, Mask
from trimtab.errors import UserError
from trimtab.files.lab_columns import filter_text
from trimtab.files.layout import MOST_COLUMNS
from trimtab.files.notes import Notes, quoted
from trimtab.files.stamps import UNREAD
from trimtab.files.time_columns import TimeReader
from trimtab_training.files.columns import encoded, numbers_of
from trimtab_training.files.options import FileOptions
from trimtab_training.files.pieces import (
    Growing,
    Labels,
    Piece,
    bad_quality,
    decimal_mark,
    note_quality,
    settled_times,
    timed_blocks,
)
from trimtab_training.files.sources import Block, Source
from trimtab_training.files.tag_columns import Long

_PANEL_MARK = "$RT_"  # starts the names of the rows that a WinCC panel writes about itself
_PANEL_STOPS = ("$RT_OFF$", "$RT_DIS$", "$RT_ERR$")
_PANEL_FOOTER = "$RT_COUNT$"


def read_long(
    source: Source, form: Long, options: FileOptions, lab_names: set[str], notes: Notes
) -> list[Piece]:
    table = source.table
    mark = decimal_mark(source, [form.value], options)
    reader = TimeReader(table, form.time)
    tags, qualities = Labels(), Labels()
    values, blank = Growing(np.float64), Growing(np.bool_)
    words: Counter[tuple[int, str]] = Counter()
    for block in timed_blocks(_without_footer(source.blocks(), form.tag), reader, [form.value], notes):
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
    times, lines = settled_times(reader, options, notes, tags.rows.array)
    rows_of = _rows_by_tag(tags, times.utc != UNREAD)
    if nameless := list(rows_of.pop("", ())):
        notes.count("Rows with no tag name, left out", table.place(lines[nameless[0]]), len(nameless))
    stops = np.array([row for name in _PANEL_STOPS for row in rows_of.get(name, ())], np.int64)
    rows_of = {
        name: rows
        for name, rows in rows_of.items()
        if not name.startswith(_PANEL_MARK) and filter_text(name) not in lab_names
    }
    names = list(tags.numbers)
    for (number, word), count in words.items():
        if names[number] in rows_of:
            notes.bad(names[number], word, count)
    if form.quality is not None:
        bad = bad_quality(qualities, table, form.quality, options)
        uncounted = bad & (blank.array | ~np.isnan(values.array))
        for name, rows in rows_of.items():
            note_quality(notes, name, table.columns[form.quality], qualities, rows[uncounted[rows]])
        values.array[bad], blank.array[bad] = np.nan, False
    if options.on_change and len(stops):
        # A value that is held for ever must still end where the panel stopped logging.
        values.array[stops], blank.array[stops] = np.nan, False
        for name, rows in rows_of.items():
            rows_of[name] = np.append(rows, stops[~np.isin(times.utc[stops], times.utc[rows])])
    return [
        Piece(
            table,
            [name],
            times.utc[rows],
            lines[rows],
            values.array[rows, None],
            blank.array[rows, None],
            times.zoneless,
        )
        for name, rows in rows_of.items()
    ]


def _without_footer(blocks: Iterator[Block], tag_column: int) -> Iterator[Block]:
    for block in blocks:
        codes, names = encoded(block.columns[tag_column])
        yield block.only(codes != names.index(_PANEL_FOOTER)) if _PANEL_FOOTER in names else block


def _rows_by_tag(tags: Labels, kept: Mask) -> dict[str, Ints]:
    order = np.argsort(tags.rows.array.astype(np.int16), kind="stable")
    order = order[kept[order]]
    ends = np.searchsorted(tags.rows.array[order], np.arange(1, len(tags.numbers)))
    return dict(zip(tags.numbers, np.split(order, ends), strict=False))
