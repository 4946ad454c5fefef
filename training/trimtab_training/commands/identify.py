"""`trimtab identify`: forward and inverse models from a record of a plant's input and output."""

import json
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from trimtab.commands.options import DURATION, PATH, json_option
from trimtab.errors import UserError
from trimtab.files import Notes
from trimtab_training.files.command_line import Files, tag_file_options
from trimtab_training.parallel import Workers, worker_options
from trimtab_training.search.command_line import effort_options
from trimtab_training.search.genetic import Effort
from trimtab_training.search.space import REGULARISATIONS, Regularisation

if TYPE_CHECKING:
    from trimtab_training.dynamics.identify import Training


@click.command("identify")
@click.argument("record", type=PATH, nargs=-1)
@click.option("--input", "input_name", default="u", metavar="TAG", help="The actuator's column.")
@click.option("--output", "output_name", default="y", metavar="TAG", help="The measurement's column.")
@click.option("--out", type=PATH, required=True, help="The bundle's folder; report.html goes in it.")
@click.option("--test", type=PATH, metavar="FILE", help="A second record, only to score the finished models.")
@click.option("--period", type=DURATION, help="The period to control at.  [default: the record's]")
@click.option("--dead-time", type=DURATION, help="The plant's dead time.  [default: found from the record]")
@click.option(
    "--horizon",
    type=DURATION,
    help="How soon to aim to reach a setpoint; shorter is livelier.  [default: searched]",
)
@click.option(
    "--training",
    type=click.Choice(["multi-step", "one-step"]),
    default="multi-step",
    help="Fit the error of long free runs; or of one step, as Dias, Antunes and Mota do.",
)
@click.option("--regularisation", type=click.Choice(REGULARISATIONS), default="weight-decay")
@click.option("--seed", type=click.IntRange(min=0), default=0, help="The same seed gives the same bundle.")
@effort_options
@worker_options
@json_option
@tag_file_options
def command(
    record: tuple[Path, ...],
    input_name: str,
    output_name: str,
    out: Path,
    test: Path | None,
    period: int | None,
    dead_time: int | None,
    horizon: int | None,
    training: "Training",
    regularisation: Regularisation,
    seed: int,
    effort: Effort,
    workers: Workers,
    as_json: bool,
    files: Files,
) -> None:
    """Make forward and inverse models for a controller from RECORD, a file with time, input and output."""
    from tqdm import tqdm

    from trimtab.control.bundle import REPORT
    from trimtab.models.package import check_writable
    from trimtab_training.dynamics.assessment import FreeRun, summarise
    from trimtab_training.dynamics.bundle_writer import write_bundle
    from trimtab_training.dynamics.identify import Options, identify
    from trimtab_training.dynamics.report import describe, page
    from trimtab_training.dynamics.series import FEWEST_SAMPLES, SHORTEST_STRETCH, Series, to_series
    from trimtab_training.files import hold_blanks

    if not record and not files.tags:
        raise UserError("Name the record: a file with a time, an input and an output column.")
    if input_name == output_name:
        raise UserError(f"--input and --output are both {input_name!r}. Name two columns.")
    if period == 0:
        raise UserError("--period must be at least 1ms.")
    check_writable(out)
    notes, on_change = Notes(), files.options.on_change

    def read(paths: tuple[Path, ...], period: int | None, fewest: int) -> Series:
        table = hold_blanks(replace(files, tags=paths).read_tags(notes), None, on_change)
        return to_series(
            table, ", ".join(map(str, paths)), (input_name, output_name), period, on_change, fewest
        )

    records = {"record": read(record + files.tags, period, FEWEST_SAMPLES)}
    if test:
        records["test"] = read((test,), records["record"].period, SHORTEST_STRETCH)
    options = Options(training, regularisation, dead_time, effort, seed, horizon)
    with tqdm(
        total=2 * effort.generations, desc="Searching", unit="generation", disable=None, leave=False
    ) as bar:
        found = identify(records["record"], options, workers, bar.update)
    free_runs = {name: FreeRun.of(found, series) for name, series in records.items()}
    summary = summarise(found, free_runs)
    manifest = write_bundle(out, found, summary, page(found, free_runs, summary, notes.lines()))
    if as_json:
        click.echo(
            json.dumps({"model": manifest.id, **manifest.model_dump(mode="json")["summary"]}, indent=2)
        )
    else:
        click.echo("\n".join([*notes.lines(), describe(summary), f"Wrote {out}. Read {out / REPORT}."]))
