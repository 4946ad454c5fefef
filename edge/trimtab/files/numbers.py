"""Numbers as people write them. Only `1,234` and `1.234` depend on the file's decimal mark."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from itertools import islice

from trimtab.errors import UserError
from trimtab.files.formats import TableFormat
from trimtab.files.notes import quoted

Cell = str | float  # text has no space around it, and is empty where the cell is blank

MARKS = {"point": ".", "comma": ","}
OTHER_MARK = {".": ",", ",": "."}
STATES = {"true": 1.0, "false": 0.0, "on": 1.0, "off": 0.0}
ENOUGH_CELLS = 2000  # to judge a file's decimal mark by

_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_WITH_MARK = {
    mark: re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:(?:[{other}]\d\d)*[{other}]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)"
        r"(?:[eE][+-]?\d+)?"
    )
    for mark, other in OTHER_MARK.items()
}
_GROUP_SPACE = re.compile(r"(?<=\d)[\s'\u2019](?=\d{3}(?!\d))")
_DECORATION = re.compile(r"""^'|^="|"$|\s?%$""")
_NEGATIVE = re.compile(r"\(([\d.,]+)\)|([\d.,]+)-")
_TO_ASCII = {0xFEE0 + code: code for code in range(33, 127)} | {0x2212: ord("-")}  # full-width forms, minus
_LONGEST = 64


def _bare(text: str) -> str:
    text = _DECORATION.sub("", _GROUP_SPACE.sub("", text.translate(_TO_ASCII)))
    negative = _NEGATIVE.fullmatch(text)
    return f"-{negative[1] or negative[2]}" if negative else text


def read_number(cell: Cell, mark: str) -> float:
    """NaN unless the cell holds a finite number."""
    if isinstance(cell, str):
        text = _bare(cell) if len(cell) <= _LONGEST else ""
        for decimal in (mark, OTHER_MARK[mark]):
            if _WITH_MARK[decimal].fullmatch(text):
                cell = float(text.replace(OTHER_MARK[decimal], "").replace(decimal, "."))
                break
        else:
            return STATES.get(text.lower(), math.nan)
    return cell if math.isfinite(cell) else math.nan


def is_number(cell: Cell) -> bool:
    return not math.isnan(read_number(cell, "."))


def find_decimal_mark(cells: Iterable[tuple[str, Cell]], usual: str | None, form: TableFormat) -> str:
    """The mark that (place, cell) pairs show. `usual` is the file's likely mark, trusted only for decimals."""
    if form.decimal:
        return MARKS[form.decimal]
    proofs: Counter[str] = Counter()
    doubts: Counter[str] = Counter()
    examples: dict[str, str] = {}
    marked = (
        (place, _bare(cell.lstrip("<>=\u2264\u2265 ")))
        for place, cell in cells
        if isinstance(cell, str) and ("." in cell or "," in cell) and len(cell) <= _LONGEST
    )
    for place, text in islice((pair for pair in marked if is_number(pair[1])), ENOUGH_CELLS):
        if either := _EITHER.fullmatch(text):
            doubts[either[1]] += 1
            examples.setdefault(either[1], f"{place}: {quoted(text)}")
        else:
            proofs["." if _WITH_MARK["."].fullmatch(text) else ","] += 1
    mark = proofs.most_common(1)[0][0] if proofs else usual or next(iter(doubts), ".")
    other = OTHER_MARK[mark]
    doubtful = None
    if doubts[other] and (proofs[other] or doubts[other] > 10 * proofs[mark]):
        doubtful = other
    elif doubts[mark] and not proofs and not usual:
        doubtful = mark
    if doubtful:
        raise UserError(
            f"{examples[doubtful]} could have three decimals or a thousands separator, and the file does not "
            f"settle it. Name the decimal mark: {form.advice('decimal', 'point|comma')}."
        )
    return mark
