"""Lines up text for the terminal."""

from collections.abc import Sequence


def aligned(rows: Sequence[Sequence[str]], to_the_right: Sequence[bool] = ()) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    pads = [str.rjust if right else str.ljust for right in to_the_right or [False] * len(widths)]
    return [
        "  ".join(pad(text, width) for text, pad, width in zip(row, pads, widths, strict=True)).rstrip()
        for row in rows
    ]
