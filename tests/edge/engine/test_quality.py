from dataclasses import replace

import numpy as np
import pytest

from tests.support.records import DEAD_TIME, NAMES, column, mill, mill_bundle, play, until, warmed, with_tags
from trimtab.engine.engine import Engine
from trimtab.engine.quality import BAD, GOOD, UNCERTAIN, in_words
from trimtab.engine.settings import Settings, TagOverride
from trimtab.engine.watch import Row
from trimtab.models.inputs import Running
from trimtab.models.manifest import Recipe
from trimtab.times import DAY, HOUR, MINUTE
from trimtab_training.backtest import run_backtest
from trimtab_training.options import Options

RECORD = mill()
CUT = until(RECORD, 200)
FIRST = int(np.searchsorted(RECORD.tags.times, CUT, side="right"))


@pytest.fixture(params=["recent-error", "auto"])
def strategy(request):
    return request.param


def played(strategy, tag, rows, value, minutes=300, settings=None):
    tags = RECORD.tags.values.copy()
    tags[FIRST + rows.start : FIRST + rows.stop, NAMES.index(tag)] = value
    engine = warmed(Engine(mill_bundle(strategy), settings), RECORD, CUT)
    return engine, play(engine, with_tags(RECORD, tags), CUT, CUT + minutes * MINUTE)


def test_a_steady_plant_is_good(strategy):
    scans = run_backtest(mill(labs=900, seed=3), Options(Recipe(strategy=strategy), until(RECORD, 80))).scans
    assert np.mean(scans.qualities == GOOD) > 0.99


@pytest.mark.parametrize(("value", "code"), [(np.nan, "failed"), (np.inf, "failed"), (-9999, "impossible")])
def test_a_vital_tag_makes_it_bad_with_no_lasting_effect(strategy, value, code):
    _, blocks = played(strategy, "feed", slice(7, 10), value)
    _, clean = played(strategy, "feed", slice(0, 0), 0)
    assert blocks[8].reasons(0) == ["cannot_predict", f"{code}:feed"]
    assert list(column(blocks, "qualities")[6:10]) == [GOOD, BAD, BAD, BAD]
    assert np.isnan(column(blocks, "values")[7:10]).all()
    assert blocks[-1].qualities[0] == GOOD
    assert blocks[-1].values[0] == pytest.approx(clean[-1].values[0], abs=0.05)


def test_with_a_minor_tag_failed_it_goes_on_and_labs_still_move_the_bias(strategy):
    engine, blocks = played(strategy, "speed", slice(0, 300), np.nan)
    _, clean = played(strategy, "speed", slice(0, 0), 0)
    assert set(column(blocks, "qualities")) == {UNCERTAIN}
    assert np.abs(column(blocks, "values") - column(clean, "values")).mean() < 0.25
    now, tags = engine.watch.last_time, np.array([[200, 50, np.nan, 900.0]])
    before, trainable = engine.scan(np.array([now + 1]), tags).values[0], engine.fold.new_labs
    assert engine.add_lab("x", now, now + 2, blocks[-1].values[0] + 0.4).status == "accepted"
    assert engine.scan(np.array([now + 3]), tags).values[0] > before
    assert engine.fold.new_labs == trainable <= 2


def test_a_flat_line_is_frozen_and_its_start_is_not_learned_from(strategy):
    engine, blocks = played(strategy, "temp", slice(20, 60), 901.0)
    assert blocks[59].reasons(0) == ["cannot_predict", "frozen:temp"]
    assert "temp is frozen" in in_words("frozen:temp")
    assert np.isnan(engine.pair(CUT + 24 * MINUTE)[0, NAMES.index("temp")])
    assert blocks[-1].qualities[0] == GOOD


def test_a_plausible_value_outside_the_range_is_uncertain_and_learned_from(strategy):
    engine, blocks = played(strategy, "spare", slice(0, 300), 75 + np.sin(np.arange(300)))
    assert blocks[100].reasons(0) == ["outside_range:spare"]
    assert set(column(blocks, "qualities")) == {UNCERTAIN}
    assert engine.fold.new_labs >= 27


