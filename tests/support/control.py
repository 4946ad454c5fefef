"""Plants and bundles for the controllers' tests."""

from pathlib import Path

import numpy as np

from trimtab.times import format_time
from trimtab_training.dynamics.series import Series

# Made by `trimtab identify` from `electric_kiln.step_test(0)`, with --population 6 --generations 2.
KILN_BUNDLE = Path(__file__).parents[1] / "fixtures" / "controller-1"


class Lag:
    """Two first-order lags in series, after a dead time and a curved valve."""

    def __init__(self, gain=1.0, dead_time=0, poles=(0.9, 0.5), curve=0.3, start=0.5):
        self.gain, self.poles, self.curve = gain, poles, curve
        self.pipe = [start] * dead_time
        self.inner = self.output = self.steady(start)

    def steady(self, move):
        return 20 + 10 * self.gain * (move + self.curve * move**2)

    def advance(self, move, load=0.0):
        self.pipe.append(move)
        self.inner += (1 - self.poles[1]) * (self.steady(self.pipe.pop(0)) + load - self.inner)
        self.output += (1 - self.poles[0]) * (self.inner - self.output)
        return self.output


def stepped(plant, samples=600, noise=0.02, seed=0, longest_hold=30):
    random = np.random.default_rng(seed)
    moves = random.random(samples).repeat(random.integers(1, longest_hold, samples))[:samples]
    outputs = np.array([plant.output] + [plant.advance(move) for move in moves[:-1]])
    return Series(1000, 1000 * np.arange(samples), moves, outputs + random.normal(0, noise, samples))


def write_record(path, series):
    rows = zip(series.times.tolist(), series.inputs.tolist(), series.outputs.tolist(), strict=True)
    lines = [
        f"{format_time(1_700_000_000_000 + time)},{move:.6f},{output:.6f}" for time, move, output in rows
    ]
    path.write_text("\n".join([f"time,{series.input_name},{series.output_name}", *lines, ""]))
    return path
