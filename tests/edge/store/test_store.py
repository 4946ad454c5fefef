import math
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.site import SENSOR
from trimtab.errors import UserError
from trimtab.models.lab_windows import Layout
from trimtab.store import checkpoints, history, journal, ledger, scan_log
from trimtab.store.database import Database
from trimtab.store.history import Row, Rows
from trimtab.store.ledger import LabRecord, Ledger
from trimtab.store.scan_log import Run, Scan
from trimtab.store.schema import SCANS, STATE
from trimtab.store.view import StoreView
from trimtab.times import HOUR, MINUTE, SECOND

LAYOUT = Layout((0, MINUTE), ("a", "b"))


def connected(folder, schema):
    database = Database(folder, schema)
    with database.transaction() as connection:
        yield connection
    database.close()


@pytest.fixture
def state(tmp_path):
    yield from connected(tmp_path, STATE)


@pytest.fixture
def scans(tmp_path):
    yield from connected(tmp_path, SCANS)


def test_the_scan_log_is_bounded_and_the_trend_outlasts_it(tmp_path, scans):
    def scan(second):
        value = math.nan if second % 7 == 0 else float(second)
        return Scan(
            second * SECOND, value, value - 1, value + 1, 0 if second % 7 == 0 else 192, "m1", (), [second, 2]
        )

    for second in range(0, 6 * 3600, 2):
        scan_log.append(
            scans, [Run(SENSOR, "model", ("a", "b"), [scan(second), scan(second + 1)])], 200_000, 1e6
        )
    scans.commit()
    pages, free = (scans.execute(f"PRAGMA {name}").fetchone()[0] for name in ("page_count", "freelist_count"))
    assert (pages - free) * 4096 < 200_000 + 360 * 110 + 60_000
    with StoreView(tmp_path) as view:
        everything = view.predictions(SENSOR)
        assert (np.diff(everything["time"]) > 0).all()
        assert set(np.diff(everything["time"][:300])) == {MINUTE} and set(
            np.diff(everything["time"][-600:])
        ) == {SECOND}
        assert np.array_equal(np.isnan(everything["value"]), everything["quality"] == 0)
        period = view.predictions(SENSOR, 21_001 * SECOND, 21_004 * SECOND)
        assert period["value"].tolist() == [21_001, 21_002, 21_003, 21_004]
        thinned = view.predictions(SENSOR, limit=50)
        assert len(thinned) == 50 and thinned["time"][-1] >= 6 * HOUR - MINUTE
    assert scan_log.trace(scans, SENSOR, 21_002 * SECOND + 999) == (scan(21_002), "model", ["a", "b"])
    old = scan_log.trace(scans, SENSOR, 90 * SECOND)
    assert (old.scan.value, old.model, old.tags) == (60, "model", [])
    assert scan_log.trace(scans, "other", HOUR) is None


def test_history_is_kept_for_its_retention_and_follows_changes_of_tags(scans):
    for minute in range(100):
        row = (
            Row(("a", "b"), minute * MINUTE, [minute, -1])
            if minute < 95
            else Row(("c", "a"), minute * MINUTE, [7, minute])
        )
        history.append(scans, SENSOR, history.gather([row]), 10 * MINUTE)
    values = np.concatenate([block.of(["a", "c"]) for block in history.read(scans, SENSOR)])
    np.testing.assert_array_equal(
        values, [[minute, 7 if minute >= 95 else math.nan] for minute in range(89, 100)]
    )


@given(st.lists(st.lists(st.integers(0, 50), min_size=1), max_size=4), st.integers(0, 60))
def test_history_never_runs_backwards(runs, now):
    blocks = [Rows(("a",), np.array(times), np.array(times, float)[:, None]) for times in runs]
    times = [time for block in history.in_order(blocks, now) for time in block.times.tolist()]
    assert times == sorted(times) and all(time <= now for time in times)
    if runs and runs[-1][-1] <= now:
        assert times[-1] == runs[-1][-1]


def test_ledger_and_checkpoints_are_bounded(state, monkeypatch):
    monkeypatch.setattr(ledger, "RECENT_WINDOWS", 100)
    monkeypatch.setattr(ledger, "MAX_LABS", 500)
    labs, key = Ledger(state, SENSOR), checkpoints.Key(SENSOR, "model", "auto")
    for number in range(1, 1001):
        status, value = "withdrawn" if number == 3 else "accepted", 99 if number == 5 else 10
        seq = labs.add(LabRecord(f"L{number}", number, number, value, status, "mqtt"))
        labs.add_windows(seq, {LAYOUT: np.full((2, 2), float(number))})
        checkpoints.save(state, key, seq, {"count": np.array(number)})
        labs.trim(50, (5, 15), checkpoints.oldest(state, key))
        assert number - checkpoints.oldest(state, key) >= min(number, 200)

    def count(table):
        return state.execute(f"SELECT count(*) FROM {table}").fetchone()[0]

    assert count("checkpoints") == checkpoints.KEPT and count("windows") < 302 and count("labs") == 502
    assert labs.queue_size() == (50, 949)
    assert "L5" in labs.queue(LAYOUT).ids and labs.find("L3")  # the rare one, and the withdrawn one
    checkpoints.forget_from(state, SENSOR, 810)
    seq, saved = checkpoints.latest(state, key)
    assert seq == saved["count"] == 800 and len(list(labs.after(seq, LAYOUT))) == 200


def test_a_window_is_given_in_the_layout_asked_for(state):
    labs = Ledger(state, SENSOR)
    labs.add_windows(
        labs.add(LabRecord("a'; --", 0, 0, 1, "accepted", "mqtt")), {LAYOUT: np.array([[1.0, 2], [3, 4]])}
    )
    ((_, lab),) = labs.after(0, Layout((0, MINUTE), ("b", "new")))
    np.testing.assert_array_equal(lab.window, [[2, math.nan], [4, math.nan]])


def test_passing_over_a_long_queue_holds_one_window_at_a_time(state):
    labs, layout = Ledger(state, SENSOR), Layout(tuple(range(64)), tuple("abcdefghijklmnop"))
    window = np.ones((64, 16))
    for number in range(500):
        labs.add_windows(
            labs.add(LabRecord(str(number), number, number, 1, "accepted", "mqtt")), {layout: window}
        )
    tracemalloc.start()
    try:
        assert sum(lab.window.sum() for _, lab in labs.after(0, layout)) == 500 * window.size
        assert tracemalloc.get_traced_memory()[1] < 50 * window.nbytes
    finally:
        tracemalloc.stop()


def test_the_journal_is_bounded(scans, monkeypatch):
    monkeypatch.setitem(journal.MAX_ENTRIES, "events", 3)
    journal.append(scans, "events", [journal.Entry(time, None, "kind", "text", {}) for time in range(10)])
    assert [entry.time for entry in journal.read(scans, "events", SENSOR, 0, 100, 100)] == [9, 8, 7]


def test_a_view_of_nothing_or_of_junk_says_so(tmp_path):
    with pytest.raises(UserError, match="no state yet"), StoreView(tmp_path) as view:
        view.labs(SENSOR)
    (tmp_path / "state.db").write_bytes(b"junk" * 1000)
    with pytest.raises(UserError, match="cannot be read"), StoreView(tmp_path) as view:
        view.labs(SENSOR)
