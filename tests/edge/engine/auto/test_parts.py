"""Each part of `auto` against a plain calculation of the same thing."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import nnls

from trimtab.engine.auto import blend, neighbours
from trimtab.engine.auto.blend import Blend
from trimtab.engine.auto.cautious import Cautious
from trimtab.engine.auto.neighbours import KEPT, Neighbours
from trimtab.engine.auto.trackers import ECHOES, Plan, Trackers

VARIANCES = np.array([0.7, 0.3, 0.1, 0.05, 0.02])


def gaussian_process(places, values, here, pending):
    lasting, drifting, straight, noise, passing = VARIANCES
    places, stamps = np.vstack([places, here]), np.append(np.arange(len(places)), len(places) + pending)
    far, apart = np.linalg.norm(places[:, None] - places, axis=2), abs(stamps[:, None] - stamps)
    shape = (1 + far) * np.exp(-far) + straight * places @ places.T
    shared = shape * (lasting + drifting * np.exp(-apart / neighbours.SLOW)) + passing * np.exp(
        -apart / neighbours.QUICK
    )
    return shared[-1, :-1] @ np.linalg.solve(shared[:-1, :-1] + noise * np.eye(len(values)), values)


@pytest.mark.parametrize("labs", [1, 40, KEPT, KEPT + 1, 2 * KEPT, 4 * KEPT - 1])
@pytest.mark.parametrize("at_once", [False, True])
def test_neighbours_are_the_exact_gaussian_process(labs, at_once):
    rng, stretch = np.random.default_rng(labs), np.array([1.0, 0.4, 0.1])
    signals, here = rng.normal(size=(labs, 3)), rng.normal(size=(1, 3))
    values, near = (
        np.sin(signals[:, 0]) + 0.1 * rng.normal(size=labs),
        Neighbours.start(stretch, VARIANCES, 2),
    )
    taken = max(labs - 5, 0) if at_once else 0
    near.take_in(signals[:taken], values[:taken])
    for own, value in zip(signals[taken:], values[taken:], strict=True):
        near.add(own, value)
    exact = gaussian_process(signals[-KEPT:] * stretch, values[-KEPT:], here * stretch, 2)
    assert near.predict(near.readout(), here)[0] == pytest.approx(exact, abs=1e-6)


def rows_of(x):
    return np.column_stack([x, np.zeros((len(x), ECHOES)), np.ones(len(x))])


def test_a_tracker_follows_a_change_of_gain_and_a_settled_one_does_not():
    rng = np.random.default_rng(0)
    rows, columns = rows_of(rng.normal(size=(600, 1))), np.array([0, 1 + ECHOES])
    values = np.where(np.arange(600) < 500, 1, 2) * rows[:, 0] + 0.1 * rng.normal(size=600)
    plans = [Plan("", 0, columns, np.zeros(2), np.full(2, 100.0), drift * np.eye(2)) for drift in (0, 0.02)]
    trackers = Trackers.start(plans, rows.shape[1])
    for row, value in zip(rows, values, strict=True):
        trackers.add(row, value, trackers.latest_labs)
    settled, quick = trackers.weights[:, 0]
    assert settled < 1.3
    assert quick == pytest.approx(2, abs=0.1)


def test_a_tracker_adds_the_echo_of_its_errors():
    rows, echo = rows_of(np.array([[1.0], [2.0], [3.0]])), np.array([0.5, 0.25, 0, 0, 0])
    plan = Plan("", 0, np.array([0]), np.ones(1), np.zeros(1), np.zeros((1, 1)), late_echo=echo)
    trackers = Trackers.start([plan], rows.shape[1])
    for row, error in zip(rows, [0, 4, 10], strict=True):
        trackers.add(row, row[0] + error, trackers.latest_labs)
    assert trackers.echoes() == pytest.approx([0.5 * 10 + 0.25 * 4])


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.integers(2, 12), st.sampled_from([1e-9, 1.0, 1e9]))
def test_shares_are_the_best_that_sum_to_one(seed, size, unit):
    rng, mix = np.random.default_rng(seed), Blend.start([str(name) for name in range(size)], 0)
    common = rng.normal(size=(size, size)) * rng.uniform(0.1, 2, size)
    for _ in range(150):
        mix.add(unit * rng.normal(size=size) @ common)
        assert mix.shares.min() >= 0
        assert mix.shares.sum() == pytest.approx(1)
    curvature = mix.products / (blend.STEADINESS * mix.usual_error) + np.eye(size)
    heavy = np.vstack([np.linalg.cholesky(curvature).T, np.full(size, 1e5)])
    best = nnls(heavy, np.append(np.zeros(size), 1e5))[0]
    assert mix.shares @ curvature @ mix.shares <= 1.01 * best @ curvature @ best


def test_a_renamed_blend_keeps_each_record():
    rng, mix = np.random.default_rng(0), Blend.start(["good", "poor", "cautious"], 0)
    for _ in range(100):
        mix.add(rng.normal(size=3) * [0.1, 1, 2])
    renamed = mix.renamed(["heir", "good", "cautious"], 0, forebear="poor")
    assert renamed.errors() == pytest.approx(mix.errors()[[1, 0, 2]])
    assert renamed.shares[1] > 0.9


def test_the_cautious_forecaster_is_not_thrown_by_a_wild_tag():
    rng, cautious = np.random.default_rng(0), Cautious.start(np.array([0]), np.ones(1), 0.0)
    for tag in rng.normal(size=400):
        cautious.add(np.array([tag]), 5 + tag)
    usual, wild = cautious.predict(cautious.readout(), np.array([[1.0], [1000.0]]))
    assert usual == pytest.approx(6, abs=0.3)
    assert wild < 7.5
