"""Drift events on generated plants: false alarms while steady, and the delay after each kind of change.

python -m tests.benchmarks.drift [--seeds 8] [--strategy auto]
"""

import argparse
from dataclasses import replace

import numpy as np

from tests.support.plants import generate, steady
from tests.support.scoring import play, play_plant
from trimtab.times import DAY, MINUTE
from trimtab_deploy.kiln import Kiln

CHANGE, NOISE = 350, 0.15  # the lab at which the plant changes; the steady plant's lab noise


def with_labs_moved(plant, by):
    return replace(plant, values=plant.values + np.where(np.arange(len(plant.values)) >= CHANGE, by, 0))


def with_tag_moved(plant, by):
    """The process really moves, so the labs follow and only the inputs show it."""
    tags = plant.tags.copy()
    tags[plant.times >= plant.sample_times[CHANGE], 2] += by
    return with_labs_moved(replace(plant, tags=tags), 0.4 * by)


CHANGES = {
    "labs step by 4 noises": lambda plant: with_labs_moved(plant, 4 * NOISE),
    "labs step by 10 noises": lambda plant: with_labs_moved(plant, 10 * NOISE),
    "labs ramp by a noise in 10 labs": lambda plant: with_labs_moved(
        plant, (np.arange(len(plant.values)) - CHANGE) * NOISE / 10
    ),
    "lab noise triples": lambda plant: with_labs_moved(
        plant, np.sqrt(8) * NOISE * np.random.default_rng(0).normal(size=len(plant.values))
    ),
    "a tag moves by 5 spreads": lambda plant: with_tag_moved(plant, 5),
}


def delay(plant, **recipe):
    """Labs from the change to the first drift event; None if there is none."""
    times = [event.time for event in play_plant(plant, **recipe).events("drift")]
    labs = plant.result_times.searchsorted(times) - CHANGE + 1
    return int(labs[labs > 0].min()) if (labs > 0).any() else None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=8)
    parser.add_argument("--strategy", default="auto")
    arguments = parser.parse_args()
    seeds, strategy = range(arguments.seeds), arguments.strategy

    def kiln(seed):
        record = Kiln(seed=seed, revision_every=None).record(100 * DAY, 10 * MINUTE)
        return play(record, int(record.labs.result_times[249]), strategy=strategy)

    families = {
        "steady plants": lambda seed: play_plant(steady(seed), strategy=strategy),
        "generated plants with no drift": lambda seed: play_plant(
            generate(seed, drift="none"), strategy=strategy
        ),
        "kilns with no slag": kiln,
    }
    for name, family in families.items():
        runs = [(len(run.errors), len(run.events("drift"))) for run in map(family, seeds)]
        labs, alarms = np.sum(runs, axis=0)
        print(f"{name}: {alarms} false alarms in {labs} labs", flush=True)
    for name, change in CHANGES.items():
        delays = [delay(change(steady(seed, labs=CHANGE + 150)), strategy=strategy) for seed in seeds]
        found = [labs for labs in delays if labs is not None] or [np.nan]
        print(
            f"{name}: median {np.median(found):g} labs, at most {max(found)}, missed {delays.count(None)}",
            flush=True,
        )


if __name__ == "__main__":
    main()
