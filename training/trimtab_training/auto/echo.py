"""How errors carry over from lab to lab, and how to take that out before fitting.

Drift and slow upsets make any slowly moving tag look like a cause. Fitting only what the echo of earlier
errors cannot explain avoids that, and sharpens dead times.
"""

import numpy as np
from scipy.signal import lfilter

from trimtab.arrays import Floats, Ints
from trimtab.engine.auto.trackers import ECHOES, FADING, HUBER, LATEST

FIRST_GUESS = np.array([0.0, 0.0, 0.0, 0.0, 0.5])
RIDGE = np.array([10.0, 30.0, 30.0, 10.0, 3.0])  # labs' worth of belief that each part is zero
FEWEST = 20

_BELOW = np.convolve([1, FADING[0] - 1], [1, FADING[1] - 1])
# Each part of an echo as a filter over that common denominator.
_ABOVE = np.array(
    [np.convolve(_BELOW, tap) for tap in np.eye(LATEST)]
    + [np.pad([rate, rate * (other - 1)], (0, LATEST)) for rate, other in (FADING, FADING[::-1])]
)


def whitened(series: Floats, echo: Floats) -> Floats:
    """Each row, less the echo of the rows before it. The first has none before it, and becomes zero."""
    above = np.pad(_BELOW, (0, LATEST)) - np.pad(echo @ _ABOVE, (1, 0))
    white: Floats = lfilter(above, _BELOW, series - series[0], axis=0) + (1 - echo.sum()) * series[0]
    white[0] = 0
    return white


def fit_echo(errors: Floats, known: Ints | None = None) -> Floats:
    """`known` is how many labs were in at each one's sample time; by default, all before it."""
    known = np.arange(len(errors)) if known is None else known
    if (known > 0).sum() < FEWEST:
        return FIRST_GUESS
    errors = errors - errors.mean()  # or a wrong level would pass for an echo, which then hides it
    parts = np.column_stack([lfilter(above, _BELOW, errors) for above in _ABOVE])[known[known > 0] - 1]
    target = left = errors[known > 0]
    trust = np.ones(len(target))
    for _ in range(3):
        ridge = np.mean(trust * left**2) * RIDGE + 1e-12
        echo = np.linalg.solve((parts.T * trust) @ parts + ridge * np.eye(ECHOES), (parts.T * trust) @ target)
        left = target - parts @ echo
        trust = trusted(left)
    return np.asarray(echo, dtype=float)


def trusted(errors: Floats) -> Floats:
    """Huber's weights: 1 for a usual error, and less for a large one."""
    sizes = np.abs(errors) + 1e-12
    return np.asarray(np.minimum(HUBER * sizes.mean() / sizes, 1))
