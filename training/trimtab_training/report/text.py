"""Tables for the terminal."""

from collections.abc import Sequence

from trimtab.columns import aligned
from trimtab.page.markup import Figures, cell_text, numeric_columns

Row = Sequence[str | Figures | float | None]


def text_table(headers: Sequence[str], rows: Sequence[Row]) -> str:
    lines = [list(headers), *([cell_text(cell) for cell in row] for row in rows)]
    return "\n".join(aligned(lines, numeric_columns(len(headers), rows)))
