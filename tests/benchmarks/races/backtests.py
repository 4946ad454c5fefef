"""Whole backtests, from the files to the report, as the command runs them."""

import json
import sys
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.signal import lfilter

from tests.benchmarks.races.measuring import COMMAND, PEERS, cost_of, interleaved, ratio
from trimtab.times import DAY, MINUTE
from trimtab_deploy.history_files import write_history
from trimtab_deploy.kiln import Kiln
from trimtab_training.record import TagTable


def _files(folder):
    return "--tags", folder / "tags.csv", "--labs", folder / "labs.csv"


def plants(folder, arguments):
    found = sorted(path.parent for path in arguments.plants.glob("*/plant.json"))

    def ours(plant):
        until = json.loads((plant / "plant.json").read_text())["train_until"]
        return cost_of(COMMAND, "backtest", *_files(plant), "--train-until", until, "--out", folder)

    def river(plant):
        return cost_of(sys.executable, PEERS / "river_backtest.py", plant, folder / "river.csv")

    def all_plants(run):
        seconds, megabytes = np.array([run(plant) for plant in found]).T
        return {
            "seconds in all": seconds.sum(),
            "seconds, slowest": seconds.max(),
            "MB, largest": megabytes.max(),
        }

    medians = interleaved(
        arguments.rounds, {"trimtab": partial(all_plants, ours), "River": partial(all_plants, river)}
    )
    ratio(medians, "seconds in all", "River", "trimtab")


def kiln_files(folder, days, tags, labs):
    """The kiln's ten tags a minute, and as many others that wander and tell nothing."""
    record = Kiln(seed=12, lab_every=days * DAY // labs // MINUTE * MINUTE).record(days * DAY, MINUTE)
    own = record.tags
    noise = np.random.default_rng(0).normal(size=(len(own.times), tags - len(own.names)))
    names = (*own.names, *(f"other{number}" for number in range(noise.shape[1])))
    values = np.c_[own.values, 100 + lfilter([1], [1, -0.99], noise, axis=0)].round(3)
    write_history(replace(record, tags=TagTable(names, own.times, values)), folder)
    return _files(folder)


def _measured(*command):
    return lambda: dict(zip(("seconds", "MB"), cost_of(COMMAND, *command), strict=True))


def two_years(folder, arguments):
    files = kiln_files(folder, 730, 20, 4000)
    runners = {name: _measured(name, *files, "--out", folder / name) for name in ("backtest", "train")}
    interleaved(arguments.rounds, runners | {"inspect": _measured("inspect", *files)})


def growth(folder, arguments):
    """Ten times the rows, the tags, the labs or the members."""
    sizes = {"usual": (60, 10, 500), "rows": (600, 10, 500), "tags": (60, 100, 500), "labs": (60, 10, 5000)}
    runners = {
        "{} days, {} tags, {} labs".format(*size): _measured(
            "backtest", *kiln_files(folder / name, *size), "--out", folder
        )
        for name, size in sizes.items()
    }
    pool = "backtest", *_files(folder / "labs"), "--out", folder, "--strategy", "recent-error", "--block"
    runners |= {f"5000 labs, {5000 // block} members made": _measured(*pool, block) for block in (1000, 100)}
    interleaved(arguments.rounds, runners)
