"""Opens a text file or a workbook as a Table."""

import csv
import re
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import date, time, timedelta
from itertools import islice
from pathlib import Path
from typing import TextIO

from trimtab.errors import UserError
from trimtab.files.formats import TableFormat
from trimtab.files.layout import HEAD_ROWS, Row, Table, build_table, find_layout
from trimtab.files.notes import listed, quoted
from trimtab.files.numbers import Cell

SEPARATORS = "\t;|,"  # the comma comes last: it may be the decimal mark
LONGEST_LINE = 1_000_000  # characters
LARGEST_WORKBOOK = 2 * 10**9  # bytes, unpacked
MOST_SHEET_CELLS = 50_000_000

_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def file_start(path: Path) -> bytes:
    if path.exists() and not path.is_file():
        raise UserError(f"{path} is a folder or a pipe. Name a saved CSV file or workbook.")
    try:
        with path.open("rb") as file:
            return file.read(4)
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}.") from None


def open_table(path: Path, form: TableFormat) -> Table:
    start = file_start(path)
    if start == b"PAR1":
        raise UserError(f"{path} is a Parquet file, which only training reads. Save it as CSV.")
    return _open_workbook(path, form) if start in _WORKBOOK_STARTS else _open_text(path, form)


@contextmanager
def text_of(path: Path, form: TableFormat) -> Iterator[TextIO]:
    try:
        with path.open(encoding=form.encoding or "utf-8-sig") as text:
            yield text
    except UnicodeError:
        raise _encoding_error(path, form) from None


def _encoding_error(path: Path, form: TableFormat) -> UserError:
    return UserError(
        f"{path} is not {form.encoding or 'UTF-8'} text. Save it as CSV UTF-8, or name its encoding, "
        f"such as cp1252 or utf-16: {form.advice('encoding', 'NAME')}."
    )


def split_rows(lines: Iterable[str], separator: str, name: str, first_line: int = 1) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = first_line
    try:
        for cells in reader:
            following = first_line + reader.line_num
            # An unclosed quote swallows the rows after it, up to the next quote or the end of the file.
            if following > line + 1 and any(
                part.count(separator) and re.search(r"\d[-/.:]\d\d?[-/.:]\d", part)
                for cell in cells
                for part in cell.split("\n")[1:]
            ):
                raise csv.Error
            yield Row(line, [cell.strip() for cell in cells])
            line = following
    except csv.Error:
        raise UserError(
            f"{name}, line {line}: a double quote opens and does not close, or a cell is far too long. "
            "Correct that line."
        ) from None


def _lines(path: Path, form: TableFormat) -> Iterator[str]:
    with text_of(path, form) as text:
        for number, line in enumerate(iter(lambda: text.readline(LONGEST_LINE), ""), 1):
            if len(line) == LONGEST_LINE:
                raise UserError(f"{path}, line {number} is over {LONGEST_LINE:,} characters. Is it a table?")
            yield line.removeprefix("\ufeff")


def _open_text(path: Path, form: TableFormat) -> Table:
    lines = list(islice(_lines(path, form), HEAD_ROWS))
    if any("\0" in line for line in lines[:2]):
        raise _encoding_error(path, form)
    readings, faults = [], []
    for separator in SEPARATORS:
        if any(separator in line for line in lines):
            try:
                head = list(split_rows(lines, separator, str(path)))
            except UserError as fault:
                faults.append(fault)
                continue
            head = head[:-1] if len(lines) == HEAD_ROWS else head  # it may be cut short
            if layout := find_layout(head):
                readings.append((layout, head, separator))
    if not readings:
        raise faults[0] if faults else _no_table(str(path))
    layout, head, separator = max(
        readings, key=lambda reading: (reading[0].strength, bool(reading[0].header.cells))
    )
    return build_table(
        str(path), layout, head, lambda: split_rows(_lines(path, form), separator, str(path)), separator
    )


def as_cell(value: object) -> Cell:
    """A workbook's or data frame's value. Times become ISO text, so that one reader serves every kind of file."""
    if isinstance(value, str):
        return value.strip()
    if value is None or value != value:
        return ""
    if isinstance(value, int | float):
        return float(value) if abs(value) < 2**53 else str(value)
    if isinstance(value, timedelta) and timedelta() <= value < timedelta(days=1):
        return str(value)
    return value.isoformat() if isinstance(value, date | time) else str(getattr(value, "value", value))


def _open_workbook(path: Path, form: TableFormat) -> Table:
    try:
        import python_calamine as calamine
    except ModuleNotFoundError as error:
        from trimtab.cli import missing_extra

        raise missing_extra(f"Reading the workbook {path}", "training", error) from None
    if zipfile.is_zipfile(path):
        _check_unpacked_size(path)
    try:
        with path.open("rb") as file, calamine.CalamineWorkbook.from_filelike(file) as book:
            names = [
                sheet.name for sheet in book.sheets_metadata if sheet.typ == calamine.SheetTypeEnum.WorkSheet
            ]
            wanted = [
                name for name in names if name.strip().casefold() == (form.sheet or "").strip().casefold()
            ]
            sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in wanted or names]
    except calamine.CalamineError as error:
        raise _damaged(path, error) from None
    tables = []
    for sheet in sheets:
        name = f"{path}, sheet {quoted(sheet.name)}"
        if (sheet.total_height + 1) * (sheet.total_width + 1) > MOST_SHEET_CELLS:
            raise UserError(f"{name} spans more than {MOST_SHEET_CELLS:,} cells. Save it as CSV.")

        def rows(sheet: calamine.CalamineSheet = sheet) -> Iterator[Row]:
            if sheet.height:
                cells: Iterable[Iterable[object]] = sheet.iter_rows(preserve_errors=True)
                for line, values in enumerate(cells, 1):
                    yield Row(line, [as_cell(value) for value in values])

        head = list(islice(rows(), HEAD_ROWS))
        if layout := find_layout(head):
            tables.append((name, layout, head, rows))
    tables = [table for table in tables if table[1].strength[1]] or tables
    if len(tables) > 1 or (form.sheet and not wanted and len(names) > 1):
        raise UserError(f"{path} has the sheets {listed(names)}. Choose one: {form.advice('sheet', 'NAME')}.")
    if not tables:
        raise _no_table(str(path))
    return build_table(*tables[0], separator=None)


def _no_table(name: str) -> UserError:
    return UserError(
        f"{name} holds no table. It needs a row of column names, then rows of values; "
        "in a text file, separated by commas, semicolons or tabs."
    )


def _damaged(path: Path, error: Exception) -> UserError:
    return UserError(f"{path} cannot be read as a workbook ({error}). Save it again, as .xlsx or CSV.")


def _check_unpacked_size(path: Path) -> None:
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(entry.file_size for entry in archive.infolist())
    except zipfile.BadZipFile as error:
        raise _damaged(path, error) from None
    if size > LARGEST_WORKBOOK:
        raise UserError(f"{path} unpacks to over {LARGEST_WORKBOOK // 10**9} GB. Save it as CSV.")
