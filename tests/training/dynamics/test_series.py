import numpy as np
import pytest

from trimtab.errors import UserError
from trimtab_training.dynamics.series import to_series
from trimtab_training.record import TagTable


def series(times, inputs, outputs, **options):
    table = TagTable(("u", "y"), np.asarray(times), np.column_stack([inputs, outputs]).astype(float))
    return to_series(table, "record.csv", ("u", "y"), **options)


ROWS = np.arange(400)


def test_an_even_record_is_kept_as_it_is():
    inputs, outputs = np.random.default_rng(0).random((2, 400))
    found = series(80 * ROWS, inputs, outputs)
    assert found.period == 80
    np.testing.assert_allclose([found.inputs, found.outputs], [inputs, outputs])


def test_a_drifting_logger_gets_its_round_period():
    found = series(1003 * ROWS, ROWS, 1.003 * ROWS)
    assert found.period == 1000
    np.testing.assert_allclose(found.outputs, found.times / 1000)


def test_a_longer_period_takes_the_mean_input_in_force_and_the_output_at_its_start():
    found = series(1000 * ROWS, ROWS, ROWS, period=4000)
    assert (found.inputs[:2].tolist(), found.outputs[:2].tolist()) == ([1.5, 5.5], [0, 4])


def test_a_short_gap_is_bridged_and_a_long_one_cuts_the_record():
    outputs = ROWS.astype(float)
    outputs[50:52] = outputs[200:220] = np.nan
    found = series(1000 * ROWS, ROWS, outputs)
    assert [len(stretch) for stretch in found.stretches] == [200, 180]
    np.testing.assert_allclose(found.outputs, found.times / 1000)
    assert not {199, 200, 201} & set(found.with_history(3).tolist())


def test_values_logged_on_change_are_held():
    found = series([0, 100_000, 200_000], [1, 2, 3], [4, 5, 6], period=1000, on_change=True)
    assert (found.inputs[99:101].tolist(), found.outputs[99:101].tolist()) == ([1, 2], [4, 5])


@pytest.mark.parametrize(
    ("times", "options", "words"),
    [
        (1000 * ROWS[:60], {}, "at least 100"),
        (1000 * ROWS[:1], {}, "at least 100"),
        (1000 * ROWS, {"period": 500}, "a row every 1s"),
        (10**9 * ROWS, {"period": 1, "on_change": True}, "the limit is"),
    ],
)
def test_a_record_that_cannot_serve_is_refused_with_the_cause(times, options, words):
    with pytest.raises(UserError, match=f"record.csv.*{words}"):
        series(times, times, times, **options)
