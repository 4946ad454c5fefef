"""A block's column, as text or as numbers. Arrow converts the plain cells; `read_number` gets the rest.

Arrow's own conversions to and from NumPy import pandas, which costs more than reading most files. So
arrays cross over by their buffers.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from trimtab.arrays import Floats, Ints, Mask
from trimtab.files.numbers import OTHER_MARK, Cell, read_number
from trimtab.files.stamps import as_text
from trimtab.files.tables import as_cell

Column: TypeAlias = "list[Cell] | pa.StringArray | pa.DoubleArray"


class Numbers(NamedTuple):
    values: Floats  # NaN where blank or bad
    blank: Mask
    bad_rows: Ints
    bad_words: list[str]  # one for each bad row


def from_arrow(array: pa.Array) -> Column:
    kind = array.type
    if pa.types.is_dictionary(kind):
        return from_arrow(array.dictionary_decode())
    if pa.types.is_timestamp(kind):
        text = array.cast(pa.timestamp(kind.unit)).cast(pa.string())  # in UTC, if it has a zone
        return pc.replace_substring_regex(text, "^(.+)$", r"\1Z") if kind.tz else text
    if pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_boolean(kind):
        numbers = array.cast(pa.float64(), safe=False)
        # NaN is how a data frame says that nothing was logged.
        return pc.if_else(pc.is_nan(numbers), pa.nulls(len(numbers), pa.float64()), numbers)
    if pa.types.is_string(kind) or pa.types.is_large_string(kind):
        return array.cast(pa.string())
    return [as_cell(value) for value in array.to_pylist()]


def _array(array: pa.Array) -> NDArray[Any]:
    return (
        np.from_dlpack(array.cast(pa.uint8())).view(np.bool_)
        if array.type == pa.bool_()
        else np.from_dlpack(array)
    )


def taken(column: Column, rows: Ints) -> Column:
    if len(rows) == len(column):
        return column
    if isinstance(column, list):
        return [column[row] for row in rows.tolist()]
    return column.take(pa.Array.from_buffers(pa.int64(), len(rows), [None, pa.py_buffer(rows.copy())]))


def cells_of(column: Column) -> list[Cell]:
    if isinstance(column, list):
        return column
    cells: list[Any] = (pc.utf8_trim_whitespace(column) if column.type == pa.string() else column).to_pylist()
    return ["" if cell is None else cell for cell in cells] if column.null_count else cells


def encoded(column: Column) -> tuple[Ints, list[Cell]]:
    """Each row's place in a list of the distinct cells."""
    if isinstance(column, list):
        distinct: dict[Cell, int] = {}
        codes = [distinct.setdefault(cell, len(distinct)) for cell in column]
        return np.array(codes, np.int64), list(distinct)
    coded = column.dictionary_encode(null_encoding="encode")
    return _array(coded.indices).astype(np.int64), cells_of(coded.dictionary)


def _may_hold(column: pa.Array, character: str) -> bool:
    data = column.buffers()[2]
    return data is not None and character.encode() in data.to_pybytes()


def marked_rows(column: Column) -> Ints:
    """The rows whose text has a point or a comma."""
    if isinstance(column, list):
        marked = [isinstance(cell, str) and ("." in cell or "," in cell) for cell in column]
        return np.flatnonzero(marked)
    if column.type != pa.string() or not (_may_hold(column, ".") or _may_hold(column, ",")):
        return np.empty(0, np.int64)
    marks: Mask = _array(pc.match_substring_regex(column.drop_null(), "[.,]"))
    return np.flatnonzero(_array(column.is_valid()))[marks]


def _plain_numbers(column: pa.Array, mark: str) -> Floats | None:
    """The values, if every cell is a finite number with no thousands separator."""
    if column.type == pa.string() and mark == ",":
        if _may_hold(column, OTHER_MARK[mark]):
            return None
        column = pc.replace_substring(column, ",", ".")
    try:
        values = _array(column.cast(pa.float64()))
    except pa.ArrowInvalid:
        return None
    return values if np.isfinite(values).all() else None


def numbers_of(column: Column, mark: str) -> Numbers:
    values = np.full(len(column), np.nan)
    blank = np.zeros(len(column), np.bool_)
    rest = np.arange(len(column))
    if not isinstance(column, list):
        if column.null_count:
            blank = _array(column.is_null()).copy()
            rest, column = rest[~blank], column.drop_null()
        plain = _plain_numbers(column, mark)
        if plain is not None:
            values[rest] = plain
            return Numbers(values, blank, rest[:0], [])
        if column.type == pa.string():
            column = pc.utf8_trim_whitespace(column)
            easy = pc.match_substring_regex(column, rf"^-?\d{{1,30}}([{mark}]\d*)?([eE][+-]?\d\d?)?$")
            values[rest[_array(easy)]] = _array(
                pc.replace_substring(column.filter(easy), ",", ".").cast(pa.float64())
            )
            rest, column = rest[~_array(easy)], column.filter(pc.invert(easy))
    codes, cells = encoded(column)
    values[rest] = np.array([read_number(cell, mark) for cell in cells], np.float64)[codes]
    blank[rest] = np.array([cell == "" for cell in cells], np.bool_)[codes]
    bad = np.isnan(values[rest]) & ~blank[rest]
    return Numbers(values, blank, rest[bad], [as_text(cells[code]) for code in codes[bad].tolist()])
