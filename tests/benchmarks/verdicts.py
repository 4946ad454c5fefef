"""Counts the backtest's verdicts on the simulated kiln's tags, with its own labs and with labs that mean nothing.

python -m tests.benchmarks.verdicts [--seeds 20] [--strategy auto]
"""

import argparse
from collections import Counter
from dataclasses import replace

import numpy as np

from tests.support.evidence import wandering
from trimtab.models.manifest import Recipe
from trimtab.times import DAY, MINUTE
from trimtab_deploy.kiln import Kiln
from trimtab_training.backtest import run_backtest
from trimtab_training.options import Options
from trimtab_training.report import summarise

LABS = {
    "real": lambda values, rng: values,
    "shuffled": lambda values, rng: rng.permutation(values),
    "noise": lambda values, rng: rng.lognormal(0, 0.7, len(values)),
    "drifting": lambda values, rng: 5 + wandering(rng, len(values), 0.995) + rng.normal(0, 0.2, len(values)),
    "smooth": lambda values, rng: 5 + wandering(rng, len(values), 0.9).cumsum() / 20,
}


def judged(kind, seed, days, strategy="auto"):
    record = Kiln(seed=seed).record(days * DAY, period=10 * MINUTE)
    labs = replace(record.labs, values=LABS[kind](record.labs.values, np.random.default_rng(seed)))
    return summarise(run_backtest(replace(record, labs=labs), Options(Recipe(strategy=strategy, seed=seed))))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--strategy", default="auto")
    arguments = parser.parse_args()
    for kind in LABS:
        for days in (12, 40):
            runs = [judged(kind, seed, days, arguments.strategy) for seed in range(arguments.seeds)]
            gains = [run["gain_from_tags"]["value"] for run in runs]
            counts = dict(Counter(run["verdict"] for run in runs))
            print(
                f"{kind:9} {days * 12:4} labs  {counts}  gain from tags {min(gains):.1%} to {max(gains):.1%}",
                flush=True,
            )


if __name__ == "__main__":
    main()
