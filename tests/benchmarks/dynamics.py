"""Free-run error of `trimtab identify`, on its defaults, on three measured systems.

python -m tests.benchmarks.dynamics FOLDER [--seeds 5]

FOLDER holds cascaded_tanks_{train,test}.csv, tclab_{train,test}.csv and hair_dryer.csv, with columns time,u,y.
"""

import argparse
from pathlib import Path
from statistics import median

from trimtab_training.dynamics.assessment import FreeRun
from trimtab_training.dynamics.identify import Options, identify
from trimtab_training.dynamics.series import to_series
from trimtab_training.files import read_tags
from trimtab_training.parallel import Workers


def systems(folder):
    def read(name):
        return to_series(read_tags([folder / f"{name}.csv"]), name, ("u", "y"))

    yield "cascaded tanks", read("cascaded_tanks_train"), read("cascaded_tanks_test")
    dryer = read("hair_dryer")
    yield "hair dryer", dryer.take(slice(len(dryer) // 2)), dryer.take(slice(len(dryer) // 2, None))
    yield "TCLab", read("tclab_train"), read("tclab_test")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()
    for name, record, test in systems(arguments.folder):
        for training in "multi-step", "one-step":
            runs = [
                FreeRun.of(
                    identify(record, Options(training, seed=seed), Workers(arguments.jobs)), test
                ).summary()
                for seed in range(arguments.seeds)
            ]
            errors = [run["rmse"] for run in runs]
            print(
                f"{name}, {training}: RMSE {median(errors):.3f}, by seed {[round(error, 3) for error in errors]}; "
                f"linear ARX {median(run['arx_rmse'] for run in runs):.3f}; "
                f"samples given {[run['given_samples'] for run in runs]}",
                flush=True,
            )


if __name__ == "__main__":
    main()
