"""What `auto` finds in a history."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter

from tests.support.plants import SHAPES, generate, steady
from tests.support.records import DEAD_TIME, mill, until, with_labs, with_tags
from tests.support.scoring import geometric_mean, linear_mae, play, play_plant
from trimtab.engine.auto.neighbours import QUICK, SLOW
from trimtab.engine.auto.trackers import ECHOES, Plan, Trackers
from trimtab.models.manifest import Recipe
from trimtab.times import MINUTE
from trimtab_training.auto.echo import fit_echo, whitened
from trimtab_training.auto.metric import LEAST_NOISE, _gradient
from trimtab_training.auto.relevance import regress
from trimtab_training.options import Options
from trimtab_training.train import train
from trimtab_training.typos import plausible

MILL = mill()


def test_training_and_the_gateway_mean_the_same_echo():
    series, echo = np.random.default_rng(0).normal(size=30), np.array([0.5, -0.2, 0.1, 0.3, 0.15])
    nothing = np.empty(0)
    plan = Plan("", 0, nothing.astype(int), nothing, nothing, np.diag(nothing), late_echo=echo)
    trackers, left = Trackers.start([plan], ECHOES + 1), []
    for value in series:
        left.append(value - trackers.echoes()[0])
        trackers.add(np.eye(ECHOES + 1)[-1], value, trackers.latest_labs)
    assert whitened(series, echo)[1:] == pytest.approx(left[1:])


def test_an_echo_is_found_only_where_there_is_one():
    noise = np.random.default_rng(0).normal(size=2000)
    assert fit_echo(lfilter([1], [1, -0.8], noise)) == pytest.approx([0.8, 0, 0, 0, 0], abs=0.12)
    assert abs(fit_echo(noise + 5).sum()) < 0.25


def test_drift_is_not_taken_for_a_cause():
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.normal(size=300), rng.normal(size=(300, 8)).cumsum(axis=0) / 10, np.ones(300)])
    y = x[:, 0] + rng.normal(size=300).cumsum() / 10
    weights = regress(x, y, np.full((9, 1), 0.1), np.ones(1)).weights
    assert weights[0] == pytest.approx(1, abs=0.03)
    assert np.abs(weights[1:-1]).max() < 0.1


def test_the_likelihood_gradient_matches_finite_differences():
    rng = np.random.default_rng(0)
    signals, y, logs = rng.normal(size=(30, 3)), rng.normal(size=30), rng.normal(-1, 0.3, 8)
    apart = abs(np.arange(30)[:, None] - np.arange(30))
    slow, quick = np.exp(-apart / SLOW), np.exp(-apart / QUICK)

    def likelihood(logs):
        places, (lasting, drifting, straight, noise, passing) = signals * np.exp(logs[:3]), np.exp(logs[3:])
        far = np.linalg.norm(places[:, None] - places, axis=2)
        shared = ((1 + far) * np.exp(-far) + straight * places @ places.T) * (lasting + drifting * slow)
        shared += passing * quick + (noise + LEAST_NOISE) * np.eye(30)
        return -(y @ np.linalg.solve(shared, y) + np.linalg.slogdet(shared)[1]) / 2

    numeric = [(likelihood(logs + step) - likelihood(logs - step)) / 2e-5 for step in 1e-5 * np.eye(8)]
    assert _gradient(signals * np.exp(logs[:3]), y, np.exp(logs[3:]), slow, quick) == pytest.approx(
        numeric, abs=1e-4
    )


def test_it_finds_a_sharp_dead_time_and_the_tags_that_matter():
    feed, spare, _, temp = train(MILL, Options(Recipe(), until(MILL, 200))).manifest.effects
    assert (feed.dead_time, feed.smoothing, temp.dead_time) == (DEAD_TIME * MINUTE, 0, 0)
    assert feed.gain == pytest.approx(0.1, rel=0.1)
    assert spare.importance < 0.002


def test_it_keeps_to_the_users_choices():
    recipe = Recipe(dead_times={"feed": 3 * MINUTE}, hidden=3, decay=0.5, block=77)
    manifest = train(MILL, Options(recipe, until(MILL, 200))).manifest
    for member in manifest.members:
        assert {feature.nearest for feature in member.features if feature.tag == "feed"} == {3 * MINUTE}
        assert member.network.shape.hidden == (3,)
    assert manifest.block == 77


def test_it_beats_a_linear_model_with_bias_on_plants_of_every_shape():
    plants = [generate(200 + seed, history=120, labs=300) for seed in range(len(SHAPES))]
    ratios = [play_plant(plant).mae / linear_mae(plant) for plant in plants]
    assert max(ratios) < 1
    assert geometric_mean(ratios) < 0.7


AWKWARD = {
    "labs with no noise": lambda: with_labs(MILL, MILL.tags.values[40::10][:400, 0]),
    "labs that are nearly always the same": lambda: with_labs(MILL, 1.0 * (MILL.labs.values > 11)),
    "tiny units": lambda: with_labs(MILL, MILL.labs.values * 1e-9),
    "a large offset": lambda: with_labs(MILL, MILL.labs.values + 1e6),
    "tags that are copies": lambda: with_tags(MILL, MILL.tags.values[:, [0, 0, 3, 3]]),
    "one tag": lambda: replace(
        MILL, tags=replace(MILL.tags, names=("feed",), values=MILL.tags.values[:, :1])
    ),
    "a tag that stops moving": lambda: with_tags(
        MILL, np.where((np.arange(4060) > 100)[:, None] & (np.arange(4) == 1), 50, MILL.tags.values.round())
    ),
}


@pytest.mark.parametrize("kind", AWKWARD)
@pytest.mark.parametrize("history", [32, 150])
def test_awkward_histories_still_beat_the_last_lab(kind, history):
    record = AWKWARD[kind]()
    record = replace(record, labs=record.labs.take(slice(history + 120)))
    values = record.labs.values[history:]
    with np.errstate(divide="raise", invalid="raise", over="raise"):
        assert play(record, until(record, history)).mae < np.abs(values[2:] - values[:-2]).mean()


def test_a_slipped_point_is_found_even_within_the_usual_range():
    values = np.exp(2 * np.sin(np.arange(400) / 20))
    values[[94, 220]] *= 10
    assert np.flatnonzero(~plausible(values)).tolist() == [94, 220]
    assert plausible(steady(0).values).all()
