import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from trimtab.engine.position import first_reached


@given(st.lists(st.sampled_from([0, 0, 1, 2, 3, -4]), min_size=1, max_size=80))
def test_first_passing_with_stops_and_reversals(moves):
    positions = np.cumsum(moves).astype(float)
    times = 80 * np.arange(len(moves))
    targets = np.arange(-10, 100, 0.5)
    for target, time, found in zip(targets, *first_reached(times, positions, targets), strict=True):
        passings = [at for at, position in zip(times, positions, strict=True) if position >= target]
        assert found == (bool(passings) and target >= positions[0])
        assert not found or time == passings[0]


def test_a_sum_reaches_the_row_that_reads_the_same():
    times, found = first_reached(np.array([0, 1, 2]), np.array([0, 0.3, 0.4]), np.array([0.1 + 0.2]))
    assert (times[0], found[0]) == (1, True)


def test_a_passing_that_nobody_saw_has_no_time():
    times, found = first_reached(np.arange(4), np.array([1, np.nan, 5, 6]), np.array([3, 5, 5.5]))
    assert found.tolist() == [False, True, True]
    assert times[found].tolist() == [2, 3]
    assert not first_reached(np.arange(0), np.empty(0), np.array([1.0]))[1].any()
