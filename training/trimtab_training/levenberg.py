"""Levenberg-Marquardt least squares, regularised by early stopping, by weight decay, or by both."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from trimtab.arrays import Floats
from trimtab.models.mlp import Mlp

FIRST_DAMPING, LEAST_DAMPING, MOST_DAMPING = 1.0, 1e-9, 1e10
DAMPING_DOWN, DAMPING_UP = 3.0, 4.0
EVIDENCE_EVERY = 3  # iterations; the weights need a few steps to answer each new decay
DECAY_LIMITS = (1e-6, 1e4)


@dataclass(frozen=True)
class Schedule:
    iterations: int = 100
    decay: float = 0.0  # the cost is the sum of squared residuals plus decay times the sum of squared weights
    evidence: bool = False  # `decay` is only a start; MacKay's evidence rule then sets it from the data
    patience: int = 6  # iterations with no gain on the validation data before stopping, where there is any
    tolerance: float = 1e-5  # stop once a step lowers the cost by less than this share


@dataclass(frozen=True)
class Fit:
    weights: Floats
    iterations: int
    decay: float


def minimise(
    linearise: Callable[[Floats], tuple[Floats, Floats]],
    residuals: Callable[[Floats], Floats],
    weights: Floats,
    schedule: Schedule,
    validate: Callable[[Floats], float] | None = None,
    decay_shares: Floats | None = None,
) -> Fit:
    """`linearise` gives the residuals and their Jacobian (residuals, weights); `residuals` only the former.

    With `validate`, the weights that scored lowest on it are returned. `decay_shares` scales the decay of
    each weight.
    """
    shares = np.ones(len(weights)) if decay_shares is None else decay_shares
    decay, damping = schedule.decay, FIRST_DAMPING
    best, best_score = Fit(weights, 0, decay), validate(weights) if validate else np.inf
    for iteration in range(1, schedule.iterations + 1):
        errors, jacobian = linearise(weights)
        curvature, squares = jacobian.T @ jacobian, float(errors @ errors)
        if schedule.evidence and iteration % EVIDENCE_EVERY == 0:
            decay = _evidence_decay(curvature, squares, len(errors), weights, decay, shares)
        penalty = decay * shares
        cost, slope = squares + penalty @ weights**2, errors @ jacobian + penalty * weights
        while damping <= MOST_DAMPING:
            factor = _factorise(curvature, penalty + damping)
            if factor is not None:
                trial = weights - lapack.dpotrs(factor, slope, lower=True)[0]
                errors = residuals(trial)
                if (trial_cost := errors @ errors + penalty @ trial**2) < cost:
                    break
            damping *= DAMPING_UP
        else:
            break
        weights, damping = trial, max(damping / DAMPING_DOWN, LEAST_DAMPING)
        score = validate(weights) if validate else -iteration
        if score < best_score:
            best, best_score = Fit(weights, iteration, decay), score
        settled = cost - trial_cost < schedule.tolerance * cost
        decay_is_fresh = not schedule.evidence or iteration % EVIDENCE_EVERY == 0
        if (settled and decay_is_fresh) or iteration - best.iterations >= schedule.patience:
            break
    return best


class Misfit:
    """A network's residuals on fixed data. A trial step that is taken is not run forward a second time."""

    def __init__(self, mlp: Mlp, x: Floats, y: Floats) -> None:
        self._x, self._y = np.asfortranarray(x), y
        self._run(mlp)

    def _run(self, mlp: Mlp) -> None:
        self._mlp, self._feeds = mlp, mlp.feeds(self._x)
        self._residuals = mlp.output(self._feeds) - self._y

    def residuals(self, weights: Floats) -> Floats:
        if weights is not self._mlp.weights:
            self._run(Mlp(self._mlp.shape, weights))
        return self._residuals

    def linearise(self, weights: Floats) -> tuple[Floats, Floats]:
        return self.residuals(weights), self._mlp.derivatives(self._feeds)


def fit_mlp(
    start: Mlp,
    x: Floats,
    y: Floats,
    schedule: Schedule,
    validation: tuple[Floats, Floats] | None = None,
    decay_shares: Floats | None = None,
) -> Mlp:
    """Fit standardised `x` and `y`. With `validation` data, it stops early."""
    shape, misfit = start.shape, Misfit(start, x, y)

    def validate(weights: Floats) -> float:
        assert validation is not None
        errors = Mlp(shape, weights).predict(validation[0]) - validation[1]
        return float(errors @ errors)

    fit = minimise(
        misfit.linearise,
        misfit.residuals,
        start.weights,
        schedule,
        validate if validation else None,
        decay_shares,
    )
    return Mlp(shape, fit.weights)


def _factorise(curvature: Floats, diagonal: Floats) -> Floats | None:
    """Cholesky, straight from LAPACK: at these sizes the usual wrappers cost more than the work."""
    matrix = curvature.copy()
    matrix.flat[:: len(matrix) + 1] += diagonal
    factor, fault = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
    return None if fault else factor


def _evidence_decay(
    curvature: Floats, squares: float, rows: int, weights: Floats, decay: float, shares: Floats
) -> float:
    factor = _factorise(curvature, decay * shares + LEAST_DAMPING)
    if factor is None:
        return decay
    inverse = lapack.dtrtri(factor, lower=True)[0]
    determined = len(weights) - decay * shares @ np.einsum("ij,ij->j", inverse, inverse)
    noise = squares / max(rows - determined, 1.0)
    return float(np.clip(determined * noise / max(shares @ weights**2, 1e-12), *DECAY_LIMITS))
