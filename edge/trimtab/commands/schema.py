import click

from trimtab.commands.site_options import echo_json
from trimtab.site.settings import Site


@click.command()
def command() -> None:
    """Print the site file's JSON Schema.

    For completion in an editor, save it as site.schema.json and start the site file with
    `# yaml-language-server: $schema=site.schema.json`.
    """
    echo_json({"$schema": "https://json-schema.org/draft/2020-12/schema", **Site.model_json_schema()})
