"""Where a table's header and data are, among title rows, units rows and empty ones."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from trimtab.errors import UserError
from trimtab.files.notes import listed, quoted
from trimtab.files.numbers import Cell, is_number
from trimtab.files.stamps import as_text, kind_of_time

HEAD_ROWS = 200  # the header must lie within them
MOST_COLUMNS = 5000

_TIME_NAME = re.compile(
    r"(?:sampled?|sampling|result|local|utc|event|source|date)?"
    r"(?:t|ts|time|date|datum|zeit|uhrzeit|fecha|hora|heure|tijd|epoch|unix|day|at)"
    r"(?:stamp|stempel|punkt|string|utc|local|ms|s)*"
)
_UNIT = re.compile(
    r"[\[(].*[\])]|\S{0,4}[%\u00b0/]\S{0,4}|-|[Uu]nits?|[dmyhsDMYHS.:/\- ]{8,}|"
    r"[kKmM]?(?:Pa|W|Wh|A|V|g|m|Nm?)|m?barg?|psi[ag]?|rpm|pp[mb]|deg ?[CF]|Hz|m[3\u00b3]"
)
_BRACKETS = re.compile(r"[\[(][^\[(]*?[\])]")


class Row(NamedTuple):
    line: int
    cells: list[Cell]


def plain(name: str) -> str:
    """A name without its case, spaces and punctuation."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold()))


def bare_name(name: str) -> str:
    """The same, and without a unit in brackets."""
    return plain(_BRACKETS.sub("", name)) or plain(name)


def is_time_name(name: str) -> bool:
    return bool(_TIME_NAME.fullmatch(bare_name(name)))


@dataclass(frozen=True)
class Table:
    name: str  # as messages call it
    columns: tuple[str, ...]  # empty text where a column has no name
    units: tuple[str, ...]
    head: list[Row]  # the first data rows, each as wide as the columns
    rows: Callable[[], Iterator[Row]]  # all of them
    separator: str | None = None  # None: not a text file

    def place(self, line: int) -> str:
        return f"{self.name}, {'line' if self.separator else 'row'} {line}"

    def sample(self, column: int) -> list[Cell]:
        return [row.cells[column] for row in self.head if row.cells[column] != ""]

    def matches(self, name: str) -> list[int]:
        for simplify in (str.strip, plain, bare_name):
            wanted = simplify(name)
            if found := [
                at for at, column in enumerate(self.columns) if wanted and simplify(column) == wanted
            ]:
                return found
        return []

    def column(self, name: str, advice: str) -> int:
        found = self.matches(name)
        if len(found) != 1:
            raise UserError(
                f"{self.name} has {'more than one' if found else 'no'} column {quoted(name)}. "
                f"Its columns are {listed(filter(None, self.columns))}. Name one of them: {advice}."
            )
        return found[0]

    def named(self, names: Sequence[str]) -> int | None:
        """The column with the first of these plain names that is there."""
        bare = [bare_name(column) for column in self.columns]
        return next((bare.index(name) for name in names if name in bare), None)

    @property
    def usual_mark(self) -> str | None:
        """The decimal mark that goes with this kind of file. Programs that write ISO times group no digits."""
        if self.separator == ";" and any("," in str(cell) for row in self.head for cell in row.cells):
            return ","
        by_program = any(
            re.match(r"\d{4}-\d\d-\d\dT", str(cell)) for row in self.head[:1] for cell in row.cells
        )
        return "." if self.separator == "," or by_program else None


def fitted(row: Row, width: int, place: Callable[[int], str]) -> Row:
    if len(row.cells) == width:
        return row
    if extra := [cell for cell in row.cells[width:] if cell != ""]:
        raise UserError(
            f"{place(row.line)} has {len(row.cells)} cells, but the header has {width}: {quoted(extra[0])} "
            "is left over. If a number or a text holds the separator, put it in double quotes."
        )
    return Row(row.line, row.cells[:width] + [""] * (width - len(row.cells)))


class Layout(NamedTuple):
    header: Row
    units: Row | None
    first_line: int  # of the data
    strength: tuple[int, int]  # how much this looks like a table: rows with a time, rows with a number


