"""Kills the service many times, and checks that no lab is lost and the learned state is an offline run's."""

import os
import tempfile
from pathlib import Path

import click

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


@click.command(help=__doc__)
@click.option("--count", default=200, help="How many SIGKILLs.")
@click.option("--seed", default=0)
def main(count, seed):
    from tests.support.kills import run_kills
    from tests.support.mosquitto import Mosquitto

    with tempfile.TemporaryDirectory() as folder, Mosquitto(Path(folder)) as broker:
        found = run_kills(Path(folder), broker, count, seed)
    click.echo(f"Passed {count} kills: " + ", ".join(f"{number} {what}" for what, number in found.items()))


if __name__ == "__main__":
    main()
