import math

import numpy as np
import pytest
from scipy import stats

from tests.support.evidence import lab_table, wandering
from trimtab.times import HOUR
from trimtab_training.limit import Tolerance, parse_tolerance
from trimtab_training.report.classes import confusion
from trimtab_training.report.statistics import gain, paired_test, score


def test_scores():
    found = score(np.array([1.0, -3.0]))
    assert (found.mae, found.rmse, found.bias) == (2, math.sqrt(5), -1)


@pytest.mark.parametrize(("count", "memory"), [(40, 0), (300, 0), (300, 0.9), (3000, 0.98)])
def test_the_interval_holds_the_true_gain_however_correlated_the_errors(count, memory):
    rng = np.random.default_rng(1)
    gains = [gain(0.8 * wandering(rng, count, memory), wandering(rng, count, memory)) for _ in range(300)]
    assert 0.9 <= np.mean([each.low <= 0.2 <= each.high for each in gains]) <= 0.99


def test_the_paired_test_agrees_with_scipy_and_its_power_with_trials():
    rng = np.random.default_rng(2)
    ours, theirs = np.abs(rng.normal(0, 0.8, 60)), np.abs(rng.normal(0, 1, 60))
    found, expected = paired_test(ours, theirs), stats.ttest_rel(theirs, ours)
    assert (found.t, found.p) == pytest.approx((expected.statistic, expected.pvalue))
    trials = stats.ttest_1samp(rng.normal(found.cohens_d, 1, (20_000, 60)), 0, axis=1)
    assert found.power == pytest.approx((trials.pvalue < 0.05).mean(), abs=0.015)


def test_a_huge_effect_has_full_power_and_equal_errors_have_no_test():
    errors = np.random.default_rng(0).random(5000)
    assert paired_test(errors, 2 * errors + 5).power == pytest.approx(1)
    assert math.isnan(paired_test(errors, errors).p)
    assert gain(errors, errors).low == gain(errors, errors).high == 0
    assert gain(0 * errors, errors).low == 1
    assert math.isnan(gain(errors, 0 * errors).value)


@pytest.mark.parametrize("tolerance", [Tolerance(labs=1), Tolerance(duration=HOUR)])
def test_a_tolerance_forgives_a_call_that_is_one_step_late(tolerance):
    measured, predicted = np.array([[0, 2, 0, 0, 0, 0, 2, 0, 0], [0, 0, 2, 0, 0, 0, 0, 0, 0]], float)
    labs = lab_table(measured, delay=3 * HOUR, every=HOUR)
    exact, tolerant = confusion(labs, predicted, 2), confusion(labs, predicted, 2, tolerance)
    assert (exact.above_called_above, exact.below_called_above, exact.balanced_accuracy) == (0, 1, 3 / 7)
    assert (tolerant.above_called_above, tolerant.below_called_above, tolerant.balanced_accuracy) == (
        1,
        0,
        0.75,
    )


def test_a_tolerance_does_not_reward_repeating_the_last_lab():
    labs = lab_table([0, 2, 0, 0, 2, 0])
    assert confusion(labs, np.roll(labs.values, 1), 2, Tolerance(labs=1)).above_called_above == 0


def test_a_tolerance_is_labs_or_a_duration():
    assert parse_tolerance("2") == Tolerance(labs=2)
    assert parse_tolerance("2h") == Tolerance(duration=2 * HOUR)
    with pytest.raises(ValueError, match="neither"):
        parse_tolerance("1.5")
