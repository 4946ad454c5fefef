import numpy as np
import pytest

from tests.support.records import START, column, lab_table, mill, mill_bundle, play, until, warmed
from trimtab.engine.engine import Engine
from trimtab.engine.fold import Fold
from trimtab.engine.settings import Settings
from trimtab.errors import BundleError
from trimtab.models.manifest import Recipe
from trimtab.times import MINUTE
from trimtab_training.backtest import run_backtest
from trimtab_training.options import Options
from trimtab_training.record import Record, TagTable
from trimtab_training.train import train

RECORD = mill()
CUT = until(RECORD, 200)
TIMES = START + MINUTE * np.arange(4000)
SECOND_REGIME = (np.arange(4000) // 1000) == 1  # then the first returns


def regimes(visible):
    """The gain doubles in the second regime. If `visible`, a tag shows which regime it is."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(4000, 2))
    y = np.where(SECOND_REGIME, 1 + 2 * x[:, 0], x[:, 0]) + 0.1 * rng.normal(size=4000)
    x[:, 1] += 12 * SECOND_REGIME * visible
    return Record(TagTable(("a", "b"), TIMES, x), lab_table(TIMES[::10], y[::10], MINUTE)), y


def test_an_old_member_returns_once_and_makes_no_step():
    record, _ = regimes(visible=False)
    bundle = train(record, Options(Recipe(strategy="recent-error", block=100), TIMES[1999]))
    blocks = play(warmed(Engine(bundle), record, TIMES[1999]), record, TIMES[1999])
    members = [block.member(0) for block in blocks]
    assert (members[0], members[-1]) == ("m2", "m1")
    assert [event.kind for block in blocks for event in block.events] == ["member_switch"]

    engine, switch = warmed(Engine(bundle), record, TIMES[1999]), 2000 + members.index("m1")
    play(engine, record, TIMES[1999], TIMES[switch - 1])
    at_switch = play(engine, record, TIMES[switch - 1], TIMES[switch])[0].values[0]
    each = (
        bundle.ensemble.evaluate(engine.pair(TIMES[switch])[:, None]).values[0] + engine.fold.learner.biases
    )
    assert at_switch == pytest.approx(each[1])
    assert at_switch != pytest.approx(each[0], abs=0.01)


def test_cluster_distance_follows_a_known_mode_before_any_lab():
    record, truth = regimes(visible=True)
    bundle = train(record, Options(Recipe(strategy="cluster-distance", block=100), TIMES[1999]))
    unsampled = Record(record.tags, record.labs.take(slice(200)))
    blocks = play(warmed(Engine(bundle), record, TIMES[1989]), unsampled, TIMES[1989], TIMES[2050])
    assert [block.member(0) for block in blocks] == ["m2"] * 10 + ["m1"] * 51
    assert np.abs(column(blocks, "values")[20:] - truth[2010:2051]).mean() < 0.2


def test_equal_members_do_not_take_turns():
    def switches(published):
        recipe = Recipe(strategy="recent-error", block=100, as_published=published)
        events = run_backtest(mill(labs=1500), Options(recipe, CUT)).events
        return sum(event.kind == "member_switch" for event in events)

    assert switches(published=False) < switches(published=True) / 3


@pytest.mark.parametrize("strategy", ["recent-error", "cluster-distance", "auto"])
def test_a_new_model_makes_no_step(strategy):
    kept, changed = (warmed(Engine(mill_bundle(strategy)), RECORD, CUT) for _ in range(2))
    for engine in (kept, changed):
        play(engine, RECORD, CUT, CUT + 2 * MINUTE)
    changed.adopt(Fold(mill_bundle(strategy, seed=5, hidden=3)))
    old, new = (
        column(play(own, RECORD, CUT + 2 * MINUTE, CUT + 9 * MINUTE), "values") for own in (kept, changed)
    )
    assert new[0] == pytest.approx(old[0], rel=1e-12)
    assert new[-1] != pytest.approx(old[-1], rel=1e-6)


@pytest.mark.parametrize(
    ("trained", "run"), [("auto", "recent-error"), ("recent-error", "auto"), ("auto", "cluster-distance")]
)
def test_a_site_may_run_a_pool_by_another_rule(trained, run):
    engine = warmed(Engine(mill_bundle(trained), Settings(strategy=run)), RECORD, CUT)
    blocks = play(engine, RECORD, CUT, CUT + 500 * MINUTE)
    sampled = np.isin(column(blocks, "times"), RECORD.labs.sample_times)
    labs = RECORD.labs.values[np.isin(RECORD.labs.sample_times, column(blocks, "times"))]
    assert np.abs(column(blocks, "values")[sampled] - labs).mean() < 0.3


def test_a_model_with_other_tags_starts_from_the_last_value():
    old = warmed(Engine(mill_bundle()), RECORD, CUT)
    last = play(old, RECORD, CUT, CUT + 2 * MINUTE)[-1].values[0]
    new = Engine(train(RECORD, Options(until=CUT, drop=["temp"])))
    new.succeed(old)
    assert not old.can_adopt(new.fold)
    assert new.scan(np.array([CUT + 3 * MINUTE]), np.array([[200, 50, 4.0]])).values[0] == pytest.approx(last)


def test_a_strategy_that_does_not_fit_is_refused():
    with pytest.raises(BundleError, match="train again with --strategy replay"):
        Engine(mill_bundle(), Settings(strategy="replay"))


def test_replay_keeps_rare_labs_that_a_window_forgets():
    def rare_in_memory(strategy):
        bundle = mill_bundle(strategy, as_published=True)
        engine = warmed(Engine(bundle), RECORD, CUT)
        for number in range(800):
            engine.add_lab(str(number), CUT, CUT + number + 1, bundle.manifest.labs.centre)
        return (engine.fold.learner.state()["memory"][:, -1] > bundle.manifest.labs.bins[1]).sum()

    assert (rare_in_memory("replay"), rare_in_memory("replay-window")) == (20, 0)
