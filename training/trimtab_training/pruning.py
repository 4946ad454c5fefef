"""Keeps a pool bounded without losing a member that some past regime needs."""

from collections.abc import Sequence

import numpy as np

from trimtab.models.features import Features
from trimtab.models.lab_windows import LabWindows
from trimtab.models.manifest import Basics, Member

MOST_MEMBERS = 20
REGIME = 50  # labs


def prune(
    members: Sequence[Member], basics: Basics, labs: LabWindows, most: int = MOST_MEMBERS
) -> list[Member]:
    """Drop the members whose loss costs least, if each past stretch of labs could use its best member.

    The newest always stays. A member's error is taken after a bias, which the gateway would supply.
    """
    kept = list(members)
    if len(kept) <= most:
        return kept
    size = min(REGIME, len(labs))
    labs = labs.take(slice(len(labs) // size * size))
    block = np.ascontiguousarray(labs.block)
    inputs = {own: Features(basics, own).of(block) for own in {member.features for member in kept}}
    errors = np.array([labs.values - member.network.predict(inputs[member.features]) for member in kept])
    errors = errors.reshape(len(kept), -1, size)
    costs = np.abs(errors - np.median(errors, axis=2, keepdims=True)).mean(axis=2)
    while len(kept) > most:
        without = [np.delete(costs, index, axis=0).min(axis=0).sum() for index in range(len(kept) - 1)]
        least_missed = int(np.argmin(without))
        costs = np.delete(costs, least_missed, axis=0)
        del kept[least_missed]
    return kept
