from collections import Counter
from pathlib import Path
from typing import Any

import click

from trimtab.commands.options import EXISTING_PATH, json_option
from trimtab.commands.site_options import (
    SAMPLE_TIME,
    cell,
    echo_json,
    echo_table,
    from_option,
    limit_option,
    sensor_option,
    site_argument,
    to_option,
)
from trimtab.errors import UserError
from trimtab.files.command_line import lab_format_options
from trimtab.service.client import ask
from trimtab.times import format_time

LABS_PER_REQUEST = 500
REJECTIONS_SHOWN = 10


@click.group()
def command() -> None:
    """Give labs to the running service, take them back, or list them."""


@command.command()
@site_argument
@sensor_option
@click.option(
    "--sample-time", type=SAMPLE_TIME, required=True, metavar="TIME", help="When the sample was taken."
)
@click.option("--value", type=float, required=True, help="The lab's result.")
@click.option(
    "--id", "lab_id", help="By default the sample time. A known id with a new value is a correction."
)
@json_option
def add(
    site: Path, sensor: str | None, sample_time: int, value: float, lab_id: str | None, as_json: bool
) -> None:
    """Add or correct one lab."""
    ack = ask(site, "lab_add", sensor=sensor, sample_time=sample_time, value=value, id=lab_id)
    if as_json:
        echo_json(ack)
    if ack["status"] == "rejected":
        raise UserError(f"Lab {ack['id']} is rejected: {ack['reason']}.")
    if not as_json:
        click.echo(f"Lab {ack['id']}: {ack['status']}{'; ' + ack['reason'] if ack['reason'] else ''}.")


@command.command("import")
@site_argument
@click.argument("file", type=EXISTING_PATH)
@sensor_option
@lab_format_options
@json_option
def import_file(
    site: Path, file: Path, sensor: str | None, lab_settings: dict[str, Any], as_json: bool
) -> None:
    """Add the labs in a CSV file or workbook. Importing it again adds nothing twice."""
    from trimtab.files import Notes, read_labs
    from trimtab.site.load import load_site

    notes = Notes()
    rows = read_labs(file, load_site(site).sensor(sensor).labs.format.overridden(lab_settings), notes)
    acks = []
    for start in range(0, len(rows), LABS_PER_REQUEST):
        batch = rows[start : start + LABS_PER_REQUEST]
        acks += ask(site, "lab_import", sensor=sensor, file=file.name, rows=[row._asdict() for row in batch])
    counts = Counter(ack["status"] for ack in acks)
    if as_json:
        echo_json({"counts": counts, "labs": acks, "notes": notes.lines()})
    else:
        for line in notes.lines():
            click.echo(line)
        summary = ", ".join(f"{count} {status}" for status, count in counts.items())
        click.echo(f"{file}: {summary or 'no labs'}.")
        for reason, count in Counter(a["reason"] for a in acks if a["status"] == "accepted").items():
            if reason:
                click.echo(f"{count} of them: {reason}.")
    faults = [
        f"{row.place}: lab {cell(row.id)} is rejected: {ack['reason']}."
        for row, ack in zip(rows, acks, strict=True)
        if ack["status"] == "rejected"
    ]
    if faults:
        raise UserError("\n".join([*faults[:REJECTIONS_SHOWN], "The other labs are stored."]))


@command.command()
@site_argument
@click.argument("lab_id", metavar="ID")
@sensor_option
def withdraw(site: Path, lab_id: str, sensor: str | None) -> None:
    """Take a lab back, as if it had never come. `trimtab lab list` shows the ids."""
    click.echo(ask(site, "lab_withdraw", sensor=sensor, id=lab_id)["text"])


@command.command("list")
@site_argument
@sensor_option
@from_option
@to_option
@limit_option
@json_option
def list_labs(
    site: Path, sensor: str | None, start: int | None, end: int | None, limit: int, as_json: bool
) -> None:
    """List labs by sample time, each beside what was predicted for it."""
    from trimtab.site.load import load_site
    from trimtab.store.view import StoreView

    settings = load_site(site)
    with StoreView(settings.state_dir) as view:
        labs = [
            lab._asdict()
            | {"sample_time": format_time(lab.sample_time), "result_time": format_time(lab.result_time)}
            for lab in view.labs(settings.sensor_name(sensor), start, end, limit)
        ]
    if as_json:
        echo_json(labs)
    else:
        keys = ("id", "sample_time", "value", "predicted", "status", "source")
        echo_table(keys, [[lab[key] for key in keys] for lab in labs])
