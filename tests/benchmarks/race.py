"""Races trimtab against what a plant would use instead. Runs are interleaved; each line is a median and its range.

python -m tests.benchmarks.race [RACE ...] [--plants FOLDER] [--rounds N]
"""

import argparse
import os
import tempfile
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # for the peers too: it is faster at these sizes

from tests.benchmarks.races import ageing, backtests, gateway, messages, training

RACES = {
    "messages": messages.race,
    "many": gateway.many,
    "rest": gateway.rest,
    "lateness": gateway.lateness,
    "training": training.race,
    "plants": backtests.plants,
    "two-years": backtests.two_years,
    "growth": backtests.growth,
    "ageing": ageing.race,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("races", nargs="*", metavar="RACE", help=f"of: {', '.join(RACES)}; by default all")
    parser.add_argument(
        "--plants", type=Path, help="has a folder for each plant: tags.csv, labs.csv, plant.json"
    )
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    for name in arguments.races or RACES:
        print(name, flush=True)
        if name == "plants" and not arguments.plants:
            print("  not run: it needs --plants")
            continue
        with tempfile.TemporaryDirectory() as folder:
            RACES[name](Path(folder), arguments)


if __name__ == "__main__":
    main()
