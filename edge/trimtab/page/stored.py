"""The parts of the status page that come from disk. These calls block, so they run on a thread."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trimtab.page.markup import Html, section, shown_time, table, tag
from trimtab.page.sensor_panel import address
from trimtab.page.trend import trend_chart
from trimtab.store.view import StoreView
from trimtab.times import DAY, HOUR, MINUTE, format_time

SPANS = {
    "15min": 15 * MINUTE,
    "2h": 2 * HOUR,
    "12h": 12 * HOUR,
    "3d": 3 * DAY,
    "14d": 14 * DAY,
    "90d": 90 * DAY,
}
_POINTS = 600
_LABS_WANTED = 20
_READ_AT_ONCE = 3 * DAY
_MOST_LABS = 2000
_EVENTS = 10


def _fitting_span(view: StoreView, sensor: str, now: int) -> str:
    """The shortest that shows enough labs to judge by, or all that there is."""
    labs = view.labs(sensor, now - max(SPANS.values()), now, limit=_LABS_WANTED)
    reach = now - min((lab.sample_time for lab in labs), default=now - HOUR)
    return next(name for name, span in SPANS.items() if span >= reach)


def _predictions(view: StoreView, sensor: str, start: int, end: int) -> NDArray[Any]:
    """A few days at a time: sorting months of rows at once would hold Python's lock, and a scan with it."""
    starts = range(start, end, _READ_AT_ONCE)
    parts = [
        view.predictions(sensor, first, min(first + _READ_AT_ONCE - 1, end), limit=_POINTS // len(starts))
        for first in starts
    ]
    return np.concatenate(parts)


def trend_section(state_dir: Path, sensor: str, target: str, span: str | None, now: int, alone: bool) -> Html:
    """`alone`: the page shows only this sensor, and its links keep it so."""
    if span is None:
        with StoreView(state_dir) as view:
            span = _fitting_span(view, sensor, now)
    # A long trend is costly to read and barely moves, so it is drawn again less often.
    period = min(SPANS[span] // (5 * _POINTS), MINUTE)
    return _trend_until(state_dir, sensor, target, span, now - now % period + period, alone)


@lru_cache(maxsize=8)
def _trend_until(state_dir: Path, sensor: str, target: str, span: str, end: int, alone: bool) -> Html:
    with StoreView(state_dir) as view:
        scans = _predictions(view, sensor, end - SPANS[span], end)
        labs = view.labs(sensor, end - SPANS[span], end, limit=_MOST_LABS)
    labs = [lab for lab in labs if lab.status != "withdrawn"]
    chart = trend_chart(
        [scans[column] for column in ("time", "value", "low", "high", "quality")],
        np.array([lab.sample_time for lab in labs], np.int64),
        np.array([lab.value for lab in labs], float),
        np.array([lab.status in ("quarantined", "rejected") for lab in labs], bool),
        doubts_in_colour=False,
    )
    chart.width, chart.y_label = 1160, target
    choices = [
        tag(
            "a",
            name,
            href=address(sensor if alone else None, name),
            aria_current="true" if name == span else None,
        )
        for name in SPANS
    ]
    shown = np.isfinite(scans["value"]).any() or labs
    drawing = chart.render(f"Trend of {target}") if shown else tag("p", f"No values in the last {span}.")
    return tag("section", tag("nav", choices, aria_label="Span of the trend"), tag("h2", "Trend"), drawing)


def events_section(state_dir: Path, sensor: str | None) -> Html:
    """Accepted labs are left out: they are on the trend, and would crowd out all else."""
    with StoreView(state_dir) as view:
        recent = view.events(sensor, limit=20 * _EVENTS)
    events = [event for event in recent if event.kind != "lab_accepted"]
    rows: Sequence[Sequence[str | Html]] = [
        (tag("time", shown_time(format_time(event.time))), event.sensor or "site", event.text)
        for event in events[:_EVENTS]
    ]
    log = tag("div", table(["Time", "Of", "What happened"], rows), class_="log")
    return section("Events", log if rows else tag("p", "Nothing of note lately."))
