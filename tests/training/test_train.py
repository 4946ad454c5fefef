from dataclasses import replace

import numpy as np
import pytest

from tests.support.records import START, lab_table, mill, mill_bundle, until, with_labs, with_tags
from trimtab.engine.settings import Settings
from trimtab.errors import UserError
from trimtab.models.features import Features
from trimtab.models.inputs import Running
from trimtab.models.manifest import Recipe
from trimtab.models.mlp import Mlp
from trimtab.times import MINUTE
from trimtab_training import fitting
from trimtab_training.backtest import run_backtest
from trimtab_training.options import Options
from trimtab_training.parallel import Workers
from trimtab_training.pruning import MOST_MEMBERS
from trimtab_training.record import Record, TagTable
from trimtab_training.survey import pair_labs
from trimtab_training.train import retrain, train

RECORD = mill()
POOL = Recipe(strategy="recent-error", block=100)
both = pytest.mark.parametrize("strategy", ["recent-error", "auto"])


def effects(bundle):
    return dict(zip(bundle.manifest.tag_names, bundle.manifest.effects, strict=True))


def queue_for(bundle, record=RECORD):
    return pair_labs(record.tags, record.labs, bundle.manifest, Settings())


@both
def test_dead_time_gain_and_importance_are_found(strategy):
    found = effects(mill_bundle(strategy))
    assert found["feed"].dead_time == pytest.approx(6 * MINUTE, abs=MINUTE)
    assert found["temp"].dead_time == 0
    assert found["feed"].gain == pytest.approx(0.1, rel=0.2)
    assert found["feed"].importance > found["temp"].importance > 0.2 > 0.01 > found["spare"].importance


@both
def test_the_user_can_drop_an_input_or_fix_its_dead_time(strategy):
    bundle = train(
        RECORD, Options(Recipe(strategy=strategy, dead_times={"temp": 2 * MINUTE}), drop=["spare"])
    )
    assert bundle.manifest.tag_names == ("feed", "speed", "temp")
    assert (
        min(f.nearest for m in bundle.manifest.members for f in m.features if f.tag == "temp") == 2 * MINUTE
    )
    with pytest.raises(UserError, match="Did you mean 'spare'"):
        train(RECORD, Options(drop=["spar"]))


@both
def test_onnx_runtime_agrees_with_the_trainer(strategy):
    bundle = mill_bundle(strategy)
    windows = queue_for(bundle).take(slice(20, None)).block
    values = bundle.ensemble.evaluate(windows).values
    for index, member in enumerate(bundle.manifest.members):
        expected = member.network.predict(Features(bundle.manifest, member.features).of(windows))
        assert values[:, index] == pytest.approx(expected, abs=1e-5 * bundle.manifest.labs.spread)


@both
@pytest.mark.parametrize("labs", [30, 80])
def test_a_small_history_works(strategy, labs):
    values = run_backtest(RECORD, Options(Recipe(strategy=strategy), until(RECORD, labs))).without_retraining
    assert np.nanmean(np.abs(values - RECORD.labs.values)) < (0.45 if labs == 80 else 0.9)


@pytest.mark.parametrize(
    ("record", "message"),
    [
        (replace(RECORD, labs=RECORD.labs.take(slice(29))), "Only 29 labs .* at least 30"),
        (with_labs(RECORD, np.ones(400)), "Every lab is 1"),
        (with_tags(RECORD, np.ones_like(RECORD.tags.values)), "No tag is left"),
        (replace(RECORD, tags=replace(RECORD.tags, times=RECORD.tags.times + 10**10)), "one time zone"),
    ],
)
def test_a_hopeless_record_gets_a_message(record, message):
    with pytest.raises(UserError, match=message):
        train(record, Options())


@pytest.mark.parametrize("published", [False, True])
def test_a_ruined_initialisation_never_gets_through(monkeypatch, published):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(250, 3))
    y = x @ [1, -1, 0.5] + 0.1 * rng.normal(size=250)
    monkeypatch.setattr(Mlp, "random", lambda shape, rng: Mlp(shape, np.full(shape.size, 1e4)))
    network = fitting.fit_network(x, y, 50, Recipe(as_published=published), rng)
    assert np.abs(network.predict(x) - y).mean() < 0.12


def test_the_telling_tags_are_picked_from_many():
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(len(RECORD.tags.times), 100))
    tags = TagTable(
        (*(f"n{i}" for i in range(100)), *RECORD.tags.names),
        RECORD.tags.times,
        np.c_[noise, RECORD.tags.values],
    )
    names = train(replace(RECORD, tags=tags), POOL).manifest.tag_names
    assert {"feed", "temp"} <= set(names)
    assert len(names) <= 30


