"""Small generated records whose truth is known, and ways to play them."""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy.signal import lfilter

from trimtab.models.manifest import Recipe
from trimtab.times import MINUTE
from trimtab_training.options import Options
from trimtab_training.record import LabTable, Record, TagTable
from trimtab_training.train import train

START = 1_700_000_040_000  # on a whole minute
NAMES = ("feed", "spare", "speed", "temp")
DEAD_TIME = 6  # rows, of feed
LAB_EVERY, LAB_DELAY = 10, 15  # rows


def lab_table(sample_times, values, delay):
    ids = np.array([f"lab{number}" for number in range(len(values))])
    return LabTable(ids, sample_times, sample_times + delay, np.asarray(values, float))


def mill(labs=400, seed=0, noise=0.1):
    """One-minute rows. `feed` acts after six minutes and `temp` at once; `speed` is minor and `spare` idle."""
    rng = np.random.default_rng(seed)
    rows = labs * LAB_EVERY + 60
    z = lfilter([0.6], [1, -0.8], rng.normal(size=(rows, 4)), axis=0)
    truth = 10 + np.roll(z[:, 0], DEAD_TIME) + 0.15 * z[:, 2] + np.tanh(1.5 * z[:, 3])
    times, sampled = START + MINUTE * np.arange(rows), 40 + LAB_EVERY * np.arange(labs)
    tags = TagTable(NAMES, times, [200, 50, 4, 900] + z * [10, 2, 0.2, 25])
    values = truth[sampled] + noise * rng.normal(size=labs)
    return Record(tags, lab_table(times[sampled], values, LAB_DELAY * MINUTE))


def until(record, labs):
    return int(record.labs.result_times[labs - 1])


@cache
def mill_bundle(strategy="recent-error", labs=200, **recipe):
    """Trained on the first labs of `mill()`."""
    return train(mill(), Options(Recipe(strategy=strategy, block=100, **recipe), until(mill(), labs)))


def with_tags(record, values):
    return replace(record, tags=replace(record.tags, values=values))


def with_labs(record, values):
    return replace(record, labs=replace(record.labs, values=values))


def play(engine, record, after, before=np.inf, times=None):
    """Scan by scan, as a site does, from `after` (excluded) to `before` (included)."""
    tags, labs, blocks = record.tags, record.labs, []
    times = tags.times if times is None else times
    waiting = list(np.flatnonzero(labs.result_times > after))
    for time in times[(times > after) & (times <= before)]:
        while waiting and labs.result_times[waiting[0]] <= time and labs.sample_times[waiting[0]] < time:
            i = waiting.pop(0)
            engine.add_lab(
                str(labs.ids[i]), int(labs.sample_times[i]), int(labs.result_times[i]), labs.values[i]
            )
        row = tags.times.searchsorted(time, side="right") - 1
        blocks.append(engine.scan(np.array([time]), tags.values[row : row + 1]))
    return blocks


def column(blocks, name):
    return np.concatenate([getattr(block, name) for block in blocks])


def warmed(engine, record, time):
    rows = record.tags.times <= time
    engine.recall(record.tags.times[rows], record.tags.values[rows])
    return engine
