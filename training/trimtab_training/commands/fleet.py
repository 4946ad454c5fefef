"""`trimtab fleet`."""

import json
from pathlib import Path

import click

from trimtab.commands.options import EXISTING_PATH, PATH, json_option
from trimtab.errors import UserError
from trimtab.page.markup import document, percent, table, tag
from trimtab_training.fleet.listing import read_listing
from trimtab_training.fleet.run import Row, run_fleet
from trimtab_training.parallel import Workers, worker_options
from trimtab_training.progress import showing_progress
from trimtab_training.report.text import text_table

HEADERS = ["Sensor", "Verdict", "MAE", "Gain over the best baseline"]


@click.command("fleet")
@click.argument("listing", metavar="LIST", type=EXISTING_PATH)
@click.option(
    "--out", type=PATH, required=True, metavar="DIR", help="Gets a folder for each sensor, and a summary."
)
@worker_options
@json_option
def command(listing: Path, out: Path, workers: Workers, as_json: bool) -> None:
    """Backtest and train every sensor in LIST, and rank them by need of attention. A rerun skips finished work."""
    entries = read_listing(listing)
    out.mkdir(parents=True, exist_ok=True)
    with showing_progress():
        rows = run_fleet(entries, out, workers)
    summary = json.dumps(rows, indent=1)
    (out / "summary.json").write_text(summary + "\n", encoding="utf-8")
    (out / "summary.html").write_text(_page(rows), encoding="utf-8")
    if as_json:
        click.echo(summary)
    else:
        click.echo(text_table(HEADERS, [[row["sensor"], *_figures(row)] for row in rows]))
        skipped = sum(row["skipped"] for row in rows)
        click.echo(f"\n{skipped} of {len(rows)} were already done. Summary: {out / 'summary.html'}")
    if failed := [f"{row['sensor']}: {row['remarks'][0]}" for row in rows if row["verdict"] == "failed"]:
        raise UserError("\n".join([f"{len(failed)} of {len(rows)} sensors failed.", *failed]))


def _figures(row: Row) -> list[str | float | None]:
    return [row["verdict"], row["mae"], None if row["gain"] is None else percent(row["gain"])]


def _page(rows: list[Row]) -> str:
    cells = [
        [
            row["sensor"]
            if row["verdict"] == "failed"
            else tag("a", row["sensor"], href=f"{row['sensor']}/report.html"),
            *_figures(row),
            " ".join(row["remarks"]),
        ]
        for row in rows
    ]
    return document(
        "Fleet", tag("h1", "Fleet, most in need of attention first"), table([*HEADERS, "Why"], cells)
    )
