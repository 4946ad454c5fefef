"""The papers' strategies on real plants, by default and as published.

python -m tests.benchmarks.papers PLANTS_FOLDER [--seeds 9]
"""

import argparse
import json
from pathlib import Path

import numpy as np

from trimtab.models.manifest import Recipe
from trimtab.times import parse_time
from trimtab_training.backtest import run_backtest
from trimtab_training.files import read_record
from trimtab_training.options import Options
from trimtab_training.parallel import Workers


def errors(job):
    """The labs after training, and the absolute error at each."""
    plant, strategy, published, seed = job
    record = read_record([plant / "tags.csv"], [plant / "labs.csv"])
    until = parse_time(json.loads((plant / "plant.json").read_text())["train_until"])
    played = run_backtest(
        record, Options(Recipe(strategy=strategy, as_published=published, seed=seed), until)
    )
    scored = record.labs.sample_times > until
    return record.labs.values[scored], np.abs(played.with_retraining - record.labs.values)[scored]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("plants", type=Path)
    parser.add_argument("--seeds", type=int, default=9, help="for replay, which varies much with its seed")
    parser.add_argument("--replay", default="drilling", help="the plant to run replay on")
    arguments, workers = parser.parse_args(), Workers()
    kinds = [
        (strategy, published)
        for strategy in ("recent-error", "cluster-distance")
        for published in (False, True)
    ]
    print("MAE of", ", ".join(strategy + " as published" * published for strategy, published in kinds))
    for plant in sorted(path.parent for path in arguments.plants.glob("*/plant.json")):
        runs = workers.map(errors, [(plant, *kind, 0) for kind in kinds])
        print(f"{plant.name:14}", *(f"{np.nanmean(misses):10.4g}" for _, misses in runs), flush=True)
    plant, ratios = arguments.plants / arguments.replay, []
    for seed in range(arguments.seeds):
        (labs, binned), (_, window) = workers.map(
            errors, [(plant, name, True, seed) for name in ("replay", "replay-window")]
        )
        top = labs >= np.quantile(labs, 0.9)
        ratios.append([np.nanmean(binned[part]) / np.nanmean(window[part]) - 1 for part in (top, ~top)])
    for name, changes in zip(("top tenth", "the rest"), np.transpose(ratios), strict=True):
        print(
            f"replay over window, {name}: {np.median(changes):+.0%} ({changes.min():+.0%} to {changes.max():+.0%})"
        )


if __name__ == "__main__":
    main()
