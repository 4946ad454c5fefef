from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tests.support.evidence import START, curved_plant, lab_table
from trimtab.times import HOUR
from trimtab_training.record import LabTable, TagTable
from trimtab_training.report.baselines import baselines, last_lab
from trimtab_training.report.evidence import tags_at


@given(st.integers(0, 999), st.integers(60, 119), st.sampled_from([0, 1, 2, 9]))
def test_spoiling_what_was_not_yet_known_changes_no_baseline(seed, now, longest_delay):
    tags, _, values = curved_plant(seed, 120)
    labs = lab_table(values)
    delays = np.random.default_rng(seed).integers(0, longest_delay + 1, 120) * HOUR
    order = np.argsort(labs.sample_times + delays, kind="stable")
    labs, tags = replace(labs, result_times=labs.sample_times + delays).take(order), tags[order]
    moment = START + 2 * HOUR * now
    training = labs.result_times <= START + 100 * HOUR
    unknown = (labs.result_times > moment) | (labs.sample_times == moment)
    spoiled = replace(labs, values=np.where(unknown, 1e6, labs.values))
    past = labs.sample_times <= moment
    after = baselines(spoiled, np.where(past[:, None], tags, -1e6), training)
    for name, before in baselines(labs, tags, training).items():
        np.testing.assert_allclose(before[past], after[name][past], rtol=1e-12, err_msg=name)


def test_the_last_lab_is_the_freshest_one_reported():
    labs = LabTable(
        np.array(list("bac")), np.array([2, 1, 9]), np.array([3, 5, 10]), np.array([20.0, 10, 90])
    )
    np.testing.assert_array_equal(last_lab(labs), [np.nan, np.nan, 20])


def test_the_linear_baseline_finds_a_line_and_follows_a_step_despite_dead_tags():
    tags, _, _ = curved_plant(0)
    values = 3 * tags[:, 0] + np.arange(400) // 50
    tags = np.column_stack([tags, np.full(400, 7.1), np.full(400, np.nan)])
    found = baselines(lab_table(values), tags, np.arange(400) < 150)["linear_with_bias"]
    assert np.abs(found - values)[150:].mean() < 0.2  # the line alone is off by 4


def test_tags_at_a_lab_are_the_latest_good_ones():
    tags = TagTable(("a", "b"), np.array([10, 20, 30]), np.array([[1, 5], [2, np.nan], [3, 7]]))
    np.testing.assert_array_equal(
        tags_at(tags, ("a", "b"), np.array([5, 20, 29])), [[np.nan] * 2, [2, 5], [2, 5]]
    )