def _filled(row: Row) -> set[int]:
    return {at for at, cell in enumerate(row.cells) if cell != ""}


def _unit_share(row: Row) -> float:
    texts = [text for text in map(as_text, row.cells) if text and not is_time_name(text)]
    return sum(bool(_UNIT.fullmatch(text)) for text in texts) / max(1, len(texts))


def find_layout(head: Sequence[Row]) -> Layout | None:
    """The data starts where one column turns to times (failing that, numbers) under a row that can name it."""
    rows = [row for row in head if len(_filled(row)) > 1]
    if not rows:
        return None
    left = [list(enumerate(row.cells[:50])) for row in rows]
    timed = [{at for at, cell in row if kind_of_time(cell) in ("moment", "date", "clock")} for row in left]
    keyed = timed
    if sum(map(bool, timed)) < max(1, len(rows) / 4) and not timed[-1]:
        keyed = [{at for at, cell in row if cell != "" and is_number(cell)} for row in left]
    votes = Counter(at for columns in keyed for at in columns)
    if not votes:
        header = max(rows, key=lambda row: len(_filled(row)))
        return Layout(header, None, header.line + 1, (0, 0))
    key = min(votes, key=lambda at: (votes[at] < max(votes.values()) / 2, at))
    data = [row for row, columns in zip(rows, keyed, strict=True) if key in columns]
    used = set().union(*map(_filled, data[-20:]))
    lines = {row.line for row in data}
    strength = (len(data) if keyed is timed else 0, len(data))

    def merit(row: Row) -> tuple[bool, ...]:
        names = [as_text(row.cells[at]) for at in _filled(row)]
        values = [name for name in names if not is_time_name(name)]
        return (
            len(_filled(row) & used) >= len(used - {key}),
            not any(map(kind_of_time, (name for name in names if not is_number(name)))),
            _unit_share(row) < 0.5,
            len(set(values)) == len(values),
            len(values) < len(names),
            not any(name.endswith(":") for name in names),
            not any(map(is_number, names)),
        )

    # A title may hold a date too, so the data starts after the best header, not at the first date.
    last_start = data[min(len(data) - 1, 10)].line
    headers = [row for row in rows if row.line < last_start and row.line not in lines]
    headers = [row for row in headers if row.line < data[0].line or all(merit(row)[:5])]
    if not headers:
        return Layout(Row(0, []), None, data[0].line, strength)
    header = max(headers, key=lambda row: (merit(row), len(_filled(row) & used)))
    first = next(row.line for row in data if row.line > header.line)
    between = [row for row in head if header.line < row.line < first and _filled(row)]
    # Neither a row of blanks nor one whose time is faulty may be taken for units.
    first = min([first, *(row.line for row in between if _is_data(row, key))])
    between = [row for row in between if row.line < first]
    return Layout(header, max(between, key=_unit_share, default=None), first, strength)


def _is_data(row: Row, key: int) -> bool:
    has_digit = key < len(row.cells) and any(map(str.isdigit, as_text(row.cells[key])))
    return has_digit and (any(map(is_number, row.cells)) or kind_of_time(row.cells[key]) is not None)


def build_table(
    name: str, layout: Layout, head: list[Row], rows: Callable[[], Iterator[Row]], separator: str | None
) -> Table:
    if not layout.header.cells:
        raise UserError(f"{name} has no header. Put a row of column names above line {layout.first_line}.")
    width = len(layout.header.cells)
    if width > MOST_COLUMNS:
        raise UserError(f"{name} has {width:,} columns; the limit is {MOST_COLUMNS:,}. Export fewer tags.")

    def texts(row: Row | None) -> tuple[str, ...]:
        cells = [" ".join(as_text(cell).splitlines()) for cell in row.cells] if row else []
        return tuple(cells + [""] * width)[:width]

    def data(source: Iterator[Row]) -> Iterator[Row]:
        for row in source:
            if row.line >= layout.first_line and row.cells.count("") < len(row.cells):
                yield fitted(row, width, table.place)

    table = Table(name, texts(layout.header), texts(layout.units), [], lambda: data(rows()), separator)
    table.head.extend(data(iter(head)))
    return table
