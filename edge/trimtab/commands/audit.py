from pathlib import Path
from typing import Any

import click

from trimtab.commands.options import json_option
from trimtab.commands.site_options import (
    TIME,
    cell,
    echo_json,
    echo_table,
    from_option,
    limit_option,
    site_argument,
    to_option,
)
from trimtab.errors import UserError
from trimtab.times import format_time


@click.command()
@site_argument
@click.option("--sensor", metavar="NAME", help="Only this sensor.")
@from_option
@to_option
@limit_option
@click.option("--events", is_flag=True, help="List what happened, instead of what was changed.")
@click.option(
    "--at", type=TIME, metavar="TIME", help="Trace the prediction of this time to its model and inputs."
)
@json_option
def command(
    site: Path,
    sensor: str | None,
    start: int | None,
    end: int | None,
    limit: int,
    events: bool,
    at: int | None,
    as_json: bool,
) -> None:
    """List each change of model, mode, lab and tag; or trace a past prediction."""
    from trimtab.service.client import flush_if_running
    from trimtab.site.load import load_site
    from trimtab.store.view import StoreView

    settings = load_site(site)
    flush_if_running(site)
    with StoreView(settings.state_dir) as view:
        # A sensor that has left the site file can still be looked into.
        if (sensor or at is not None) and not (sensor and view.models(sensor)):
            sensor = settings.sensor_name(sensor)
        if sensor and at is not None:
            if (trace := view.trace(sensor, at)) is None:
                raise UserError(f"{sensor} has no stored prediction at or before {format_time(at)}.")
            (echo_json if as_json else _echo_trace)(trace)
            return
        entries = (view.events if events else view.audit)(sensor, start, end, limit)[::-1]
    if as_json:
        echo_json([entry._asdict() | {"time": format_time(entry.time)} for entry in entries])
    else:
        echo_table(("time", "sensor", "kind", "what"), [(format_time(e.time), *e[1:4]) for e in entries])


def _echo_trace(trace: dict[str, Any]) -> None:
    for key, value in trace.items():
        if key != "inputs":
            click.echo(f"{key:<10}{cell(', '.join(value) or None if isinstance(value, list) else value)}")
    if trace["inputs"]:
        echo_table(("input", "value"), trace["inputs"].items())
    else:
        click.echo("Only one prediction a minute is left of that time, without inputs; see `keep.scans_mb`.")