def test_a_site_can_override_the_limits():
    settings = Settings(tags={"spare": TagOverride(range=(0, 100), frozen_after=0)})
    _, blocks = played("recent-error", "spare", slice(0, 300), 75.0, settings=settings)
    assert set(column(blocks, "qualities")) == {GOOD}


def test_warm_up_is_uncertain_for_no_longer_than_the_longest_lag():
    blocks = play(Engine(mill_bundle()), RECORD, CUT, CUT + 20 * MINUTE)
    assert blocks[0].reasons(0) == ["warming_up"]
    assert list(column(blocks, "qualities")) == [UNCERTAIN] * DEAD_TIME + [GOOD] * (20 - DEAD_TIME)


def test_a_gap_between_rows_is_never_bad_and_a_lab_in_it_is_unmatched():
    engine = warmed(Engine(mill_bundle()), RECORD, CUT)
    after = engine.scan(np.array([CUT + 40 * MINUTE]), RECORD.tags.values[FIRST - 1 : FIRST])
    assert (after.qualities[0], after.reasons(0)) == (UNCERTAIN, ["gap"])
    assert engine.add_lab("x", CUT + 20 * MINUTE, CUT + 41 * MINUTE, 10).status == "unmatched"


def test_a_lab_pairs_with_the_last_scan_before_its_sample_and_not_the_first_of_its_cell():
    engine = warmed(Engine(mill_bundle()), RECORD, CUT)
    later = np.array([210.0, 51, -9999, 910])
    engine.scan(np.array([CUT + 30_000]), later[None])
    window = engine.pair(CUT + 31_000, Row(CUT + 30_000, later))
    assert np.array_equal(window[0], [210, 51, np.nan, 910], equal_nan=True)
    assert np.array_equal(window[1], RECORD.tags.values[FIRST - 2])


def test_overdue_labs_hold_the_bias_and_widen_the_band(strategy):
    silent = replace(RECORD, labs=RECORD.labs.take(slice(200)))
    blocks = play(warmed(Engine(mill_bundle(strategy)), RECORD, CUT), silent, CUT, CUT + 2 * HOUR)
    assert list(column(blocks, "qualities")) == [GOOD] * 61 + [UNCERTAIN] * 59
    assert blocks[-1].reasons(0) == ["labs_overdue"]
    widths = column(blocks, "highs") - column(blocks, "lows")
    assert widths[-1] > widths[61] > 1.2 * widths[0]


def test_a_new_install_counts_overdue_from_its_start():
    later = replace(RECORD, tags=replace(RECORD.tags, times=RECORD.tags.times + 90 * DAY))
    later = replace(later, labs=later.labs.take(slice(0)))
    assert play(Engine(mill_bundle()), later, CUT + 90 * DAY, CUT + 90 * DAY + HOUR)[-1].qualities[0] == GOOD


def test_a_stopped_plant_is_bad_learns_nothing_and_raises_no_alarm():
    running = Running.parse("feed > 80").model_copy(update={"settle": HOUR})
    tags = RECORD.tags.values.copy()
    tags[FIRST + 20 : FIRST + 200] = [0, 50, 0, 20]
    engine = warmed(Engine(mill_bundle(running=running)), RECORD, CUT)
    blocks = play(engine, with_tags(RECORD, tags), CUT, CUT + 290 * MINUTE)
    assert {tuple(block.reasons(0)) for block in blocks[20:200]} == {("stopped",)}
    assert list(column(blocks, "qualities")[19:260]) == [GOOD] + [BAD] * 180 + [UNCERTAIN] * 60
    assert "settling" in blocks[250].reasons(0)
    assert engine.fold.new_labs == 5  # three sampled before the stop, and two after settling
    assert blocks[-1].qualities[0] == GOOD


def test_history_is_bounded_whatever_the_scan():
    engine = Engine(mill_bundle(), Settings(history=HOUR))
    rng = np.random.default_rng(0)
    for hour in range(30):
        times = CUT + hour * HOUR + np.arange(0, HOUR, 5000)
        kept = engine.scan(times, RECORD.tags.values[rng.integers(1000, size=len(times))]).kept
    assert kept.sum() == 60
    assert len(engine.watch.history._times) < 400
    assert engine.pair(times[0]) is not None
    assert engine.pair(times[0] - HOUR) is None
