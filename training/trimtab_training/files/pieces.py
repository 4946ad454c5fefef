"""What reading wide and long tables has in common. Both give pieces: rows in the file's order, to be joined."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from trimtab.arrays import Floats, Ints, Mask
from trimtab.errors import UserError
from trimtab.files.clock import Times, settle_times
from trimtab.files.layout import Table
from trimtab.files.notes import Notes
from trimtab.files.numbers import Cell, find_decimal_mark, is_number
from trimtab.files.stamps import as_text
from trimtab.files.time_columns import TimeReader, note_timeless, refuse_faulty_time
from trimtab_training.files.columns import Column, cells_of, encoded, marked_rows, taken
from trimtab_training.files.options import FileOptions, check_size
from trimtab_training.files.sources import Block, Source
from trimtab_training.files.tag_columns import good_labels, panel_date_order

_MOST_FOOTERS = 10


class Piece(NamedTuple):
    table: Table
    names: list[str]
    times: Ints
    lines: Ints
    values: Floats  # (rows, names)
    blank: Mask
    zoneless: str | None  # as in Times


class Growing:
    """An array that grows in place, so that a large file is not held twice."""

    def __init__(self, kind: type, *width: int) -> None:
        self.array: NDArray[Any] = np.empty((0, *width), kind)

    def add(self, rows: NDArray[Any]) -> None:
        start = len(self.array)
        self.array.resize((start + len(rows), *self.array.shape[1:]), refcheck=False)
        self.array[start:] = rows


class Labels:
    """A column of few distinct texts, as numbers."""

    def __init__(self) -> None:
        self.numbers: dict[str, int] = {}
        self.rows = Growing(np.int32)

    def add(self, column: Column) -> Ints:
        codes, cells = encoded(column)
        numbers = np.array(
            [self.numbers.setdefault(as_text(cell), len(self.numbers)) for cell in cells], np.int64
        )
        self.rows.add(numbers[codes])
        return numbers[codes]


def decimal_mark(source: Source, columns: list[int], options: FileOptions) -> str:
    def cells() -> Iterator[tuple[str, Cell]]:
        for block in source.blocks():
            for column in columns:
                rows = marked_rows(block.columns[column])
                rows = rows[:: 1 + len(rows) * len(columns) // 2000]
                places = map(source.table.place, block.lines[rows].tolist())
                yield from zip(places, cells_of(taken(block.columns[column], rows)), strict=True)

    return find_decimal_mark(cells(), source.table.usual_mark, options)


def timed_blocks(
    blocks: Iterator[Block], reader: TimeReader, data: list[int], notes: Notes
) -> Iterator[Block]:
    """The rows that have a time. Footers and repeated headers have none."""
    table, total, timeless = reader.table, 0, 0
    for block in blocks:
        total += len(block.lines)
        check_size(table.name, total, len(data))
        kept, texts = reader.add([cells_of(block.columns[column]) for column in reader.columns], block.lines)
        if not kept.all():
            lost = np.flatnonzero(~kept)
            contents = zip(*(cells_of(taken(block.columns[column], lost)) for column in data), strict=True)
            for row, cells in zip(lost, contents, strict=True):
                if any(
                    is_number(cell) and cell != table.columns[at]
                    for cell, at in zip(cells, data, strict=True)
                ):
                    refuse_faulty_time(table, block.lines[row], texts[row])
                    note_timeless(table, block.lines[row], texts[row], notes)
                    timeless += 1
                    if timeless > max(_MOST_FOOTERS, total / 100):
                        raise UserError(
                            f"{table.place(block.lines[row])} has values but no time, like {timeless - 1} rows "
                            "before it. Give every row its date and time."
                        )
            block = block.only(kept)
        yield block


def settled_times(
    reader: TimeReader, options: FileOptions, notes: Notes, series: NDArray[Any] | None = None
) -> tuple[Times, Ints]:
    stamps, lines = reader.finish()
    if not options.date_order and (order := panel_date_order(reader.table, reader.columns)):
        options = options.model_copy(update={"date_order": order})
    return settle_times(stamps, lines, reader.table, options, notes, series), lines


def bad_quality(labels: Labels, table: Table, column: int, options: FileOptions) -> Mask:
    good = np.array(good_labels(list(labels.numbers), table, column, options), np.bool_)
    return ~good.take(labels.rows.array)


def note_quality(notes: Notes, tag: str, heading: str, labels: Labels, rows: Ints) -> None:
    texts = list(labels.numbers)
    for number, count in Counter(labels.rows.array[rows].tolist()).items():
        notes.bad(tag, f"{heading} {texts[number]}", count)
