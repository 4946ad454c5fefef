from pathlib import Path

import click

from trimtab.commands.site_options import site_argument
from trimtab.errors import SiteError
from trimtab.service.client import ask
from trimtab.site.load import load_site


@click.command()
@site_argument
def command(site: Path) -> None:
    """Apply an edited site file. A faulty one changes nothing."""
    try:
        load_site(site)  # here too, since a file that is broken may not say where the service is
    except SiteError as error:
        raise SiteError(f"{error}\nNothing was changed.") from None
    click.echo("\n".join(ask(site, "reload", path=str(site.absolute()))) or "Nothing has changed.")
