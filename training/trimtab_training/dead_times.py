"""Finds one dead time and one smoothing for each tag: the window of its past that says most about the labs."""

import numpy as np

from trimtab.arrays import Floats
from trimtab.models.features import Features
from trimtab.models.inputs import Feature
from trimtab.models.lab_windows import LabWindows
from trimtab.models.manifest import Basics

WIDTHS = (1, 2, 4, 8, 16)  # lags
CHANCE = 0.05  # roughly, that the best of all windows displaces the plainest by luck alone
SWEEPS = 3
MOST_LABS = 1500
MOST_WHITENING = 0.95


def candidate_windows(basics: Basics, tag: str) -> list[Feature]:
    """The first is the plainest: the present value, or the value at the dead time that the user fixed."""
    lags = np.array(basics.grid.lags)
    fixed = basics.recipe.dead_times.get(tag)
    starts = range(len(lags)) if fixed is None else [int(np.abs(lags - fixed).argmin())]
    return [
        Feature(tag=tag, nearest=lags[start], farthest=lags[start + width - 1])
        for start in starts
        for width in (WIDTHS[:1] if basics.recipe.as_published else WIDTHS)
        if start + width <= len(lags) and (start % max(width // 4, 1) == 0 or fixed is not None)
    ]


def find_features(basics: Basics, labs: LabWindows) -> tuple[Feature, ...]:
    """One tag at a time, the window that best explains what the other tags leave.

    Slow drift makes every lag look alike, so both sides are first whitened by the residual's own
    correlation from lab to lab.
    """
    candidates = [candidate_windows(basics, tag) for tag in basics.tag_names]
    if basics.recipe.as_published:
        return tuple(own[0] for own in candidates)
    labs = labs.take(slice(-MOST_LABS, None))
    block = np.ascontiguousarray(labs.block)
    options = [_standardised(Features(basics, own).of(block)) for own in candidates]
    y, chosen = _standardised(labs.values), [0] * len(options)
    for _ in range(SWEEPS):
        x = np.column_stack([own[:, index] for own, index in zip(options, chosen, strict=True)])
        rest = _unexplained(x, y)
        memory = float(np.clip(rest[1:] @ rest[:-1] / (rest @ rest + 1e-12), 0, MOST_WHITENING))
        x, target = _whitened(x, memory), _whitened(y, memory)
        for tag, own in enumerate(options):
            white = _whitened(own, memory)
            left = _unexplained(np.delete(x, tag, axis=1), np.column_stack([target, white]))
            gains = (left[:, 0] @ left[:, 1:]) ** 2 / ((left[:, 1:] ** 2).sum(axis=0) + 1)
            costs = len(target) * np.log(left[:, 0] @ left[:, 0] - gains + 1e-12)
            costs[1:] += 2 * np.log(len(costs) / CHANCE)
            chosen[tag] = int(costs.argmin())
            x[:, tag] = white[:, chosen[tag]]
    return tuple(own[index] for own, index in zip(candidates, chosen, strict=True))


def _standardised(values: Floats) -> Floats:
    return np.asarray(((values - values.mean(axis=0)) / (values.std(axis=0) + 1e-300)).clip(-4, 4))


def _whitened(values: Floats, memory: float) -> Floats:
    return values[1:] - memory * values[:-1]


def _unexplained(x: Floats, y: Floats) -> Floats:
    return np.asarray(y - x @ np.linalg.solve(x.T @ x + np.eye(x.shape[1]), x.T @ y))
