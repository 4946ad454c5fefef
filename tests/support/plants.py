"""Generated plants, for judging a soft sensor on processes that it was not developed on.

A seed draws everything: how many tags there are and which matter, their dead times and lags, the shape
of the response, the drift, the lab's rhythm, delay and noise, and the length of the history.
"""

import json
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter

MINUTE = 60_000
START = 1_577_836_800_000  # 2020-01-01
SHAPES = ("linear", "saturating", "interacting", "exponential", "curved", "modes")
DRIFTS = ("none", "level", "gain", "steps", "fouling")


@dataclass(frozen=True)
class Plant:
    name: str
    times: np.ndarray  # ms
    tags: np.ndarray  # (rows, tags)
    sample_times: np.ndarray
    result_times: np.ndarray
    values: np.ndarray
    train_until: int

    @property
    def names(self):
        return [f"tag{number}" for number in range(self.tags.shape[1])]

    def with_typos(self, share=0.01, seed=0):
        """The same plant with some labs typed ten times too large."""
        count = max(1, round(share * len(self.values)))
        values = self.values.copy()
        values[np.random.default_rng(seed).choice(len(values), count, replace=False)] *= 10
        return replace(self, values=values)

    def write(self, folder: Path) -> Path:
        """Write tags.csv, labs.csv and plant.json."""
        folder.mkdir(parents=True, exist_ok=True)
        tags = pd.DataFrame(self.tags, columns=self.names)
        tags.insert(0, "time", _iso(self.times))
        tags.to_csv(folder / "tags.csv", index=False)
        labs = {"sample_time": _iso(self.sample_times), "result_time": _iso(self.result_times)}
        pd.DataFrame({**labs, "value": self.values}).to_csv(folder / "labs.csv", index=False)
        (folder / "plant.json").write_text(json.dumps({"train_until": str(_iso(self.train_until))}))
        return folder

    @classmethod
    def read(cls, folder: Path) -> "Plant":
        tags, labs = pd.read_csv(folder / "tags.csv"), pd.read_csv(folder / "labs.csv")
        until = json.loads((folder / "plant.json").read_text())["train_until"]
        return cls(
            folder.name,
            _milliseconds(tags.pop("time")),
            tags.sort_index(axis=1).to_numpy(float),  # in the order that the commands read them
            _milliseconds(labs.sample_time),
            _milliseconds(labs.result_time),
            labs.value.to_numpy(float),
            int(_milliseconds([until])[0]),
        )


