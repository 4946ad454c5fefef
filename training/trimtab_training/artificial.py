"""The three artificial data sets of Steege and Groß (2012), and the artificial half of their Table 1.

The paper gives neither the sets' length nor the times of the revisions. Here a set has 3,000 samples, each lab
is known before the next sample, and set 1 has four equal rises.
"""

import numpy as np

from trimtab.arrays import Floats
from trimtab.engine.fold import Fold
from trimtab.engine.settings import Settings
from trimtab.models.manifest import Recipe
from trimtab.models.strategies import Strategy
from trimtab.times import HOUR, MINUTE
from trimtab_training.options import Options
from trimtab_training.record import LabTable, Record, TagTable
from trimtab_training.survey import pair_labs
from trimtab_training.train import believed_labs, prepare, retrain_from, train_on

SAMPLES, HISTORY, NOISE = 3000, 250, 0.3
SETS = (1, 2, 3)
PUBLISHED: dict[Strategy, tuple[float, float, float]] = {  # median error on each set
    "frozen": (0.309, 0.334, 0.135),
    "accumulate": (0.220, 0.217, 0.124),
    "sliding-window": (0.201, 0.156, 0.124),
    "challenger": (0.249, 0.167, 0.134),
    "recent-error": (0.193, 0.168, 0.134),
    "cluster-distance": (0.306, 0.275, 0.185),
}


def artificial_record(number: int, seed: int, samples: int = SAMPLES) -> Record:
    rng = np.random.default_rng([number, seed])
    x, progress = rng.standard_normal((5, samples)), np.arange(samples) / samples
    slag = {1: 0.1 + 0.9 * (4 * progress % 1), 2: 0.1 + 0.9 * progress, 3: np.full(samples, 0.5)}[number]
    y = slag * x[0] * x[1] + x[2] + slag * x[3] + x[0] * x[4] + NOISE * rng.standard_normal(samples)
    times = HOUR * np.arange(samples)
    labs = LabTable(np.arange(samples).astype(np.str_), times, times + 30 * MINUTE, y)
    return Record(TagTable(("x1", "x2", "x3", "x4", "x5"), times, np.ascontiguousarray(x.T)), labs)


def trial(job: tuple[int, int, int]) -> Floats:
    """Each published strategy's mean absolute error after the first block, for (set, seed, samples).

    As published nothing happens between labs, so the fold's own predictions are the backtest's.
    """
    number, seed, samples = job
    record = artificial_record(number, seed, samples)
    until = int(record.labs.result_times[HISTORY - 1])
    basics, history = prepare(record, Options(Recipe(strategy="frozen", as_published=True, seed=seed), until))
    later = list(pair_labs(record.tags, record.labs.take(slice(HISTORY, None)), basics, Settings()))
    errors = []
    for strategy in PUBLISHED:
        recipe = basics.recipe.model_copy(update={"strategy": strategy})
        fold, misses = Fold(train_on(basics.model_copy(update={"recipe": recipe}), history)), []
        for start in range(0, len(later), HISTORY):
            labs = later[start : start + HISTORY]
            outcomes = fold.extend(labs)
            pairs = zip(labs, outcomes, strict=True)
            misses += [
                lab.value - outcome.predicted for lab, outcome in pairs if outcome.predicted is not None
            ]
            if fold.belief.retraining_due and labs[-1] is not later[-1]:
                fold = Fold(retrain_from(fold, believed_labs(labs, outcomes), labs[-1].result_time))
        errors.append(np.abs(misses).mean())
    return np.array(errors)
