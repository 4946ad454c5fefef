"""Evidence for a report, with a stand-in sensor whose skill is known."""

import numpy as np

from trimtab.times import HOUR, parse_time
from trimtab_training.playback import Scans
from trimtab_training.record import LabTable
from trimtab_training.report.evidence import Evidence, Input, LabHistory

START = parse_time("2026-01-01T00:00:00Z")


def lab_table(values, delay=HOUR, every=2 * HOUR):
    times = START + every * np.arange(len(values))
    return LabTable(np.arange(len(values)).astype(str), times, times + delay, np.asarray(values, float))


def wandering(rng, count, memory):
    """A first-order random series with a spread of one."""
    series = rng.standard_normal(count)
    for row in range(1, count):
        series[row] = memory * series[row - 1] + np.sqrt(1 - memory**2) * series[row]
    return series


def evidence_of(values, predicted, tags, training=100, names=None, band=0.5, scans_per_lab=1, **others):
    labs = lab_table(values)
    names = names or [f"tag{place}" for place in range(tags.shape[1])]
    start = int(labs.result_times[training - 1])
    times = np.linspace(start + HOUR, labs.sample_times[-1], (len(labs) - training) * scans_per_lab).astype(
        int
    )
    value = np.interp(times, labs.sample_times, predicted)
    member = np.arange(len(times)) * 3 // len(times)
    quality = np.where(np.isnan(value), 0, 192)
    fields = {
        "target": "free_lime",
        "strategy": "auto",
        "model": "m1",
        "history": LabHistory(labs, names, tags, start, np.ones(len(labs), bool)),
        "predicted": predicted,
        "low": predicted - band,
        "high": predicted + band,
        "quarantined": np.zeros(len(labs), bool),
        "scans": Scans(times, value, value - band, value + band, quality, member, ("a", "b", "c")),
        "inputs": [Input(name, -2, 2, HOUR, 0, 1 / len(names), 1) for name in names],
    }
    return Evidence(**fields | others)


def curved_plant(seed, count=400, noise=0.3):
    """Tags, the true value, and labs of a plant that a straight line fits only in part."""
    rng = np.random.default_rng(seed)
    tags = np.column_stack([wandering(rng, count, 0.5) for _ in range(3)])
    truth = 5 + tags[:, 0] + tags[:, 1] * tags[:, 2]
    return tags, truth, truth + noise * rng.standard_normal(count)
