"""Ten simulated years of the kiln, with revisions, fuel changes and instrument shifts, retraining as a site would.

python -m tests.benchmarks.ten_years [--years 10] [--seeds 6]
"""

import argparse
import time

import numpy as np
import psutil

from trimtab.engine.engine import Engine
from trimtab.engine.fold import Fold
from trimtab.engine.settings import Settings
from trimtab.models.manifest import Recipe
from trimtab.times import DAY, MINUTE
from trimtab_deploy.kiln import Kiln
from trimtab_training.options import Options
from trimtab_training.survey import input_values, pair_labs
from trimtab_training.train import believed_labs, retrain_from, train

YEAR, HISTORY, SCANS = 360 * DAY, 30 * DAY, 500  # a year is two whole campaigns, so that years compare


def scan_time(fold, tags):
    """Median microseconds of one live scan."""
    engine, values, spent = (
        Engine(fold.bundle, fold=fold),
        input_values(tags, fold.bundle.manifest, slice(SCANS)),
        [],
    )
    for row in range(SCANS):
        began = time.perf_counter()
        engine.scan(tags.times[row : row + 1], values[row : row + 1])
        spent.append(time.perf_counter() - began)
    return 1e6 * np.median(spent)


def years(count, seed):
    """For each year: the error against the labs, the share in the band, members, state, scan time and memory."""
    kiln = Kiln(seed=seed, fuel_change_every=120 * DAY, instrument_shift_every=60 * DAY)
    record = kiln.record(HISTORY + count * YEAR, 10 * MINUTE)
    start, results = int(record.tags.times[0]) + HISTORY, record.labs.result_times
    fold, believed = Fold(train(record, Options(Recipe(seed=seed), start))), []
    for year in range(count):
        own = record.labs.take((results > start + year * YEAR) & (results <= start + (year + 1) * YEAR))
        errors, inside = [], []
        for lab in pair_labs(record.tags, own, fold.bundle.manifest, Settings()):
            half, outcome = fold.belief.band[1], fold.add(lab)
            errors.append(abs(lab.value - outcome.predicted))
            inside.append(errors[-1] <= half)
            believed += believed_labs([lab], [outcome])
            if fold.belief.retraining_due:
                fold, believed = Fold(retrain_from(fold, believed, lab.result_time)), []
        state = sum(array.nbytes for array in fold.state().values())
        members = len(fold.bundle.manifest.members)
        memory = psutil.Process().memory_info().rss / 1e6
        yield np.mean(errors), np.mean(inside), members, state / 1e3, scan_time(fold, record.tags), memory


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--years", type=int, default=10)
    parser.add_argument("--seeds", type=int, default=6)
    arguments = parser.parse_args()
    runs = np.array([list(years(arguments.years, seed)) for seed in range(arguments.seeds)])
    print("year     MAE  in band  members  state kB  scan us  process MB  (means over the seeds)")
    for year, row in enumerate(runs.mean(axis=0), 1):
        print("{:4} {:7.4f} {:8.1%} {:8.0f} {:9.0f} {:8.0f} {:11.0f}".format(year, *row))
    print("The last year's error over the second's, by seed:", (runs[:, -1, 0] / runs[:, 1, 0]).round(3))


if __name__ == "__main__":
    main()
