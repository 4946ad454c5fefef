from pathlib import Path

import click

from trimtab.commands.options import PATH, json_option
from trimtab.commands.site_options import echo_json, echo_table, sensor_option, site_argument
from trimtab.service.client import ask, install_model
from trimtab.times import format_time


@click.group()
def command() -> None:
    """Change a sensor's model while the service runs. The output makes no step."""


@command.command()
@site_argument
@click.argument("bundle", type=PATH)
@sensor_option
@click.option("--shadow", is_flag=True, help="Run it as a candidate beside the live model, until promoted.")
def install(site: Path, bundle: Path, sensor: str | None, shadow: bool) -> None:
    """Check a bundle and put it to use. If it fails its checks, the old one keeps running."""
    click.echo(install_model(site, sensor, bundle, shadow)["text"])


@command.command()
@site_argument
@sensor_option
def promote(site: Path, sensor: str | None) -> None:
    """Make the candidate the live model."""
    click.echo(ask(site, "model_promote", sensor=sensor)["text"])


@command.command()
@site_argument
@sensor_option
def rollback(site: Path, sensor: str | None) -> None:
    """Go back to the model that was live before this one."""
    click.echo(ask(site, "model_rollback", sensor=sensor)["text"])


@command.command()
@site_argument
@sensor_option
def discard(site: Path, sensor: str | None) -> None:
    """Stop running the candidate."""
    click.echo(ask(site, "model_discard", sensor=sensor)["text"])


@command.command("list")
@site_argument
@click.option("--sensor", metavar="NAME", help="Only this sensor.")
@json_option
def list_models(site: Path, sensor: str | None, as_json: bool) -> None:
    """List the installed models."""
    from trimtab.site.load import load_site
    from trimtab.store.view import StoreView

    settings = load_site(site)
    with StoreView(settings.state_dir) as view:
        rows = [
            (name, model.id, model.role, format_time(model.installed), model.flagged, str(model.path))
            for name in ([settings.sensor_name(sensor)] if sensor else settings.sensors)
            for model in view.models(name)
        ]
    headers = ("sensor", "id", "role", "installed", "flagged", "path")
    if as_json:
        echo_json([dict(zip(headers, row, strict=True)) for row in rows])
    else:
        echo_table(headers, rows)
