"""`trimtab reproduce control`."""

import json
from dataclasses import asdict
from functools import partial
from statistics import median

import click

from trimtab.commands.options import json_option
from trimtab_training.parallel import Workers, worker_options
from trimtab_training.search.command_line import effort_options
from trimtab_training.search.genetic import Effort

HEADERS = ["Controller", "Paper", "Tracking MSE", "Load MSE", "Offset °C", "Travel %"]


@click.command("control")
@click.option(
    "--seeds", type=click.IntRange(min=1), default=10, help="Trials, each with its own record and noise."
)
@effort_options
@worker_options
@json_option
def table3(seeds: int, effort: Effort, workers: Workers, as_json: bool) -> None:
    """Table 3 of Dias, Antunes and Mota on a simulated electric kiln, beside a PI controller."""
    from tqdm import tqdm

    from trimtab_training.dynamics.electric_kiln import NOISE, PERIOD
    from trimtab_training.dynamics.table3 import LOAD, PAPER, trial, tuned_pi
    from trimtab_training.report.text import text_table

    finished = workers.as_completed(partial(trial, effort), range(seeds))
    trials = dict(tqdm(finished, total=seeds, unit="trial", disable=None, leave=False))
    rows = {name: [asdict(trials[seed][name]) for seed in range(seeds)] for name in trials[0]}
    gain, integral_periods = tuned_pi()
    integral_seconds = integral_periods * PERIOD / 1000
    if as_json:
        pi = {"gain": gain, "integral_seconds": integral_seconds}
        click.echo(json.dumps({"paper": PAPER, "pi": pi, "trials": rows}, indent=2))
        return

    def spread(values: list[float]) -> str:
        return f"{median(values):.2f} ({min(values):.2f}-{max(values):.2f})"

    lines = [
        [
            name,
            f"{PAPER[name]:.2f}" if name in PAPER else "",
            *(spread([each[key] for each in scores]) for key in scores[0]),
        ]
        for name, scores in rows.items()
    ]
    click.echo(text_table(HEADERS, lines))
    click.echo(
        f"Simulated kiln; median (least-most) of {seeds} seeds. The noise alone gives an MSE of {NOISE**2:g}. "
        f"The load is {LOAD:g}% of full power.\nPI: gain {gain:.1f} %/°C, integral time {integral_seconds:.0f} s."
    )
