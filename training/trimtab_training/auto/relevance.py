"""Linear regression that finds from the evidence how much each column matters (MacKay, 1992)."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from trimtab.arrays import Floats
from trimtab_training.auto.echo import FIRST_GUESS, fit_echo, trusted, whitened

STEPS = 3  # for each estimate of the echo
NEXT_SHARE, GROUP_SHARE = 0.5, 0.25
SPARSITY = 1.2  # pushes a column that the data say little about towards zero
NEGLIGIBLE = 1e-4  # of the largest variance, or of the noise
LEAST_NOISE = 1e-6


class Regression(NamedTuple):
    weights: Floats
    variances: Floats  # of the weights, before the data
    noise: float  # variance
    echo: Floats


def regress(x: Floats, y: Floats, guesses: Floats, fixed: Floats, rounds: int = 4) -> Regression:
    """`guesses` (groups, size) start the variances of the leading columns; the others' are `fixed`, and the last is 1.

    Columns of one group are a tag's windows, and share their evidence: most with the next window.
    """
    variances, echo, noise, trust = np.append(guesses, fixed), FIRST_GUESS, 0.2, np.ones(len(y))
    learned, size = slice(guesses.size), guesses.shape[1]
    pooling = np.eye(size) + NEXT_SHARE * (np.eye(size, k=1) + np.eye(size, k=-1)) + GROUP_SHARE / size
    weights = np.zeros(len(variances))
    for done in range(rounds):
        if done:
            echo = fit_echo(errors := y - x @ weights)
            trust = np.sqrt(trusted(whitened(errors, echo)))
        live = np.flatnonzero(variances > NEGLIGIBLE * min(variances[learned].max(), noise))
        white, target = whitened(x[:, live], echo) * trust[:, None], whitened(y, echo) * trust
        curvature, pull = white.T @ white, target @ white
        for _ in range(STEPS):
            root, settled = posterior(curvature, variances[live] / noise)
            weights, known = np.zeros((2, len(variances)))
            weights[live], known[live] = (root @ pull) @ root, settled
            noise = noise_of(target - white @ weights[live], settled)
            squares, counts = (own[learned].reshape(-1, size) @ pooling for own in (weights**2, known))
            variances[learned] = (squares / (counts + SPARSITY)).ravel() + 1e-12
    weights[-1] += np.median(y - x @ weights)  # a strong echo leaves the level open
    return Regression(weights, variances, noise, echo)


def posterior(curvature: Floats, variances: Floats) -> tuple[Floats, Floats]:
    """A root R of the weights' covariance (RᵀR), and how far the data settle each weight, from 0 to 1."""
    spreads = np.sqrt(variances)
    scaled = curvature * spreads * spreads[:, None]
    scaled.flat[:: len(scaled) + 1] += 1 + 1e-12 * scaled.diagonal()
    root = lapack.dtrtri(
        lapack.dpotrf(scaled.T, lower=True, overwrite_a=True)[0], lower=True, overwrite_c=True
    )[0]
    return root * spreads, np.maximum(1 - np.einsum("ij,ij->j", root, root), 0)


def noise_of(errors: Floats, settled: Floats) -> float:
    return max(float(errors @ errors / max(len(errors) - settled.sum(), 0.2 * len(errors))), LEAST_NOISE)
