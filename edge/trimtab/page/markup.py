"""HTML from plain values. Every `str` is escaped, so a tag's name stays text wherever it is shown."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from html import escape
from importlib.resources import files
from typing import Literal, Protocol, TypeAlias

Level = Literal["ok", "warn", "alarm"]
DASH = "\N{EN DASH}"


@dataclass(frozen=True, slots=True)
class Html:
    """Markup that is already safe. It is not a `str`, so it cannot be mistaken for one."""

    source: str


Content: TypeAlias = "str | Html | Iterable[Content] | None"
Cell: TypeAlias = str | Html | float | None


@dataclass(frozen=True, slots=True)
class Figures:
    """A table cell of digits that are already formatted. It lines up on the right, as numbers do."""

    text: str


class Drawing(Protocol):
    def render(self, description: str) -> Html: ...


def render(content: Content) -> str:
    if content is None:
        return ""
    if isinstance(content, Html):
        return content.source
    if isinstance(content, str):
        return escape(content, quote=False)
    return "".join(map(render, content))


def tag(name: str, /, *children: Content, **attributes: str | float | None) -> Html:
    """`class_` becomes `class`, `aria_label` becomes `aria-label`, and None leaves an attribute out."""
    written = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{escape(str(value))}"'
        for key, value in attributes.items()
        if value is not None
    )
    return Html(f"<{name}{written}>{render(children)}</{name}>")


def number(value: float | None, digits: int = 4) -> str:
    """That many significant digits, in plain notation where it is readable.

    Only counts get commas: in much of the world, a reading of 1,059 is a little over one.
    """
    if value is None or not math.isfinite(value):
        return DASH
    if isinstance(value, int):
        return f"{value:,}"
    if value == 0:
        return "0"
    magnitude = math.floor(math.log10(abs(value)))
    if not -5 <= magnitude < 9:
        return f"{value:.{digits - 1}e}"
    return f"{value:.{max(digits - 1 - magnitude, 0)}f}"


def percent(share: float | None, decimals: int = 0) -> str:
    return DASH if share is None or not math.isfinite(share) else f"{share:z.{decimals}%}"


def shown_time(iso_time: str | None) -> str:
    """`2026-03-01T14:00:00Z` as `2026-03-01 14:00:00`."""
    return iso_time[:19].replace("T", " ") if iso_time else DASH


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def cell_text(cell: str | Figures | float | None) -> str:
    if isinstance(cell, Figures):
        return cell.text
    return cell if isinstance(cell, str) else number(cell)


def is_numeric(cell: Cell | Figures) -> bool:
    return isinstance(cell, int | float | Figures)


def _shown(cell: Cell | Figures) -> Content:
    return cell if isinstance(cell, Html) else cell_text(cell)


def table_row(cells: Sequence[Cell | Figures], class_: str | None = None) -> Html:
    return tag(
        "tr",
        [
            tag("td", _shown(cell), class_="number" if cell is None or is_numeric(cell) else None)
            for cell in cells
        ],
        class_=class_,
    )


def table_of_rows(headers: Sequence[str], numeric: Sequence[bool], rows: Iterable[Html]) -> Html:
    head = [
        tag("th", header, scope="col", class_="number" if right else None)
        for header, right in zip(headers, numeric, strict=True)
    ]
    return tag("div", tag("table", tag("thead", tag("tr", head)), tag("tbody", rows)), class_="table")


def numeric_columns(count: int, rows: Sequence[Sequence[Cell | Figures]]) -> list[bool]:
    return [all(row[i] is None or is_numeric(row[i]) for row in rows) for i in range(count)]


def table(headers: Sequence[str], rows: Iterable[Sequence[Cell | Figures]]) -> Html:
    listed = list(rows)
    return table_of_rows(headers, numeric_columns(len(headers), listed), map(table_row, listed))


def facts(values: Mapping[str, Cell], class_: str = "facts") -> Html:
    pairs = [tag("div", tag("dt", label), tag("dd", _shown(value))) for label, value in values.items()]
    return tag("dl", pairs, class_=class_)


def tiles(values: Mapping[str, tuple[Content, Content]]) -> Html:
    """Under each label, a large figure and a small remark."""
    cells = {label: tag("span", large, tag("small", small)) for label, (large, small) in values.items()}
    return facts(cells, "tiles")


def meter(start: float, end: float, pointer: float | None = None, level: Level = "ok") -> Html:
    """A small bar. Places are shares of its width."""
    bar = tag("i", style=f"left:{start:.1%};width:{end - start:.1%}")
    mark = None if pointer is None else tag("b", style=f"left:{min(max(pointer, 0), 1):.1%}")
    return tag("span", bar, mark, class_=f"meter {level}")


def bullets(lines: Iterable[Content]) -> Html | None:
    items = [tag("li", line) for line in lines]
    return tag("ul", items) if items else None


def section(title: str, *children: Content) -> Html:
    return tag("section", tag("h2", title), children)


def figure(drawing: Drawing, caption: str) -> Html:
    return tag("figure", drawing.render(caption), tag("figcaption", caption))


def banner(headline: str, *children: Content, level: Level) -> Html:
    return tag("div", tag("strong", headline), tag("div", children), class_=f"banner {level}")


@cache
def asset(name: str) -> str:
    return files("trimtab.page").joinpath(name).read_text(encoding="utf-8")


def document(title: str, *body: Content, script: str | None = None) -> str:
    """A whole page. It may load nothing from another host; `script` is a path on the same server."""
    policy = (
        "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'"
    )
    if script:
        policy += "; script-src 'self'; connect-src 'self'"
    head = [
        Html(
            '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
            f'<meta http-equiv="Content-Security-Policy" content="{policy}"><link rel="icon" href="data:,">'
        ),
        tag("title", title),
        tag("style", Html(asset("style.css"))),
        tag("script", src=script, defer="") if script else None,
    ]
    page = tag(
        "html",
        tag("head", head),
        tag("body", tag("main", body), class_="live" if script else None),
        lang="en",
    )
    return f"<!doctype html>\n{page.source}\n"
