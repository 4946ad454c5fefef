"""Finds what "near" means for the neighbours, by the likelihood of the latest labs."""

import numpy as np
from scipy.linalg import lapack

from trimtab.arrays import Floats
from trimtab.engine.auto.neighbours import QUICK, SLOW, Neighbours, distances

LABS, STEPS = 300, 10
FIRST_STEP, FASTER, SLOWER = (
    0.3,
    1.3,
    0.5,
)  # in logarithms; resilient propagation (Riedmiller and Braun, 1993)
LEAST_NOISE = 1e-4


def fit_neighbours(signals: Floats, y: Floats, slopes: Floats, noise: float, pending: int) -> Neighbours:
    """The network's `slopes` and `noise` give the first guess, and the search stays near it."""
    signals, y, count = signals[-LABS:], y[-LABS:], len(slopes)
    stretch = slopes**0.7 / np.linalg.norm(slopes**0.7)
    guess = np.log(np.append(1.15 * (stretch + 0.01), [0.7, 0.3, 0.1, 1.5 * noise, 0.5 * noise]))
    apart = np.abs(np.subtract.outer(*[np.arange(len(y))] * 2))
    fading = np.exp(apart / -SLOW), np.exp(apart / -QUICK)
    logs, steps, before = guess.copy(), np.full(len(guess), FIRST_STEP), np.zeros(len(guess))
    for _ in range(STEPS):
        uphill = np.sign(
            _gradient(signals * np.exp(logs[:count]), y, np.exp(logs[count:]), *fading) + guess - logs
        )
        steps *= np.select([uphill * before > 0, uphill * before < 0], [FASTER, SLOWER], 1)
        logs, before = logs + uphill * steps, uphill
    variances = np.exp(logs[count:])
    variances[3] += LEAST_NOISE
    return Neighbours.start(np.exp(logs[:count]), variances, pending)


def _gradient(places: Floats, y: Floats, variances: Floats, slow: Floats, quick: Floats) -> Floats:
    """Of the log likelihood, by the logarithm of each stretch and each variance."""
    lasting, drifting, straight, noise, passing = variances
    squares = np.vecdot(places, places)
    apart, lined_up = distances(places, places, squares), places @ places.T
    decay, in_time = np.exp(-apart), lasting + drifting * slow
    response = (1 + apart) * decay + straight * lined_up
    covariance = response * in_time + passing * quick
    covariance.flat[:: len(y) + 1] += noise + LEAST_NOISE
    half = lapack.dpotri(lapack.dpotrf(covariance.T, lower=True, overwrite_a=True)[0], lower=True)[0]
    inverse = half + half.T
    inverse.flat[:: len(y) + 1] /= 2
    pulls = inverse @ y
    surprise = np.outer(pulls, pulls) - inverse
    timed, shaped = surprise * in_time, surprise * response
    pull = timed * decay
    by_stretch = (places * ((pull + straight * timed) @ places)).sum(axis=0) - pull.sum(axis=1) @ places**2
    sums = [
        shaped.sum(),
        np.vdot(shaped, slow),
        np.vdot(timed, lined_up),
        surprise.trace(),
        np.vdot(surprise, quick),
    ]
    return np.append(by_stretch, variances * np.array(sums) / 2)
