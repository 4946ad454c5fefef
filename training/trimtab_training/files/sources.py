"""Tables in blocks of columns, from CSV files, workbooks, Parquet files and data frames."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

from trimtab.arrays import Ints, Mask
from trimtab.errors import UserError
from trimtab.files.formats import TableFormat
from trimtab.files.layout import HEAD_ROWS, Row, Table, fitted
from trimtab.files.tables import LONGEST_LINE, as_cell, file_start, open_table, split_rows, text_of
from trimtab_training.files.columns import Column, cells_of, from_arrow, taken
from trimtab_training.files.options import LARGEST_FILE

if TYPE_CHECKING:
    from pandas import DataFrame

BLOCK_CHARACTERS = 4_000_000
BLOCK_ROWS = 20_000


class Block(NamedTuple):
    lines: Ints
    columns: list[Column]

    def only(self, kept: Mask) -> "Block":
        return Block(self.lines[kept], [taken(column, np.flatnonzero(kept)) for column in self.columns])


class Source(NamedTuple):
    table: Table
    blocks: Callable[[], Iterator[Block]]
    fewest_rows: float = 0  # as far as is known before reading: enough to refuse a huge file at once


def open_source(path: Path, form: TableFormat) -> Source:
    start = file_start(path)
    if path.stat().st_size > LARGEST_FILE:
        raise UserError(f"{path} is over {LARGEST_FILE // 10**9} GB, the limit. Export a shorter period.")
    if start == b"PAR1":
        return _parquet_source(path)
    table = open_table(path, form)
    if table.separator is None:
        return Source(table, lambda: _blocks_of_rows(table.rows()))
    # Later rows may be fuller than the first, so each cell is taken to be at least as long as most numbers.
    line_sizes = [sum(max(10, len(str(cell)) + 3) for cell in row.cells) for row in table.head]
    return Source(
        table, lambda: _text_blocks(path, table, form), path.stat().st_size / max(line_sizes, default=1)
    )


def _blocks_of_rows(rows: Iterator[Row]) -> Iterator[Block]:
    while chunk := list(islice(rows, BLOCK_ROWS)):
        columns = zip(*(row.cells for row in chunk), strict=True)
        yield Block(np.array([row.line for row in chunk]), [list(column) for column in columns])


def _text_blocks(path: Path, table: Table, form: TableFormat) -> Iterator[Block]:
    if not table.head:
        return
    line = table.head[0].line
    with text_of(path, form) as file:
        for _ in range(line - 1):
            file.readline()
        while text := file.read(BLOCK_CHARACTERS):
            text += file.readline(LONGEST_LINE)
            # A quoted cell may hold line breaks; a block must not end inside one.
            for _ in range(100 if '"' in text and text.count('"') % 2 else 0):
                text += (more := file.readline(LONGEST_LINE))
                if more.count('"') % 2:
                    break
            count = text.count("\n") + (not text.endswith("\n"))
            yield _regular_block(text, table, line, count) or _ragged_block(text, table, line)
            line += count


def _parsed(text: str, separator: str, width: int) -> list[pa.Array]:
    names = [str(column) for column in range(width)]
    parsed = pyarrow.csv.read_csv(
        pa.py_buffer(data := text.encode()),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
        pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True, ignore_empty_lines=False),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()), strings_can_be_null=True, null_values=[""]
        ),
    )
    return [column.combine_chunks() for column in parsed.columns]


def _regular_block(text: str, table: Table, line: int, count: int) -> Block | None:
    """Arrow's parser is far faster than Python's, but needs rows of one width, a line each."""
    separator, width = table.separator or ",", len(table.columns)
    if '"' in text and f'{separator} "' in text:
        return None  # Arrow would keep the quotes of a cell that starts with a space
    first = next(split_rows(text[: text.find("\n") + 1 or None].splitlines(), separator, table.name, line))
    try:
        columns = _parsed(text, separator, max(len(first.cells), width))
    except pa.ArrowInvalid:
        return None
    if len(columns[0]) != count or any(spare.null_count < count for spare in columns[width:]):
        return None
    return Block(np.arange(line, line + count), list(columns[:width]))


def _ragged_block(text: str, table: Table, line: int) -> Block:
    """Python's parser evens the rows out, or names the faulty one."""
    width, lines, even = len(table.columns), [], io.StringIO()
    writer = csv.writer(even)
    for row in split_rows(io.StringIO(text), table.separator or ",", table.name, line):
        lines.append(row.line)
        writer.writerow(fitted(row, width, table.place).cells)
    return Block(np.array(lines), list(_parsed(even.getvalue(), ",", width)))


def _typed_source(name: str, names: Iterable[object], blocks: Callable[[], Iterator[Block]]) -> Source:
    def rows(most: int | None = None) -> Iterator[Row]:
        for block in blocks():
            cells = zip(*(cells_of(column[:most]) for column in block.columns), strict=True)
            yield from map(Row, block.lines.tolist(), map(list, cells))

    columns = tuple("" if str(name).startswith("__index_level_") else str(name).strip() for name in names)
    table = Table(name, columns, ("",) * len(columns), [], rows)
    return Source(replace(table, head=list(islice(rows(HEAD_ROWS), HEAD_ROWS))), blocks)


def _parquet_source(path: Path) -> Source:
    from pyarrow import parquet

    def damaged(error: Exception) -> UserError:
        return UserError(f"{path} cannot be read as Parquet ({error}). Export it again.")

    def blocks() -> Iterator[Block]:
        row = 1
        try:
            with parquet.ParquetFile(path) as file:
                for batch in file.iter_batches(BLOCK_ROWS, use_threads=False):
                    yield Block(
                        np.arange(row, row + len(batch)), [from_arrow(part) for part in batch.columns]
                    )
                    row += len(batch)
        except (pa.ArrowException, OSError) as error:
            raise damaged(error) from None

    try:
        row_count = parquet.read_metadata(path).num_rows
        names = parquet.read_schema(path).names
    except (pa.ArrowException, OSError) as error:
        raise damaged(error) from None
    return _typed_source(str(path), names, blocks)._replace(fewest_rows=row_count)


def frame_source(frame: "DataFrame", name: str) -> Source:
    import pandas as pd

    if not isinstance(frame, pd.DataFrame):
        raise UserError(f"{name} must be a pandas DataFrame, not {type(frame).__name__}.")
    series = [frame.iloc[:, column] for column in range(frame.shape[1])]
    names: list[object] = list(frame.columns)
    for level, level_name in enumerate(frame.index.names):
        index = frame.index.get_level_values(level)
        if level_name not in names and (level_name or not pd.api.types.is_numeric_dtype(index)):
            series.insert(0, index.to_series())
            names.insert(0, level_name or "")

    def column(part: "pd.Series") -> Column:
        try:
            array = pa.array(part, from_pandas=True)
        except pa.ArrowException:  # numbers mixed with words
            return [as_cell(value) for value in part.astype(object).where(part.notna(), None)]
        return from_arrow(array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array)

    def blocks() -> Iterator[Block]:
        for start in range(0, len(frame), BLOCK_ROWS):
            rows = np.arange(start, min(start + BLOCK_ROWS, len(frame)))
            yield Block(rows + 1, [column(whole.iloc[start : start + BLOCK_ROWS]) for whole in series])

    return _typed_source(name, names, blocks)
