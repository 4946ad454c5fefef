"""`trimtab inspect`"""

import json

import click

from trimtab.commands.options import json_option
from trimtab.files import Notes
from trimtab_training.files.command_line import Files, file_options
from trimtab_training.files.survey import survey, survey_text


@click.command("inspect")
@file_options
@json_option
def command(files: Files, as_json: bool) -> None:
    """Show what was understood of tag and lab files: period, cadence, gaps, bad cells and usable labs.

    Times are shown in UTC. The same options work for `train` and `backtest`.
    """
    notes = Notes()
    if files.labs or (files.options.labs.column and not files.site):
        record = files.read(notes)
        found = survey(record.tags, record.labs, record.target, files.options.on_change, notes)
    else:
        found = survey(files.read_tags(notes), None, "", files.options.on_change, notes)
    click.echo(json.dumps(found, indent=2) if as_json else survey_text(found, notes))
