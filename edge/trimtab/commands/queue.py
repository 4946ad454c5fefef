from pathlib import Path

import click

from trimtab.commands.options import PATH
from trimtab.commands.site_options import sensor_option, site_argument


@click.group()
def command() -> None:
    """The labs, with their tags, that are kept for retraining."""


@command.command()
@site_argument
@sensor_option
@click.option("--out", type=PATH, required=True, help="The file for `trimtab retrain --queue`.")
def export(site: Path, sensor: str | None, out: Path) -> None:
    """Write the retraining data to a file. Nothing is deleted."""
    from trimtab.site.load import load_site
    from trimtab.store.export import export_queue
    from trimtab.store.models import live_bundle_path

    settings = load_site(site)
    name = settings.sensor_name(sensor)
    click.echo(f"Wrote {export_queue(settings, name, out)} labs to {out}.")
    click.echo(f"Next: trimtab retrain {live_bundle_path(settings, name)} --queue {out} --out NEW_BUNDLE")
