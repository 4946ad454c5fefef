"""The state folder's two databases. Times are milliseconds since 1970, in UTC.

What cannot be had again is in state.db, where each commit is synced. Its rollback journal lets it be read
on a full disk. The bulk is in scans.db, which is written every few seconds and may lose the last of them
in a power cut. Damage to one leaves the other whole.
"""

from trimtab.store.database import Schema

_SHARED = "CREATE TABLE lists (id INTEGER PRIMARY KEY, json TEXT NOT NULL UNIQUE);"
_ENTRY = "time INTEGER NOT NULL, sensor TEXT, kind TEXT NOT NULL, text TEXT NOT NULL, detail TEXT NOT NULL"

STATE = Schema(
    file="state.db",
    pragmas="PRAGMA journal_mode = TRUNCATE; PRAGMA synchronous = FULL;",
    tables=f"""{_SHARED}
    -- `seq` is the order of arrival, in which labs are folded. A correction keeps its place.
    CREATE TABLE labs (
        seq INTEGER PRIMARY KEY AUTOINCREMENT, sensor TEXT NOT NULL, id TEXT NOT NULL,
        sample_time INTEGER NOT NULL, result_time INTEGER NOT NULL, value REAL NOT NULL,
        status TEXT NOT NULL, source TEXT NOT NULL, predicted REAL, low REAL, high REAL, quality INTEGER,
        follows_change INTEGER NOT NULL DEFAULT 0, evicted INTEGER NOT NULL DEFAULT 0, UNIQUE (sensor, id));
    CREATE INDEX labs_in_order ON labs (sensor, seq);
    CREATE INDEX labs_by_time ON labs (sensor, sample_time);
    CREATE INDEX labs_in_queue ON labs (sensor, seq, value)
        WHERE status IN ('accepted', 'quarantined') AND NOT evicted;
    CREATE TABLE windows (
        seq INTEGER, layout INTEGER, sensor TEXT NOT NULL, data BLOB NOT NULL, PRIMARY KEY (seq, layout));
    CREATE INDEX windows_in_order ON windows (sensor, seq);
    -- What a lab was before it was corrected or withdrawn.
    CREATE TABLE superseded (
        sensor TEXT, seq INTEGER, sample_time INTEGER, value REAL,
        PRIMARY KEY (sensor, seq, sample_time, value));
    -- The learned state after lab `seq`. An empty one stands for the bundle's seed.
    CREATE TABLE checkpoints (
        sensor TEXT, model TEXT, strategy TEXT, seq INTEGER, state BLOB NOT NULL,
        PRIMARY KEY (sensor, model, strategy, seq));
    CREATE TABLE models (
        sensor TEXT, id TEXT, role TEXT NOT NULL, installed INTEGER NOT NULL, first_seq INTEGER NOT NULL,
        flagged TEXT, turn INTEGER NOT NULL, PRIMARY KEY (sensor, id));
    -- What the live model and the candidate each predicted for a lab, before learning from it.
    CREATE TABLE forecasts (
        sensor TEXT, model TEXT, seq INTEGER, predicted REAL NOT NULL, PRIMARY KEY (sensor, model, seq));
    CREATE TABLE audit ({_ENTRY});
    CREATE TABLE notes (key TEXT PRIMARY KEY, json TEXT NOT NULL);
    """,
    salvaged=("lists", "labs", "windows", "superseded", "models", "audit", "notes"),
)

SCANS = Schema(
    file="scans.db",
    pragmas="PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 8000000;",
    tables=f"""{_SHARED}
    -- `id` counts the bytes written so far, so that the bound on size is a bound on ids.
    CREATE TABLE scans (
        id INTEGER PRIMARY KEY, sensor TEXT NOT NULL, first INTEGER NOT NULL, last INTEGER NOT NULL,
        count INTEGER NOT NULL, model TEXT NOT NULL, tags INTEGER NOT NULL, labels TEXT NOT NULL,
        data BLOB NOT NULL);
    CREATE INDEX scans_by_time ON scans (sensor, first, last, count);
    CREATE TABLE trend (
        sensor TEXT NOT NULL, time INTEGER NOT NULL, value REAL, low REAL, high REAL,
        quality INTEGER NOT NULL, member TEXT NOT NULL, model TEXT NOT NULL);
    CREATE INDEX trend_by_time ON trend (sensor, time);
    CREATE TABLE history (sensor TEXT NOT NULL, last INTEGER NOT NULL, tags INTEGER NOT NULL, data BLOB NOT NULL);
    CREATE INDEX history_by_time ON history (sensor, last);
    CREATE TABLE scan_state (sensor TEXT PRIMARY KEY, json TEXT NOT NULL);
    CREATE TABLE events ({_ENTRY});
    """,
    salvaged=("lists", "history", "scan_state", "trend", "events"),
)
