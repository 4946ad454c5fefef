"""The status page: grey when all is well, with colour only for what needs attention."""

import asyncio
import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import Any

from trimtab.control.reasons import WORDS as CONTROL_REASONS
from trimtab.errors import UserError
from trimtab.page import sensor_panel
from trimtab.page.attention import Concern, once_each, sensor_concerns, site_concerns, worst
from trimtab.page.markup import (
    Cell,
    Content,
    Html,
    Level,
    banner,
    bullets,
    counted,
    document,
    section,
    shown_time,
    table,
    tag,
)
from trimtab.page.sensor_panel import flag
from trimtab.page.source import Source, Status, each_sensor, paced
from trimtab.page.stored import events_section, trend_section
from trimtab.times import parse_time

SCRIPT = "refresh.js"
_MOST_PANELS = 3  # a larger site gets a list, and a page for each sensor
_MOST_CONCERNS = 8


async def _from_disk(read: Callable[..., Html], *arguments: Any) -> Html:
    """When the disk is in trouble, the live values are needed most."""
    try:
        return await asyncio.to_thread(read, *arguments)
    except (UserError, OSError, sqlite3.Error) as error:
        return section("Stored history", tag("p", flag("unreadable", "warn"), f" {error}"))


def _attention(concerns: list[Concern]) -> Html | None:
    if not concerns:
        return None
    lines = once_each(concerns)
    if len(lines) > _MOST_CONCERNS:
        lines[_MOST_CONCERNS:] = [f"And {len(lines) - _MOST_CONCERNS} more."]
    return banner("Needs attention", bullets(lines), level=worst(concerns))


def _link_row(name: str, link: Status) -> list[Cell]:
    dropped = [f"{counted(count, 'message')} dropped ({cause})" for cause, count in link["dropped"].items()]
    level: Level = "alarm" if link["state"] != "up" else "warn" if link["warnings"] else "ok"
    remarks = "; ".join(filter(None, [link["reason"], *link["warnings"], *dropped]))
    return [name, link["address"], flag(link["state"], level), link["connects"], remarks]


def _links(site: Status) -> Html:
    rows = [_link_row(name, link) for name, link in site["links"].items()]
    return section("Links", table(["Link", "Address", "State", "Connects", "Remarks"], rows))


def _controller_row(name: str, controller: Status) -> list[Cell]:
    remarks = " ".join(CONTROL_REASONS[code] for code in controller["reasons"])
    level: Level = "warn" if controller["problem"] else "ok"
    values = [controller[key] for key in ("measurement", "setpoint", "actuator", "move")]
    return [
        name,
        *values,
        flag(controller["state"], level),
        controller["mode"],
        remarks,
    ]


def _controllers(site: Status) -> Html | None:
    headers = "Controller", "Measurement", "Setpoint", "Actuator", "Move", "State", "Mode", "Remarks"
    rows = [_controller_row(name, controller) for name, controller in site["controllers"].items()]
    return section("Controllers", table(headers, rows)) if rows else None


async def _panel(name: str, sensor: Status, trend: Html, titled: bool) -> Content:
    inputs = [sensor_panel.input_row(each, sensor) async for each in paced(sensor["inputs"])]
    beside = tag("div", sensor_panel.members(sensor), sensor_panel.learning(sensor), class_="stack")
    return [
        tag("h2", name, class_="sensor") if titled else None,
        sensor_panel.present_values(sensor),
        trend,
        tag("div", sensor_panel.inputs(inputs), beside, class_="columns"),
    ]


async def site_page(source: Source, state_dir: Path, only: str | None, span: str | None) -> str:
    """The whole site, or `only` one sensor."""
    site = source.site_status()
    concerns, rows, sensors = site_concerns(site), [], {}
    async for name, sensor in each_sensor(source, only):
        sensors[name] = sensor
        concerns += sensor_concerns(sensor, f"{name}: ")
        rows.append(sensor_panel.overview_row(name, sensor))
    panels, now = [], parse_time(site["time"])
    for name, sensor in sensors.items() if len(sensors) <= _MOST_PANELS else ():
        trend = await _from_disk(trend_section, state_dir, name, sensor["target"], span, now, bool(only))
        panels.append(await _panel(name, sensor, trend, titled=len(sensors) > 1))
    heading: Content = (
        [tag("a", site["site"], href="./"), " / ", *sensors] if len(sensors) == 1 else site["site"]
    )
    stamp = f"{shown_time(site['time'])} UTC · trimtab {site['version']} · read-only"
    view = [
        tag(
            "header",
            tag("h1", heading),
            tag("span", None if concerns else "All is well · ", stamp, class_="muted"),
        ),
        _attention(concerns),
        sensor_panel.overview(rows) if len(rows) > 1 else None,
        panels,
        None if only else _controllers(site),
        _links(site),
        await _from_disk(events_section, state_dir, only),
    ]
    lost = banner("The service does not answer", "What is shown below is old.", level="alarm")
    return document(
        f"{'Attention: ' if concerns else ''}{site['site']} · trimtab",
        tag("div", lost, id="lost", role="alert", hidden=""),
        tag("div", view, id="view"),
        script=SCRIPT,
    )
