"""Reads a table with a column for each tag."""

from collections import Counter

import numpy as np

from trimtab.files.notes import Notes
from trimtab.files.stamps import UNREAD
from trimtab.files.time_columns import TimeReader
from trimtab_training.files.columns import numbers_of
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
from trimtab_training.files.sources import Source
from trimtab_training.files.tag_columns import Wide


def read_wide(source: Source, form: Wide, options: FileOptions, notes: Notes) -> Piece:
    table = source.table
    names = [table.columns[column] for column in form.tags]
    notes.units.update({table.columns[at]: table.units[at] for at in form.tags if table.units[at]})
    mark = decimal_mark(source, form.tags, options)
    reader = TimeReader(table, form.time)
    values, blank = Growing(np.float64, len(names)), Growing(np.bool_, len(names))
    qualities = {column: Labels() for column in form.qualities.values()}
    for block in timed_blocks(source.blocks(), reader, form.tags, notes):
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
        bad = bad_quality(qualities[column], table, column, options)
        counted = np.isnan(values.array[:, at]) & ~blank.array[:, at]
        note_quality(notes, names[at], "quality", qualities[column], np.flatnonzero(bad & ~counted))
        values.array[bad, at], blank.array[bad, at] = np.nan, False
    times, lines = settled_times(reader, options, notes)
    kept = slice(None) if (times.utc != UNREAD).all() else times.utc != UNREAD
    return Piece(
        table, names, times.utc[kept], lines[kept], values.array[kept], blank.array[kept], times.zoneless
    )
