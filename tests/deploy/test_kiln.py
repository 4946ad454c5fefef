import numpy as np
import pandas as pd

from trimtab.times import DAY, HOUR, MINUTE
from trimtab_deploy.history_files import write_history
from trimtab_deploy.kiln import LAB_NOISE, START, TAGS, Kiln

EVENTFUL = Kiln(seed=3, fuel_change_every=5 * DAY, instrument_shift_every=2 * DAY, stop_every=6 * DAY)


def test_a_longer_run_begins_with_the_shorter_one():
    short, long = EVENTFUL.record(20 * DAY), EVENTFUL.record(50 * DAY)
    np.testing.assert_array_equal(short.tags.values, long.tags.values[: len(short.tags.times)])
    np.testing.assert_array_equal(short.labs.values, long.labs.values[: len(short.labs)])


def test_labs_depend_on_the_seed_and_not_on_the_row_period():
    labs = Kiln().record(5 * DAY).labs.values
    np.testing.assert_array_equal(labs, Kiln().record(5 * DAY, 10 * MINUTE).labs.values)
    assert not np.array_equal(labs, Kiln(seed=1).record(5 * DAY).labs.values)


def test_labs_are_late_noisy_readings_of_the_truth():
    kiln = Kiln(lab_delay=6 * HOUR)
    labs = kiln.record(100 * DAY, HOUR).labs
    assert (labs.result_times - labs.sample_times).min() >= 6 * HOUR
    assert (np.diff(labs.result_times) >= 0).all()
    assert abs(np.std(labs.values - kiln.free_lime(labs.sample_times)) / LAB_NOISE - 1) < 0.1


def test_slag_raises_free_lime_until_a_revision_removes_it():
    times = START + np.arange(0, 360 * DAY, HOUR)
    effect = Kiln().free_lime(times) - Kiln(revision_every=None).free_lime(times)
    assert effect[170 * 24 : 180 * 24].mean() > 0.15
    assert abs(effect[181 * 24 : 190 * 24]).max() < 0.1


def test_a_stopped_kiln_has_no_feed_and_no_labs():
    record = EVENTFUL.record(30 * DAY, 10 * MINUTE)
    feed = record.tags.values[:, TAGS.index("meal_feed")]
    assert np.median(feed[EVENTFUL.stopped(record.tags.times)]) < 10
    assert not EVENTFUL.stopped(record.labs.sample_times).any()


def test_the_files_hold_the_record(tmp_path):
    record = Kiln().record(DAY)
    tags, labs = map(pd.read_csv, write_history(record, tmp_path))
    assert tags["time"][1] == "2024-01-01T00:01:00Z"
    np.testing.assert_allclose(tags[list(TAGS)], record.tags.values)
    np.testing.assert_allclose(labs["value"], record.labs.values)
