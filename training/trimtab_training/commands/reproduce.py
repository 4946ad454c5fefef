"""`trimtab reproduce`."""

import json

import click
import numpy as np

from trimtab.commands.options import json_option
from trimtab_training.artificial import PUBLISHED, SAMPLES, SETS, trial
from trimtab_training.dynamics.table3_command import table3
from trimtab_training.parallel import Workers, worker_options
from trimtab_training.progress import progress, showing_progress
from trimtab_training.report.text import text_table

DIFFERS = 0.1  # in the ratio to frozen


@click.group("reproduce")
def command() -> None:
    """Repeat the experiments of the papers behind the methods."""


command.add_command(table3, "control")


@command.command()
@click.option("--trials", type=click.IntRange(min=1), default=200, help="For each set; the median is shown.")
@click.option("--samples", type=click.IntRange(min=500), default=SAMPLES, help="In each set.")
@worker_options
@json_option
def adaptation(trials: int, samples: int, workers: Workers, as_json: bool) -> None:
    """Steege and Groß's Table 1: six strategies, as published, on three artificial data sets."""
    jobs = [(number, seed, samples) for number in SETS for seed in range(trials)]
    with showing_progress():
        done = dict(progress(workers.as_completed(trial, jobs), "Trials", "trial", len(jobs)))
    medians = np.median(
        np.reshape([done[index] for index in range(len(jobs))], (len(SETS), trials, -1)), axis=1
    )
    rows = [
        {
            "set": number,
            "strategy": strategy,
            "mae": error,
            "ratio": error / errors[0],
            "paper_ratio": paper[number - 1] / PUBLISHED["frozen"][number - 1],
        }
        for number, errors in zip(SETS, medians.tolist(), strict=True)
        for (strategy, paper), error in zip(PUBLISHED.items(), errors, strict=True)
    ]
    if as_json:
        click.echo(json.dumps(rows, indent=1))
        return
    cells = [
        [*row.values(), "differs" if abs(row["ratio"] - row["paper_ratio"]) > DIFFERS else ""] for row in rows
    ]
    click.echo(f"Median of {trials} trials\n")
    click.echo(text_table(["Set", "Strategy", "MAE", "Over frozen", "In the paper", ""], cells))
