"""The stretches of each tag's past that `auto` chooses among: coarse at first, then finer where it matters."""

from itertools import pairwise

import numpy as np

from trimtab.arrays import Floats, Ints
from trimtab.models.inputs import Feature
from trimtab.models.manifest import Basics

WIDENING = 1.35  # each coarse window starts this many times as long ago as the one before
SPLITS = 6  # for each tag
SAMPLE = 200  # labs
Window = tuple[int, int, int]  # its first lag, the lag after its last, and its coarse parent


def coarse_windows(basics: Basics) -> Ints:
    """(tags, windows, 2): each one's first lag and the lag after its last, as indices, the nearest first.

    Where the user has fixed a tag's dead time, all its windows start there and only widen.
    """
    lags, edges = np.array(basics.grid.lags), [0]
    while edges[-1] < len(lags):
        edges.append(max(edges[-1] + 1, int(lags.searchsorted(WIDENING * lags[edges[-1]]))))
    windows = np.tile(list(pairwise(edges)), (len(basics.tags), 1, 1))
    for own, tag in zip(windows, basics.tag_names, strict=True):
        if (fixed := basics.recipe.dead_times.get(tag)) is not None:
            own[:, 0] = first = np.abs(lags - fixed).argmin()
            own[:, 1] = lags.searchsorted(lags[first] + lags[own[:, 1] - 1], side="right")
    return windows


def finer_windows(basics: Basics, windows: Ints, weights: Floats, block: Floats) -> tuple[Ints, Ints]:
    """Split the windows that weigh most and whose halves differ most. Also gives each one's coarse parent.

    `weights` is (tags, windows), and `block` (lags, labs, tags).
    """
    splits, found = min(SPLITS, len(basics.grid.lags) - windows.shape[1]), []
    for column, tag in enumerate(basics.tag_names):
        own = [(first, end, parent) for parent, (first, end) in enumerate(windows[column].tolist())]
        if tag in basics.recipe.dead_times:
            found.append(own + own[-1:] * splits)
        else:
            per_lag = (np.abs(weights[column]) + 1e-12) / np.diff(windows[column])[:, 0]
            found.append(_split(own, per_lag, block[:, -SAMPLE:, column], splits))
    table = np.array(found)
    return table[..., :2], table[..., 2]


def _split(windows: list[Window], per_lag: Floats, past: Floats, splits: int) -> list[Window]:
    def gain(first: int, end: int, parent: int) -> float:
        spread = past[first:end].std(axis=0).mean()
        return float(per_lag[parent] * (end - first) * spread) if end - first > 1 else -1

    gains = [gain(*window) for window in windows]
    for _ in range(splits):
        first, end, parent = windows[best := int(np.argmax(gains))]
        halves = [(first, (first + end) // 2, parent), ((first + end) // 2, end, parent)]
        windows[best : best + 1], gains[best : best + 1] = halves, [gain(*half) for half in halves]
    return windows


def as_features(basics: Basics, windows: Ints) -> list[Feature]:
    lags = basics.grid.lags
    return [
        Feature(tag=tag, nearest=lags[first], farthest=lags[end - 1])
        for tag, own in zip(basics.tag_names, windows.tolist(), strict=True)
        for first, end in own
    ]
