"""Tables for the terminal."""

from collections.abc import Sequence

from trimtab.page.markup import Figures, cell_text, numeric_columns

Row = Sequence[str | Figures | float | None]


def text_table(headers: Sequence[str], rows: Sequence[Row]) -> str:
    lines = [list(headers), *([cell_text(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    numeric = numeric_columns(len(headers), rows)
    return "\n".join(
        "  ".join(
            text.rjust(width) if right else text.ljust(width)
            for text, width, right in zip(line, widths, numeric, strict=True)
        ).rstrip()
        for line in lines
    )