def generate(seed, *, shape=None, drift=None, history=None, labs=None) -> Plant:
    """One plant of the family. Successive seeds go through every pair of shape and drift."""
    random = np.random.default_rng([seed, 1])
    shape = shape or SHAPES[seed % len(SHAPES)]
    drift = drift or DRIFTS[seed % len(DRIFTS)]
    history = history or int(random.choice([80, 120, 250, 500]))
    labs = labs or history + 700
    interval = int(random.choice([1, 4, 12, 48]))  # rows between labs
    delay = max(1, round(interval * random.choice([0.3, 1, 3, 20], p=[0.35, 0.3, 0.25, 0.1])))
    rows = (labs + 2) * interval + 200

    tags = _tags(random, rows, interval, count=int(random.choice([5, 8, 14, 30])))
    causes = random.choice(tags.shape[1], int(random.integers(3, 6)), replace=False)
    reach = random.choice([0, 8, 20, 20 + interval])  # the longest dead time, in rows
    felt = np.column_stack([_delayed(random, tags[:, cause], reach) for cause in causes])
    gains = random.choice([-1, 1], len(causes)) * random.uniform(0.3, 1, len(causes))
    quality, mode = _respond(random, shape, felt, gains, interval)
    tags[:, causes[-1]] += 3 * mode
    quality = _drifted(random, drift, quality, felt[:, 0], interval)
    quality += random.uniform(0, 0.4) * _wander(random, rows, interval * random.uniform(1, 10))  # unmeasured

    sampled = 200 + interval * np.arange(labs) + random.integers(0, interval // 4 + 1, labs)
    noise = [random.normal(size=labs), random.standard_t(4, labs) / 1.4, random.exponential(size=labs) - 1]
    values = 10 + quality[sampled] + random.uniform(0.05, 0.5) * noise[random.integers(3)]
    tags += random.uniform(0.01, 0.15, tags.shape[1]) * random.normal(size=tags.shape)
    tags = (tags + random.uniform(5, 50, tags.shape[1])) * 10.0 ** random.integers(-1, 3, tags.shape[1])
    times = START + 5 * MINUTE * np.arange(rows)
    results = times[sampled] + 5 * MINUTE * delay
    name = f"{shape}-{drift}-{seed}"
    return Plant(name, times, tags, times[sampled], results, values, int(results[history - 1]))


def steady(seed, *, history=250, labs=1250) -> Plant:
    """A plant that never changes: four tags, of which three matter, and a lab every 12 rows, 6 rows late."""
    random = np.random.default_rng([seed, 2])
    rows = 12 * labs + 100
    tags = np.column_stack([_wander(random, rows, 30) for _ in range(4)])
    quality = np.roll(tags[:, 0], 6) - 0.7 * np.tanh(tags[:, 1]) + 0.4 * tags[:, 2]
    sampled = 80 + 12 * np.arange(labs)
    times = START + 5 * MINUTE * np.arange(rows)
    results = times[sampled] + 30 * MINUTE
    values = 10 + quality[sampled] + 0.15 * random.normal(size=labs)
    return Plant(
        f"steady-{seed}", times, tags + 20, times[sampled], results, values, int(results[history - 1])
    )


def _wander(random, rows, memory):
    """Noise of unit variance that remembers about `memory` rows."""
    keep = np.exp(-1 / memory)
    return lfilter([np.sqrt(1 - keep**2)], [1, -keep], random.normal(size=rows), zi=[random.normal()])[0]


def _steps(random, rows, length):
    """A set point that an operator moves about every `length` rows."""
    moves = np.cumsum(random.random(rows) < 1 / length)
    return random.normal(size=moves[-1] + 1)[moves]


def _tags(random, rows, interval, count):
    """Tags that share a few causes, as a plant's do, so that some are nearly copies of others."""

    def signal():
        memory = max(2, interval * 10 ** random.uniform(-0.3, 1.5))
        return (_steps if random.random() < 0.25 else _wander)(random, rows, memory)

    shared = np.column_stack([signal() for _ in range(3)])
    share = random.choice([0, 0.5, 0.8, 0.97], count)
    own = np.column_stack([signal() for _ in range(count)])
    return share * shared[:, random.integers(0, 3, count)] + np.sqrt(1 - share**2) * own


def _delayed(random, tag, reach):
    """A tag as the product feels it: after a dead time and a first-order lag."""
    keep = np.exp(-1 / max(1e-3, random.uniform(0, 0.5) * reach))
    felt = lfilter([1 - keep], [1, -keep], tag)
    return _unit(np.roll(felt, random.integers(0, reach + 1)))


def _respond(random, shape, felt, gains, interval):
    linear = _unit(felt @ gains)
    mode = np.zeros(len(felt))
    if shape == "modes":
        mode = (_steps(random, len(felt), 40 * interval) > 0).astype(float)
    response = {
        "linear": linear,
        "saturating": np.tanh(1.5 * felt + 0.5) @ gains,
        "interacting": linear + 0.6 * felt[:, 0] * felt[:, 1] + 0.3 * np.abs(felt[:, 2]),
        "exponential": np.exp(0.6 * linear),
        "curved": linear + 0.5 * felt[:, 0] ** 2 + 0.6 * np.sin(2 * felt[:, 1]),
        "modes": linear + mode * (1 - 1.5 * gains[0] * felt[:, 0]),
    }
    return _unit(response[shape]), mode


def _drifted(random, drift, quality, cause, interval):
    rows = len(quality)
    slow = _wander(random, rows, 300 * interval)
    fouling = (np.arange(rows) / (random.uniform(150, 400) * interval)) % 1
    change = {
        "none": 0,
        "level": slow,
        "gain": 0.5 * slow * cause + 0.3 * _wander(random, rows, 300 * interval) * quality,
        "steps": _steps(random, rows, 150 * interval),
        "fouling": fouling * (1.5 + 0.8 * cause),
    }
    return quality + change[drift]


def _unit(values):
    return (values - values.mean()) / values.std()


def _iso(times):
    return np.datetime_as_string(np.asarray(times).astype("datetime64[ms]"), "s", "UTC")


def _milliseconds(texts):
    return pd.DatetimeIndex(pd.to_datetime(texts, utc=True)).as_unit("ms").asi8
