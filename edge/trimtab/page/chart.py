"""Charts as inline SVG, for the status page and the reports alike.

A chart's size in bytes depends on its width, not on its data. A long line is drawn through the lowest and
the highest value of each pixel column, so no spike is lost, and dots that share a pixel are drawn once.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from trimtab.arrays import Floats, Ints
from trimtab.page.axes import Ticks, number_ticks, time_ticks
from trimtab.page.markup import Html, tag

Shape = Literal["band", "line", "dots", "spans"]
Scale = Callable[[Floats], Floats]

_CHARACTER = 6.6  # pixels; a generous width for the axes' type
_TOP, _RIGHT = 8, 20


@dataclass(frozen=True)
class _Layer:
    shape: Shape
    x: Floats
    y: Floats
    second: Floats | None  # a band's upper edge, or a span's end
    style: str
    label: str | None


@dataclass
class Chart:
    """A `style` is a class in style.css: main, ink, muted, warn, alarm, or s1 to s9. NaN leaves a gap."""

    x_label: str = ""
    y_label: str = ""
    time: bool = False  # x is in milliseconds
    width: int = 900
    height: int = 260
    x_range: tuple[float, float] | None = None
    y_range: tuple[float, float] | None = None  # what lies outside is drawn on the edge
    rows: Sequence[str] = ()  # names for y = 0, 1, 2 ..., from the top, in place of numbers
    _layers: list[_Layer] = field(default_factory=list)
    _levels: list[float] = field(default_factory=list)

    def line(self, x: ArrayLike, y: ArrayLike, label: str | None = None, style: str = "main") -> Self:
        return self._add("line", x, y, None, style, label)

    def dots(self, x: ArrayLike, y: ArrayLike, label: str | None = None, style: str = "ink") -> Self:
        return self._add("dots", x, y, None, style, label)

    def band(
        self, x: ArrayLike, low: ArrayLike, high: ArrayLike, label: str | None = None, style: str = "main"
    ) -> Self:
        return self._add("band", x, low, high, style, label)

    def spans(
        self, start: ArrayLike, end: ArrayLike, y: ArrayLike, label: str | None = None, style: str = "main"
    ) -> Self:
        """Horizontal bars."""
        return self._add("spans", start, y, end, style, label)

    def level(self, y: float) -> Self:
        self._levels.append(y)
        return self

    def _add(
        self,
        shape: Shape,
        x: ArrayLike,
        y: ArrayLike,
        second: ArrayLike | None,
        style: str,
        label: str | None,
    ) -> Self:
        other = None if second is None else np.asarray(second, float)
        layer = _Layer(shape, np.asarray(x, float), np.asarray(y, float), other, style, label)
        if np.isfinite(layer.y).any():
            self._layers.append(layer)
        return self

    def _values(self, second_of: Shape) -> list[Floats]:
        return [each.second for each in self._layers if each.shape == second_of and each.second is not None]

    def _y_axis(self) -> tuple[float, float, Ticks]:
        if self.rows:
            return len(self.rows) - 0.5, -0.5, [(row, _shortened(name)) for row, name in enumerate(self.rows)]
        values = [*(layer.y for layer in self._layers), *self._values("band"), np.array(self._levels)]
        low, high = padded_range([np.array(self.y_range)] if self.y_range else values, 0.04)
        return low, high, number_ticks(low, high, max(self.height // 32, 3))

    def render(self, description: str) -> Html:
        x_values = [*(layer.x for layer in self._layers), *self._values("spans")]
        x_low, x_high = padded_range(
            [np.array(self.x_range)] if self.x_range else x_values, 0.004 if self.time else 0.04, self.time
        )
        y_low, y_high, y_ticks = self._y_axis()
        left = round(max(max(len(name) for _, name in y_ticks), 5) * _CHARACTER) + (
            28 if self.y_label else 12
        )
        right, bottom = self.width - _RIGHT, self.height - (40 if self.x_label else 24)
        x_ticks = (time_ticks if self.time else number_ticks)(
            x_low, x_high, max((right - left) // (75 if self.time else 52), 3)
        )

        def across(x: ArrayLike) -> Floats:
            return np.asarray(np.interp(np.asarray(x, float), (x_low, x_high), (left, right)))

        def up(y: ArrayLike) -> Floats:
            share = np.clip((np.asarray(y, float) - y_low) / (y_high - y_low), 0, 1)
            return np.asarray(bottom - share * (bottom - _TOP))

        xs, ys = across([at for at, _ in x_ticks]), up([at for at, _ in y_ticks])
        grid = [f"M{x:.1f} {_TOP}V{bottom}" for x in xs] + [f"M{left} {y:.1f}H{right}" for y in ys]
        turned = f"translate(13 {bottom // 2}) rotate(-90)"
        drawing = tag(
            "svg",
            tag("path", d="".join(grid), class_="grid"),
            tag("path", d=f"M{left} {_TOP}V{bottom}H{right}", class_="axis"),
            [tag("text", name, x=round(x), y=bottom + 16) for x, (_, name) in zip(xs, x_ticks, strict=True)],
            [
                tag("text", name, x=left - 6, y=round(y) + 4, class_="end")
                for y, (_, name) in zip(ys, y_ticks, strict=True)
            ],
            tag("text", self.x_label, x=(left + right) // 2, y=self.height - 5),
            tag("text", _shortened(self.y_label, bottom // 6), transform=turned),
            [
                tag(
                    "path",
                    d=_path(layer, across, up),
                    class_=f"{layer.shape} {layer.style}{_crowding(layer)}",
                )
                for layer in self._layers
            ],
            [tag("path", d=f"M{left} {y:.1f}H{right}", class_="level") for y in up(self._levels)],
            viewBox=f"0 0 {self.width} {self.height}",
            role="img",
            aria_label=description,
        )
        keys = [
            tag("span", tag("i", class_=f"{layer.shape} {layer.style}"), layer.label)
            for layer in self._layers
            if layer.label
        ]
        return tag("div", tag("div", keys, class_="legend") if keys else None, drawing, class_="chart")


def padded_range(series: Sequence[Floats], margin: float, time: bool = False) -> tuple[float, float]:
    """The least and greatest finite value, moved apart so that the range is never empty."""
    finite = [values for each in series if len(values := each[np.isfinite(each)])]
    low = min((float(values.min()) for values in finite), default=0.0)
    high = max((float(values.max()) for values in finite), default=1.0)
    low, high = max(low, -1e300), min(high, 1e300)
    if time:
        pad = max((high - low) * margin, 1000)
    elif high - low > 1e-9 * abs(high) + 1e-300:
        pad = (high - low) * margin
    else:
        pad = abs(high) * 0.05 or 1
    return low - pad, high + pad


def _shortened(text: str, most: int = 34) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def _crowding(layer: _Layer) -> str:
    """Many dots are drawn smaller, and a line that fills an area is drawn lighter, so that neither hides the rest."""
    if layer.shape == "line" and len(layer.y) > 2000:
        return (
            " crowded"
            if np.nansum(np.abs(np.diff(layer.y))) > 150 * np.ptp(padded_range([layer.y], 0))
            else ""
        )
    return " crowded" if layer.shape == "dots" and len(layer.x) > 400 else ""


def _points(x: Floats, y: Floats, each: str = "%.1f %.1f ") -> str:
    return each * len(x) % tuple(np.column_stack([x, y]).ravel().tolist())


def _runs(values: Floats) -> list[slice]:
    """The stretches with no NaN."""
    edges = np.flatnonzero(np.diff(np.isfinite(values), prepend=False, append=False))
    return [slice(start, end) for start, end in edges.reshape(-1, 2)]


def _column_starts(x: Floats) -> Ints:
    return np.flatnonzero(np.diff(np.floor(x), prepend=-1))


def _path(layer: _Layer, across: Scale, up: Scale) -> str:
    x, y = across(layer.x), up(layer.y)
    if layer.second is None:
        return _dots(x, y) if layer.shape == "dots" else _line(x, y)
    if layer.shape == "band":
        return _band(x, y, up(layer.second))
    start = np.floor(x)
    bars = np.unique(
        np.column_stack([start, y, np.maximum(np.ceil(across(layer.second)) - start, 1)]), axis=0
    )
    return "".join("M{:.0f} {:.1f}h{:.0f}".format(*bar) for bar in bars if np.isfinite(bar).all())


def _dots(x: Floats, y: Floats) -> str:
    pixels = np.unique(np.column_stack([x, y]).round()[np.isfinite(x + y)], axis=0)
    return _points(pixels[:, 0], pixels[:, 1], "M%d %dh0")


def _line(x: Floats, y: Floats) -> str:
    starts = _column_starts(x)
    if len(x) > 2 * len(starts):
        extremes = np.column_stack([np.fmin.reduceat(y, starts), np.fmax.reduceat(y, starts)])
        rising = y[starts] > y[np.append(starts[1:], len(y)) - 1]
        extremes[rising] = extremes[rising, ::-1]
        x, y = np.repeat(x[starts], 2), extremes.ravel()
    return "".join(f"M{_points(x[run], y[run])}h0" for run in _runs(y))


def _band(x: Floats, lower: Floats, upper: Floats) -> str:
    starts = _column_starts(x)
    x, lower, upper = x[starts], np.fmax.reduceat(lower, starts), np.fmin.reduceat(upper, starts)
    return "".join(
        f"M{_points(x[run], lower[run])}{_points(x[run][::-1], upper[run][::-1])}Z"
        for run in _runs(lower + upper)
    )
