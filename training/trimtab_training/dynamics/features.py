"""Projections from rows of past values to what a network is trained on. They are folded into its weights.

Successive samples of a slow plant are nearly equal, so a network learns more from a level and its
differences, and from means of the input over widening windows, than from the samples themselves.
"""

import numpy as np

from trimtab.arrays import Floats

DIFFERENCE_SIZE = 0.3  # against the level's 1: differences carry most of the noise


def differences(count: int, usual_step: float) -> Floats:
    projection = (np.eye(count, k=1) - np.eye(count)) * DIFFERENCE_SIZE / usual_step
    projection[0, 0] = 1
    return projection


def windows(count: int, delay: int = 0) -> Floats:
    """Means over lags 0, 1, 2-3, 4-7 and so on, after the delay."""
    edges = delay + np.array([0, *2 ** np.arange(count)])
    lags = np.arange(edges[-1])[:, None]
    return np.asarray(((edges[:-1] <= lags) & (lags < edges[1:])) / np.diff(edges))


def samples(count: int, delay: int = 0) -> Floats:
    return np.eye(delay + count, count, k=-delay)
