"""`trimtab retrain`."""

from pathlib import Path

import click

from trimtab.commands.options import EXISTING_PATH, json_option
from trimtab.errors import UserError
from trimtab.models.bundle import Bundle
from trimtab.models.lab_windows import read_queue
from trimtab.models.package import check_writable
from trimtab_training.commands.train import deliver, out_option
from trimtab_training.commands.training_options import options_for
from trimtab_training.files.command_line import Files, file_options
from trimtab_training.progress import showing_progress
from trimtab_training.train import retrain, retrain_on


@click.command("retrain")
@click.argument("bundle", type=EXISTING_PATH)
@click.option("--queue", type=EXISTING_PATH, metavar="FILE", help="From `trimtab queue export`.")
@out_option
@file_options
@json_option
def command(bundle: Path, queue: Path | None, files: Files, out: Path, as_json: bool) -> None:
    """Make a new bundle from BUNDLE and new labs: a site's --queue, or --tags and --labs."""
    if bool(queue) == bool(files.tags):
        raise UserError("Give the new data one way: either --queue FILE, or --tags FILE and --labs FILE.")
    check_writable(out)
    old = Bundle.load(bundle)
    with showing_progress():
        if queue:
            new = retrain(old, read_queue(queue))
        else:
            new = retrain_on(old, files.read(), options_for(files, strategy=old.manifest.strategy))
    deliver(new, out, as_json)
