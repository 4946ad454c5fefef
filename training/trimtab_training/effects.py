"""Measures what each tag does to a sensor's prediction, by nudging it."""

import numpy as np

from trimtab.arrays import Floats
from trimtab.engine.fold import Fold
from trimtab.models.ensemble import graph_inputs
from trimtab.models.inputs import Effect
from trimtab.models.lab_windows import LabWindows

RECENT_LABS, SIZE_LABS, TIMING_LABS = 1000, 96, 8
NUDGE = 0.5  # standard deviations
BEGINS, COMPLETE = 0.1, 0.9  # shares of a tag's effect that mark its dead time and the end of its smoothing


def measure_effects(fold: Fold, labs: LabWindows) -> tuple[Effect, ...]:
    """`labs` have nothing missing."""
    ensemble, readout = fold.bundle.ensemble, fold.belief.readout
    manifest = ensemble.manifest
    picked = np.unique(np.linspace(max(len(labs) - RECENT_LABS, 0), len(labs) - 1, SIZE_LABS).astype(int))
    x = ensemble.features.of(labs.take(picked).block)

    def predict(variants: Floats) -> Floats:
        outputs = ensemble.run(variants.reshape(-1, x.shape[1]))
        return fold.learner.predict(readout, outputs, -1).values.reshape(variants.shape[:-1])

    tags, spreads = ensemble.features.tags, np.sqrt(np.diag(manifest.tag_covariance)) + 1e-300
    own = (tags == np.arange(len(manifest.tags))[:, None])[:, None]  # (tags, 1, features)
    base, nudges = predict(x), NUDGE * spreads[tags]
    sizes = np.sqrt(np.mean((predict(np.where(own, x.mean(axis=0), x)) - base) ** 2, axis=1))
    sides = np.resize([1, -1], len(x))
    gains = ((predict(x + own * nudges * sides[:, None]) - base) * sides).mean(axis=1) / (NUDGE * spreads)
    few = slice(None, None, max(len(x) // TIMING_LABS, 1))
    strengths = np.mean((predict(x[few] + np.diag(nudges)[:, None]) - base[few]) ** 2, axis=1) + 1e-300
    lags = np.array(manifest.grid.lags)
    by_lag = np.zeros((len(manifest.tags), len(lags)))
    for feature, tag, strength in zip(graph_inputs(ensemble.members)[0], tags, strengths, strict=True):
        inside = (feature.nearest <= lags) & (lags <= feature.farthest)
        by_lag[tag, inside] += strength / inside.sum()
    built_up = by_lag.cumsum(axis=1)
    begins, ends = (
        lags[(built_up >= share * built_up[:, -1:]).argmax(axis=1)] for share in (BEGINS, COMPLETE)
    )
    shares = sizes**2 / (sizes @ sizes or 1)
    return tuple(
        Effect(size=size, importance=share, gain=gain, dead_time=begin, smoothing=end - begin)
        for size, share, gain, begin, end in zip(sizes, shares, gains, begins, ends, strict=True)
    )
