"""`trimtab train`."""

import json
from dataclasses import replace
from pathlib import Path

import click

from trimtab.commands.options import PATH, json_option
from trimtab.files import Notes
from trimtab.models.bundle import Bundle
from trimtab.models.package import check_writable
from trimtab_training.commands.training_options import say, training_options
from trimtab_training.files.command_line import Files, file_options
from trimtab_training.options import Options
from trimtab_training.overview import describe_bundle, overview
from trimtab_training.parallel import Workers, worker_options
from trimtab_training.train import train

out_option = click.option("--out", type=PATH, required=True, metavar="BUNDLE", help="The folder to write.")


@click.command("train")
@out_option
@file_options
@training_options("--until")
@worker_options
@json_option
def command(files: Files, options: Options, workers: Workers, out: Path, as_json: bool) -> None:
    """Train a soft sensor on tag history and labs, and write its bundle."""
    check_writable(out)
    notes = Notes()
    record = files.read(notes)
    for line in notes.lines():
        say(line)
    deliver(train(record, replace(options, workers=workers), say), out, as_json)


def deliver(bundle: Bundle, out: Path, as_json: bool) -> None:
    bundle.save(out)
    click.echo(
        json.dumps(overview(bundle), indent=1) if as_json else f"{describe_bundle(bundle)}\nWrote {out}"
    )
