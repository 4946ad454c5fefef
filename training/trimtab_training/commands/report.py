"""`trimtab report`."""

import json
from pathlib import Path

import click

from trimtab.commands.options import PATH, json_option, parsed_with
from trimtab.commands.site_options import site_argument
from trimtab.errors import UserError
from trimtab.site.load import load_site
from trimtab.times import parse_time
from trimtab_training.commands.judging import judging_options
from trimtab_training.limit import Limit
from trimtab_training.progress import progress, showing_progress
from trimtab_training.report import describe
from trimtab_training.report.results import write_evidence
from trimtab_training.report.running_site import site_evidence

TIME = parsed_with(parse_time)


@click.command("report")
@site_argument
@click.option("--from", "start", type=TIME, help="UTC, unless it has an offset.  [default: the first scan]")
@click.option(
    "--to", "end", type=TIME, help="A bare date means the start of that day.  [default: the last scan]"
)
@click.option("--sensor", "sensors", metavar="NAME", multiple=True, help="Repeatable.  [default: all]")
@click.option("--out", type=PATH, default="report", metavar="DIR", help="Each sensor gets a folder in here.")
@judging_options
@json_option
def command(
    site: Path,
    start: int | None,
    end: int | None,
    sensors: tuple[str, ...],
    out: Path,
    limit: Limit | None,
    as_json: bool,
) -> None:
    """Show how the site's sensors did against the labs. The service need not be running.

    Writes predictions.csv, summary.json and report.html for each sensor.
    """
    if start is not None and end is not None and start >= end:
        raise click.UsageError("--from must be earlier than --to.")
    loaded = load_site(site)
    names = list(dict.fromkeys(map(loaded.sensor_name, sensors))) or list(loaded.sensors)
    if limit and len(names) > 1:
        raise click.UsageError("--threshold is in one sensor's units. Name that sensor with --sensor.")
    summaries, failures = {}, {}
    with showing_progress():
        for name in progress(names, "Reporting", "sensor"):
            try:
                evidence = site_evidence(loaded, name, start, end)
            except UserError as error:
                failures[name] = str(error)
            else:
                summaries[name] = write_evidence(f"{loaded.name}: {name}", evidence, out / name, limit)
    if not summaries:
        raise UserError(next(iter(failures.values()), f"{site} has no sensor to report on."))
    if as_json:
        click.echo(json.dumps({"sensors": summaries, "not_reported": failures}, indent=1))
        return
    parts = [
        f"{name}\n{describe(each)}\nReport: {out / name / 'report.html'}" for name, each in summaries.items()
    ]
    click.echo("\n\n".join([*parts, *(f"{name}\nNot reported: {why}" for name, why in failures.items())]))
