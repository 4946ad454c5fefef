"""How accurate `auto` is: on real plants, with typos, on generated plants, and on the artificial sets.

python -m tests.benchmarks.accuracy [--plants FOLDER] [--generated 30] [--trials 5] [--seed 0]

FOLDER holds one folder for each plant, with tags.csv, labs.csv, plant.json (`train_until`) and rivals.json
(each rival's mean absolute error, `linear_with_bias` among them).
"""

import argparse
import json
from pathlib import Path

import numpy as np

from tests.support.plants import Plant, generate
from tests.support.scoring import geometric_mean, linear_mae, play, play_plant
from trimtab_training.artificial import HISTORY, NOISE, SETS, artificial_record

UNSEEN = 1000  # generated plants from this seed on played no part in development


def real_plants(folder):
    """Each plant with its rivals' errors."""
    found = sorted(folder.glob("*/rivals.json"))
    if not found:
        raise SystemExit(f"{folder} has no plant with a rivals.json")
    return [(Plant.read(path.parent), json.loads(path.read_text())) for path in found]


def above_noise(number, trial):
    record = artificial_record(number, trial)
    return play(record, int(record.labs.result_times[HISTORY - 1]), seed=trial).mae - NOISE * np.sqrt(
        2 / np.pi
    )


def show_real(folder, seed):
    print(
        "| Plant | MAE | Over best rival | Over linear + bias | Never retrained, over best | In band | Typos |"
    )
    rows = []
    for plant, rivals in real_plants(folder):
        clean, best = play_plant(plant, seed=seed), min(rivals.values())
        alone = play_plant(plant, retrain=False, seed=seed)
        typos = play_plant(plant.with_typos(seed=seed), truth=plant.values, seed=seed)
        ratios = [clean.mae / best, clean.mae / rivals["linear_with_bias"], alone.mae / best]
        rows.append([*ratios, clean.inside.mean(), typos.mae / clean.mae])
        print(
            f"| {plant.name} | {clean.mae:.4g} |",
            " | ".join(f"{cell:.3f}" for cell in rows[-1]),
            "|",
            flush=True,
        )
    print(
        "| geometric mean | |",
        " | ".join(f"{geometric_mean(column):.3f}" for column in np.transpose(rows)),
        "|",
    )


def show_generated(count):
    rows = []
    for plant in map(generate, range(UNSEEN, UNSEEN + count)):
        clean, linear = play_plant(plant), linear_mae(plant)
        typos = play_plant(plant.with_typos(), truth=plant.values)
        alone = play_plant(plant, retrain=False)
        rows.append([clean.mae / linear, alone.mae / linear, clean.inside.mean(), typos.mae / clean.mae])
    names = ("over linear + bias", "the same, never retrained", "in band", "typos over clean")
    for name, column in zip(names, np.transpose(rows), strict=True):
        print(
            f"{count} generated, {name}: {geometric_mean(column):.3f} ({column.min():.3f} to {column.max():.3f})"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--plants", type=Path)
    parser.add_argument("--generated", type=int, default=30)
    parser.add_argument("--trials", type=int, default=5, help="of each artificial set")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    if arguments.plants:
        show_real(arguments.plants, arguments.seed)
    if arguments.trials:
        excess = [
            np.mean([above_noise(number, trial) for trial in range(arguments.trials)]) for number in SETS
        ]
        print(
            f"Artificial sets, MAE above the noise: {np.round(excess, 3)}, summed {sum(excess):.3f}",
            flush=True,
        )
    if arguments.generated:
        show_generated(arguments.generated)


if __name__ == "__main__":
    main()
