from pathlib import Path

import click

from trimtab.commands.site_options import site_argument
from trimtab.service.client import ask

ACTIONS = {
    "out": "The instrument is under maintenance: treat its tag as failed, and learn nothing from it.",
    "in": "The same instrument is back.",
    "replaced": "A new instrument is in, and may read differently: be uncertain until a lab has been seen with it.",
}


@click.group()
def command() -> None:
    """Tell the service about instrument work."""


def _add(action: str) -> None:
    @command.command(action, help=ACTIONS[action])
    @site_argument
    @click.argument("tag")
    def mark(site: Path, tag: str) -> None:
        click.echo(ask(site, "tag", tag=tag, action=action))


for _action in ACTIONS:
    _add(_action)
