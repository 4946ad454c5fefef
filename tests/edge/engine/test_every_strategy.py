"""What every strategy must do."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from tests.support.records import column, mill, mill_bundle, play, until, warmed, with_labs, with_tags
from trimtab.engine.engine import Engine
from trimtab.engine.fold import Fold
from trimtab.engine.settings import Settings
from trimtab.models.bundle import Bundle
from trimtab.models.manifest import Recipe
from trimtab.models.package import pack_arrays, unpack_arrays
from trimtab.models.strategies import STRATEGIES
from trimtab.times import MINUTE, SECOND
from trimtab_training.backtest import run_backtest
from trimtab_training.options import Options
from trimtab_training.survey import pair_labs

RECORD = mill()
CUT = until(RECORD, 200)
pytestmark = pytest.mark.parametrize(
    ("strategy", "published"),
    [
        (name, published)
        for name in STRATEGIES
        for published in (False, True)
        if (name, published) != ("auto", True)
    ],
)


def options(strategy, published, **changes):
    return Options(Recipe(strategy=strategy, as_published=published, block=100), CUT, **changes)


@cache
def backtest(strategy, published):
    return run_backtest(RECORD, options(strategy, published))


def engine_for(strategy, published):
    return warmed(Engine(mill_bundle(strategy, as_published=published)), RECORD, CUT)


def test_it_beats_the_mean(strategy, published):
    labs = RECORD.labs.values[205:]
    error = np.abs(backtest(strategy, published).with_retraining[205:] - labs).mean()
    assert error < (0.95 if published else 0.4) * np.abs(labs - labs.mean()).mean()


def test_no_peeking_and_a_seed_repeats(strategy, published):
    moment, rng = until(RECORD, 330), np.random.default_rng(1)
    tags, labs = RECORD.tags.values.copy(), RECORD.labs.values.copy()
    tags[RECORD.tags.times > moment] *= rng.uniform(0, 3, tags[RECORD.tags.times > moment].shape)
    labs[RECORD.labs.result_times > moment] *= -2
    spoiled = run_backtest(with_labs(with_tags(RECORD, tags), labs), options(strategy, published)).scans
    clean = backtest(strategy, published).scans
    before = clean.times <= moment
    for name in ("values", "lows", "highs", "qualities", "members"):
        assert np.array_equal(getattr(spoiled, name)[before], getattr(clean, name)[before])
    assert not np.array_equal(spoiled.values[~before], clean.values[~before])


def test_a_block_equals_row_by_row(strategy, published):
    tags = RECORD.tags.values.copy()
    tags[2200:2230, 1], tags[2300:2310, 0], tags[2400:2460, 2] = np.nan, np.inf, tags[2400, 2]
    record = with_tags(RECORD, tags)
    scans = run_backtest(record, options(strategy, published, retrain=False)).scans
    blocks = play(engine_for(strategy, published), record, CUT, CUT + 600 * MINUTE)
    for name in ("values", "lows", "highs", "qualities"):
        assert column(blocks, name) == pytest.approx(getattr(scans, name)[:600], rel=1e-9, nan_ok=True)
    assert [block.member(0) for block in blocks] == [scans.member_ids[i] for i in scans.members[:600]]
    assert published or set(scans.qualities[:600]) == {0, 64, 192}


def test_a_restart_changes_nothing(strategy, published, tmp_path):
    engine, stop = engine_for(strategy, published), CUT + 303 * MINUTE
    play(engine, RECORD, CUT, stop)
    engine.bundle.save(tmp_path / "bundle")
    bundle = Bundle.load(tmp_path / "bundle")
    state, scan_state = (
        unpack_arrays(pack_arrays(state)) for state in (engine.fold.state(), engine.scan_state())
    )
    restarted = warmed(Engine(bundle, fold=Fold(bundle, state=state)), RECORD, stop)
    restarted.restore_scan_state(scan_state)
    went_on, came_back = (play(own, RECORD, stop, stop + 200 * MINUTE) for own in (engine, restarted))
    for name in ("values", "lows", "qualities", "members"):
        assert column(came_back, name) == pytest.approx(column(went_on, name), rel=1e-12)


def test_a_one_second_scan_gives_the_same_values(strategy, published):
    end = CUT + 25 * MINUTE
    slow = play(engine_for(strategy, published), RECORD, CUT, end)
    seconds = np.arange(CUT + MINUTE, end + 1, SECOND)
    fast = play(engine_for(strategy, published), RECORD, CUT, end, seconds)
    assert column(fast, "values")[::60] == pytest.approx(column(slow, "values"), rel=1e-9)
    assert set(column(fast, "qualities")) == {192}


def test_memory_is_bounded(strategy, published):
    bundle, record = mill_bundle(strategy, as_published=published), mill(labs=2600)
    labs = list(pair_labs(record.tags, record.labs, bundle.manifest, Settings()))
    fold, sizes = Fold(bundle), []
    for part in (labs[200:2000], labs[2000:]):
        fold.extend(part)
        sizes.append(len(pack_arrays(fold.state())))
    assert sizes[1] < 1.15 * sizes[0] < 1_000_000


def test_a_lab_never_informs_its_own_sample_time(strategy, published):
    instant = replace(RECORD, labs=replace(RECORD.labs, result_times=RECORD.labs.sample_times))
    nudged = instant.labs.values + 0.3 * (np.arange(400) == 220)
    plain, changed = (
        run_backtest(record, options(strategy, published)).with_retraining
        for record in (instant, with_labs(instant, nudged))
    )
    assert np.array_equal(plain[:221], changed[:221], equal_nan=True)
    assert published or plain[221] != changed[221]
