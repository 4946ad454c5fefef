"""How errors carry over from lab to lab, and how to take that out before fitting.

Drift and slow upsets make any slowly moving tag look like a cause. Fitting only what the echo of earlier
errors cannot explain avoids that, and sharpens dead times.
"""

import numpy as np

from trimtab.arrays import Floats, Ints
from trimtab.engine.auto.trackers import ECHOES, HUBER, KEPT, TAKEN

FIRST_GUESS = np.array([0.0, 0.0, 0.0, 0.0, 0.5])
RIDGE = np.array([10.0, 30.0, 30.0, 10.0, 3.0])  # labs' worth of belief that each part is zero
FEWEST = 20
RUN = 48  # rows that are filtered in one product


def _unrolled() -> Floats:
    """(RUN + 1, ECHOES, ECHOES + RUN): the echo's parts after so many rows, from those before them and the rows."""
    parts = [np.eye(ECHOES, ECHOES + RUN)]
    for row in np.eye(ECHOES + RUN)[ECHOES:]:
        parts.append(KEPT @ parts[-1] + TAKEN * row)
    return np.array(parts)


_PARTS = _unrolled()


def _filtered(series: Floats, before: Floats, weights: Floats) -> Floats:
    """`weights` (RUN, ..., ECHOES + RUN) give each row's result, in a run that follows the parts `before`."""
    results = []
    for start in range(0, len(series), RUN):
        run = np.concatenate([before, series[start : start + RUN]])
        results.append(weights[: len(run) - ECHOES, ..., : len(run)] @ run)
        before = _PARTS[-1, :, : len(run)] @ run
    return np.concatenate(results)


def whitened(series: Floats, echo: Floats) -> Floats:
    """Each row, less the echo of the rows before it. The first has none before it, and becomes zero."""
    weights = np.eye(RUN, ECHOES + RUN, ECHOES) - echo @ _PARTS[:-1]
    white = _filtered(series, series[:1].repeat(ECHOES, axis=0), weights)
    white[0] = 0
    return white


def fit_echo(errors: Floats, known: Ints | None = None) -> Floats:
    """`known` is how many labs were in at each one's sample time; by default, all before it."""
    known = np.arange(len(errors)) if known is None else known
    if (known > 0).sum() < FEWEST:
        return FIRST_GUESS
    errors = errors - errors.mean()  # or a wrong level would pass for an echo, which then hides it
    parts = _filtered(errors, np.zeros(ECHOES), _PARTS[1:])[known[known > 0] - 1]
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