def test_labs_at_uneven_rows_pair_with_their_own_row():
    rng = np.random.default_rng(0)
    times = START + np.cumsum(rng.integers(10_000, 200_000, 300))
    x = rng.normal(size=(300, 2))
    record = Record(TagTable(("a", "b"), times, x), lab_table(times, x[:, 0], MINUTE))
    labs = queue_for(train(record, POOL), record)
    assert np.mean(labs.windows[:, 0, 0] == labs.values) > 0.98


def test_a_tag_that_often_rests_is_never_called_frozen():
    tags = RECORD.tags.values.copy()
    tags[:, 1] = np.maximum(tags[:, 1] - 50, 0)
    assert [tag.frozen_after for tag in train(with_tags(RECORD, tags), POOL).manifest.tags][:2] == [
        10 * MINUTE,
        None,
    ]


def test_retraining_adds_members_and_keeps_the_old_ones():
    old = mill_bundle()
    new = retrain(old, queue_for(old))
    assert [member.id for member in new.manifest.members] == ["m1", "m2", "m3", "m4"]
    assert np.array_equal(new.manifest.members[0].network.weights, old.manifest.members[0].network.weights)
    assert new.manifest.parent == old.manifest.id
    with pytest.raises(UserError, match="no new lab"):
        retrain(new, queue_for(old))


@both
def test_a_backtest_retrains_as_a_site_would(strategy):
    backtest = run_backtest(RECORD, Options(Recipe(strategy=strategy, block=100), until(RECORD, 200)))
    bundle, queue = backtest.first, queue_for(backtest.first)
    for event in (event for event in backtest.events if event.kind == "model_change"):
        bundle = retrain(bundle, queue.take(queue.result_times <= event.time))
    assert bundle.manifest.id != backtest.first.manifest.id
    assert bundle.checks["values"] == pytest.approx(backtest.last.checks["values"], abs=1e-4)


def test_old_corrections_and_withdrawals_reach_the_training_labs():
    old = mill_bundle()
    queue = queue_for(old).take(slice(5, 200))
    values = queue.values.copy()
    values[0] += 0.5
    kept = retrain(old, replace(queue, values=values, withdrawn=RECORD.labs.sample_times[:1])).read_labs()
    assert (kept.ids[0], kept.values[4], len(kept)) == ("lab1", values[0], 199)


def test_a_bounded_pool_keeps_the_member_of_a_rare_regime():
    rng = np.random.default_rng(0)
    times, x = START + MINUTE * np.arange(1560), rng.normal(size=(1560, 2))
    y = np.where(np.arange(1560) < 60, -1, 1) * x[:, 0] + 0.1 * rng.normal(size=1560)
    record = Record(TagTable(("a", "b"), times, x), lab_table(times, y, MINUTE))
    members = train(record, Recipe(strategy="recent-error", block=60, as_published=True)).manifest.members
    assert (len(members), members[0].id, members[-1].id) == (MOST_MEMBERS, "m1", "m26")


def test_the_search_repeats_on_any_number_of_cores():
    one, two = (
        train(RECORD, Options(POOL, until(RECORD, 150), search="early-stopping", workers=Workers(cores)))
        for cores in (1, 2)
    )
    assert one.manifest.id == two.manifest.id
    assert one.manifest.recipe.iterations is not None
    assert one.manifest.grid.lags[-1] >= 6 * MINUTE


def test_a_plant_that_is_settling_widens_no_range():
    running = Running.parse("feed > 80").model_copy(update={"settle": 60 * MINUTE})
    tags = RECORD.tags.values.copy()
    tags[500:600, 0] = 0
    tags[500:650, 3] = np.linspace(20, 850, 150)
    temp = train(with_tags(RECORD, tags), Recipe(strategy="frozen", running=running)).manifest.tags[3]
    assert 750 < temp.range[0] < 850


def test_a_stop_in_the_history_is_outside_the_range_although_nobody_named_it():
    tags, times = RECORD.tags.values.copy(), RECORD.tags.times
    tags[502:600, 0] = 0
    labs = RECORD.labs.take((RECORD.labs.sample_times < times[502]) | (RECORD.labs.sample_times > times[600]))
    feed = train(replace(with_tags(RECORD, tags), labs=labs), Recipe(strategy="frozen")).manifest.tags[0]
    assert 120 < feed.range[0] < 180
