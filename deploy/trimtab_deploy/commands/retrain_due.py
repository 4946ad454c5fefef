import sys
from pathlib import Path

import click

from trimtab.commands.options import PATH
from trimtab.errors import UserError
from trimtab.service.client import ask
from trimtab_deploy.retraining import retrain_sensor


@click.command("retrain-due")
@click.argument("site", type=PATH)
def command(site: Path) -> None:
    """Retrain each sensor that is due, unless it has `retrain: false`, and install the result as its candidate.

    The candidate runs in shadow until it is promoted. The systemd timer runs this command each hour.
    """
    sensors = ask(site, "status")["sensors"]
    due = [
        name for name, sensor in sensors.items() if sensor["retrain"]["due"] and sensor["retrain"]["enabled"]
    ]
    if not due:
        click.echo("No sensor is due for retraining.")
    failed = [name for name in due if not _retrained(site, name)]
    sys.exit(1 if failed else 0)


def _retrained(site: Path, sensor: str) -> bool:
    try:
        bundle = retrain_sensor(site, sensor, shadow=True)
    except UserError as error:
        click.echo(f"Error: {sensor}: {error}", err=True)
        return False
    click.echo(f"{sensor}: model {bundle.manifest.id} is now the candidate.")
    return True
