"""`trimtab backtest`."""

import json
from dataclasses import replace
from pathlib import Path

import click

from trimtab.commands.options import PATH, json_option
from trimtab.files import Notes
from trimtab_training.backtest import run_backtest
from trimtab_training.commands.judging import judging_options
from trimtab_training.commands.training_options import say, training_options
from trimtab_training.files.command_line import Files, file_options
from trimtab_training.limit import Limit
from trimtab_training.options import Options
from trimtab_training.parallel import Workers, worker_options
from trimtab_training.report import describe, write_results


@click.command("backtest")
@click.option("--out", type=PATH, required=True, metavar="DIR", help="Where the results go.")
@file_options
@training_options("--train-until")
@judging_options
@worker_options
@json_option
def command(
    files: Files, options: Options, limit: Limit | None, workers: Workers, out: Path, as_json: bool
) -> None:
    """Train on the start of a history, play the rest through the engine as a site would, and give a verdict.

    Writes predictions.csv, summary.json and report.html.
    """
    notes = Notes()
    record = files.read(notes)
    out.mkdir(parents=True, exist_ok=True)
    remarks = notes.lines()
    backtest = run_backtest(record, replace(options, workers=workers), remarks.append)
    for remark in remarks:
        say(remark)
    summary = write_results(backtest, out, limit, remarks)
    click.echo(
        json.dumps(summary, indent=1) if as_json else f"{describe(summary)}\n\nReport: {out / 'report.html'}"
    )
