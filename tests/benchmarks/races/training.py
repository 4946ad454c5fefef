"""One MLP to the same held-out error: Levenberg-Marquardt against scikit-learn's solvers.

Each contender is run with ever more iterations, and its time is that of the first run that reaches the goal.
The goal is within 5% of the best error of scikit-learn's best solver.
"""

import time
import warnings

import numpy as np
from sklearn.neural_network import MLPRegressor

from tests.benchmarks.races.measuring import kiln_bundle
from trimtab.models.features import Features
from trimtab.models.mlp import Mlp, Shape
from trimtab.models.network import Scaling
from trimtab_training.artificial import artificial_record
from trimtab_training.levenberg import Schedule, fit_mlp

HIDDEN, DECAY, STARTS = 5, 0.1, 9
ITERATIONS = np.unique(np.geomspace(2, 600, 24).astype(int)).tolist()


def _problems():
    for rows in (250, 2500):
        record = artificial_record(3, 0, 2 * rows)
        yield f"artificial, {rows} labs", record.tags.values, record.labs.values
    bundle = kiln_bundle(strategy="frozen")
    labs = bundle.read_labs()
    labs = labs.take(np.random.default_rng(0).permutation(len(labs)))
    yield (
        f"kiln, {len(labs) // 2} labs",
        Features(bundle.manifest, bundle.manifest.members[0].features).of(labs.block),
        labs.values,
    )


def _ours(x, y, iterations, seed):
    start = Mlp.random(Shape(x.shape[1], (HIDDEN,)), np.random.default_rng(seed))
    return fit_mlp(start, x, y, Schedule(iterations, DECAY))


def _theirs(solver):
    def fit(x, y, iterations, seed):
        settings = {"alpha": DECAY, "max_iter": iterations, "random_state": seed, "learning_rate_init": 0.03}
        with warnings.catch_warnings(action="ignore"):
            return MLPRegressor(
                hidden_layer_sizes=(HIDDEN,), activation="tanh", solver=solver, tol=1e-7, **settings
            ).fit(x, y)

    return fit


def race(folder, arguments):
    contenders = {"trimtab": _ours, "L-BFGS": _theirs("lbfgs"), "Adam": _theirs("adam")}
    for name, x, y in _problems():
        half, scaling = len(y) // 2, Scaling.of(x, y)
        x, y, ratios = scaling.inputs(x), scaling.target(y), []
        for seed in range(STARTS):
            runs = {contender: [] for contender in contenders}
            for iterations in ITERATIONS:
                for contender, fit in contenders.items():
                    began = time.perf_counter()
                    model = fit(x[:half], y[:half], iterations, seed)
                    runs[contender].append(
                        (time.perf_counter() - began, np.abs(model.predict(x[half:]) - y[half:]).mean())
                    )
            goal = 1.05 * min(error for solver in ("L-BFGS", "Adam") for _, error in runs[solver])
            ours, *theirs = (
                next((seconds for seconds, error in own if error <= goal), np.inf) for own in runs.values()
            )
            ratios.append(min(theirs) / ours)
        print(
            f"  {name:24}{np.median(ratios):5.1f} times as fast  ({min(ratios):.1f} to {max(ratios):.1f})",
            flush=True,
        )
