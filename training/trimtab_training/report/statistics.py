"""Scores, and tests of whether one method's errors are really smaller than another's."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import fft, special

from trimtab.arrays import Floats

SIGNIFICANCE = 0.05  # two-sided, so intervals are 95%
FEWEST_FOR_INTERVAL = 5


@dataclass(frozen=True)
class Score:
    mae: float
    rmse: float
    bias: float  # predicted less measured


@dataclass(frozen=True)
class Gain:
    """How much less mean absolute error than a rival (0.2: a fifth less), and its interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class PairedTest:
    """The textbook test, which takes labs to be independent. Positive `t` and `d` mean less error."""

    t: float
    p: float
    cohens_d: float
    power: float


def mean(values: np.ndarray) -> float:
    return float(values.mean()) if len(values) else math.nan


def score(errors: Floats) -> Score:
    return Score(mean(np.abs(errors)), math.sqrt(mean(errors**2)), mean(errors))


def independent_count(series: Floats) -> float:
    """How many independent samples a series is worth, from its autocorrelation down to the first zero."""
    size = len(series)
    covariance = fft.irfft(np.abs(fft.rfft(series - series.mean(), 2 * size)) ** 2)[:size]
    if covariance[0] <= 0:
        return size
    # Lags are taken in pairs, so that one noisy lag does not end the sum (Geyer 1992).
    pairs = (covariance[: size // 2 * 2] / covariance[0]).reshape(-1, 2).sum(axis=1)
    return size / max(2 * float(pairs[np.logical_and.accumulate(pairs > 0)].sum()) - 1, 1)


def margin_of_mean(series: Floats, significance: float = SIGNIFICANCE) -> float:
    """Half the interval for the mean of a series that is correlated in time.

    The series' slowest cosine waves vary just as its mean does, and are nearly independent of each other,
    so they give a t interval (Lazarus, Lewis, Stock and Watson 2018). The more correlated the series, the
    fewer waves are slow enough.
    """
    waves = max(int(0.6 * independent_count(series) ** (2 / 3)), 4)
    amplitudes = fft.dct(series, norm="ortho")[1 : waves + 1]
    return float(special.stdtrit(waves, 1 - significance / 2)) * math.sqrt(mean(amplitudes**2) / len(series))


def gain(errors: Floats, rival_errors: Floats, significance: float = SIGNIFICANCE) -> Gain:
    """Both are errors on the same labs, in time order. What cannot be told is NaN."""
    ours, theirs = np.abs(errors), np.abs(rival_errors)
    if not mean(theirs) > 0:
        return Gain(math.nan, math.nan, math.nan)
    ratio = mean(ours) / mean(theirs)
    if len(ours) < FEWEST_FOR_INTERVAL:
        return Gain(1 - ratio, math.nan, math.nan)
    # Each lab's share in the logarithm of the ratio, to first order.
    spread = (
        math.exp(margin_of_mean(ours / ours.mean() - theirs / theirs.mean(), significance)) if ratio else 1
    )
    return Gain(1 - ratio, 1 - ratio * spread, 1 - ratio / spread)


def paired_test(errors: Floats, rival_errors: Floats) -> PairedTest:
    """On absolute errors. Cohen's d is the mean difference over the differences' standard deviation."""
    saved = np.abs(rival_errors) - np.abs(errors)
    freedom = len(saved) - 1
    if freedom < 1 or saved.std() == 0:
        return PairedTest(math.nan, math.nan, math.nan, math.nan)
    effect = float(saved.mean() / saved.std(ddof=1))
    t = effect * math.sqrt(len(saved))
    critical = special.stdtrit(freedom, 1 - SIGNIFICANCE / 2)
    # Far in its tails the non-central t distribution gives NaN for zero.
    below, above = np.nan_to_num(special.nctdtr(freedom, abs(t), [-critical, critical]))
    return PairedTest(t, float(2 * special.stdtr(freedom, -abs(t))), effect, float(1 - above + below))
