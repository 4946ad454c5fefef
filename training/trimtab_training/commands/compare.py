"""`trimtab compare`."""

import json
from pathlib import Path

import click

from trimtab.commands.options import PATH, json_option
from trimtab.files import Notes
from trimtab.models.strategies import STRATEGIES, Strategy
from trimtab_training.commands.judging import judging_options
from trimtab_training.commands.training_options import say, training_options
from trimtab_training.files.command_line import Files, file_options
from trimtab_training.limit import Limit
from trimtab_training.options import Options
from trimtab_training.parallel import Workers, worker_options
from trimtab_training.report.comparison import compare
from trimtab_training.report.comparison_report import comparison_html, describe_comparison
from trimtab_training.report.contest import run_contest
from trimtab_training.report.results import titled, write_report


def _strategies(ctx: click.Context, option: click.Parameter, given: tuple[str, ...]) -> list[Strategy]:
    names = [name.strip() for text in given for name in text.split(",")]
    return list(dict.fromkeys(click.Choice(STRATEGIES).convert(name, option, ctx) for name in names))


@click.command("compare")
@click.option("--out", type=PATH, default="comparison", metavar="DIR", help="Where the results go.")
@click.option(
    "--strategy",
    "strategies",
    metavar="NAME",
    multiple=True,
    callback=_strategies,
    help=f"One of {', '.join(STRATEGIES)}. Repeat it, or part names with commas.  [default: all]",
)
@click.option(
    "--against",
    type=click.Choice(STRATEGIES),
    metavar="STRATEGY",
    help="What gains and tests refer to.  [default: the best simple baseline]",
)
@file_options
@training_options("--train-until", strategy=False)
@judging_options
@worker_options
@json_option
def command(
    files: Files,
    options: Options,
    strategies: list[Strategy],
    against: Strategy | None,
    limit: Limit | None,
    workers: Workers,
    out: Path,
    as_json: bool,
) -> None:
    """Backtest several strategies on the same history, beside the simple baselines.

    Writes summary.json and report.html.
    """
    notes = Notes()
    record = files.read(notes)
    out.mkdir(parents=True, exist_ok=True)
    entrants = list(dict.fromkeys([*(strategies or STRATEGIES), *([against] if against else [])]))
    contest = run_contest(record, options, entrants, workers)
    remarks = [*notes.lines(), *contest.notes]
    for remark in remarks:
        say(remark)
    summary = compare(contest.history, contest.predictions, against, limit) | {
        "as_published": options.recipe.as_published,
        "seed": options.recipe.seed,
        "notes": remarks,
    }
    title = titled(
        "Strategies compared" + (", as published" if options.recipe.as_published else ""), record.target
    )
    write_report(out, summary, comparison_html(title, contest.history, contest.predictions, summary, remarks))
    shown = f"{describe_comparison(summary)}\n\nReport: {out / 'report.html'}"
    click.echo(json.dumps(summary, indent=1) if as_json else shown)
