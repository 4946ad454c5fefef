"""What was published: every scan with its inputs while there is room, and one a minute for much longer."""

import json
import math
from collections.abc import Sequence
from sqlite3 import Connection
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from trimtab.arrays import Floats
from trimtab.store.database import intern
from trimtab.times import MINUTE

# What SQLite adds to a row and its index entry, in bytes; measured with names of usual length.
_CHUNK_OVERHEAD = 130
_TREND_ROW = 110
_OUTPUTS = 6  # columns of a chunk before the inputs: time, value, low, high, quality, label
_MAX_SCANS_READ = 2_000_000
_SCANS_PER_CHUNK = 1000
PREDICTION = np.dtype(
    [("time", "i8"), ("value", "f8"), ("low", "f8"), ("high", "f8"), ("quality", "u1"), ("member", "O")]
)


class Scan(NamedTuple):
    time: int
    value: float  # NaN when bad, like the band
    low: float
    high: float
    quality: int
    member: str
    reasons: tuple[str, ...]
    inputs: Sequence[float]


class Trace(NamedTuple):
    scan: Scan
    model: str
    tags: list[str]  # empty when only the trend still has that time


class Run(NamedTuple):
    """Consecutive scans of one sensor by one model."""

    sensor: str
    model: str
    tags: Sequence[str]
    scans: list[Scan]


def append(connection: Connection, runs: Sequence[Run], scan_bytes: float, trend_bytes: float) -> None:
    written = connection.execute("SELECT coalesce(max(id), 0) FROM scans").fetchone()[0]
    for run in runs:
        tags = intern(connection, run.tags)
        for start in range(0, len(run.scans), _SCANS_PER_CHUNK):
            scans = run.scans[start : start + _SCANS_PER_CHUNK]
            labels, data = _pack(scans)
            written += len(labels) + len(data) + _CHUNK_OVERHEAD
            connection.execute(
                "INSERT INTO scans VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                (
                    written,
                    run.sensor,
                    scans[0].time,
                    scans[-1].time,
                    len(scans),
                    run.model,
                    tags,
                    labels,
                    data,
                ),
            )
        _extend_trend(connection, run)
    connection.execute("DELETE FROM scans WHERE id < ?", (int(written - scan_bytes),))
    connection.execute(
        "DELETE FROM trend WHERE rowid < (SELECT max(rowid) FROM trend) - ?", (int(trend_bytes / _TREND_ROW),)
    )


def _pack(scans: list[Scan]) -> tuple[str, bytes]:
    labels: dict[tuple[str, tuple[str, ...]], int] = {}
    rows = [(*scan[:5], labels.setdefault(scan[5:7], len(labels)), *scan.inputs) for scan in scans]
    return json.dumps(list(labels)), np.array(rows, "<f8").tobytes()


def _unpack(count: int, data: bytes) -> Floats:
    return np.frombuffer(data, "<f8").reshape(count, -1)


def _extend_trend(connection: Connection, run: Run) -> None:
    (latest,) = connection.execute(
        "SELECT max(time) FROM trend WHERE sensor = ? AND time <= ?", (run.sensor, run.scans[0].time)
    ).fetchone()
    for scan in run.scans:
        if latest is None or scan.time // MINUTE != latest // MINUTE:
            connection.execute(
                "INSERT INTO trend VALUES (?, ?, ?, ?, ?, ?, ?, ?)", (run.sensor, *scan[:6], run.model)
            )
            latest = scan.time


def _oldest_scan(connection: Connection, sensor: str) -> int | None:
    row = connection.execute("SELECT min(first) FROM scans WHERE sensor = ?", (sensor,)).fetchone()
    return None if row[0] is None else int(row[0])


def trace(connection: Connection, sensor: str, time: int) -> Trace | None:
    """The latest scan at or before that time. If a clock step has made the time come twice, the second."""
    chunk = connection.execute(
        "SELECT count, data, labels, model, json FROM scans JOIN lists ON lists.id = tags "
        "WHERE scans.id = (SELECT max(id) FROM (SELECT id FROM scans WHERE sensor = ? AND first <= ? "
        "ORDER BY first DESC LIMIT 100))",
        (sensor, time),
    ).fetchone()
    if chunk:
        rows = _unpack(*chunk[:2])
        at, value, low, high, quality, label, *inputs = rows[rows[:, 0] <= time][-1].tolist()
        member, reasons = json.loads(chunk[2])[int(label)]
        scan = Scan(int(at), value, low, high, int(quality), member, tuple(reasons), inputs)
        return Trace(scan, chunk[3], json.loads(chunk[4]))
    row = connection.execute(
        "SELECT time, value, low, high, quality, member, model FROM trend "
        "WHERE sensor = ? AND time <= ? ORDER BY time DESC LIMIT 1",
        (sensor, time),
    ).fetchone()
    if row is None:
        return None
    return Trace(Scan._make([math.nan if cell is None else cell for cell in row[:6]] + [(), ()]), row[6], [])


def _chunks(connection: Connection, columns: str, sensor: str, start: int, end: int) -> Any:
    return connection.execute(
        f"SELECT {columns} FROM scans WHERE sensor = ?1 AND first <= ?3 AND last >= ?2 AND first >= "
        "coalesce((SELECT max(first) FROM scans WHERE sensor = ?1 AND first < ?2), ?2) ORDER BY first",
        (sensor, start, end),
    )


def inputs(connection: Connection, sensor: str, start: int, end: int) -> list[Floats]:
    """Chunks of rows: the time, then each input of the model that was live."""
    chunks = [_unpack(*chunk) for chunk in _chunks(connection, "count, data", sensor, start, end)]
    return [
        np.delete(rows, range(1, _OUTPUTS), 1)[(rows[:, 0] >= start) & (rows[:, 0] <= end)] for rows in chunks
    ]


def predictions(connection: Connection, sensor: str, start: int, end: int, limit: int | None) -> NDArray[Any]:
    """Every scan if they are few enough; otherwise, and before the oldest that is kept, one a minute."""
    # Thinning a few times too many scans is cheap, and keeps the shape of a short period.
    most = _MAX_SCANS_READ if limit is None else 10 * limit
    count, parts = 0, []
    for (more,) in _chunks(connection, "count", sensor, start, end):
        if (count := count + more) > most:
            break
    oldest = _oldest_scan(connection, sensor) if count <= most else None
    trend = connection.execute(
        "SELECT time, value, low, high, quality, member FROM trend "
        "WHERE sensor = ? AND time BETWEEN ? AND ? ORDER BY time",
        (sensor, start, end if oldest is None else min(end, oldest - 1)),
    )
    parts.append(np.fromiter(trend, PREDICTION))
    if oldest is not None:
        parts.append(_every_scan(connection, sensor, start, end, count))
    found = np.concatenate(parts)
    found = found[(found["time"] >= start) & (found["time"] <= end)]
    found = found[np.argsort(found["time"], kind="stable")]  # a clock that was stepped back repeats times
    if limit is not None and len(found) > limit:
        found = found[np.linspace(len(found) - 1, 0, limit).round().astype(int)[::-1]]
    return found


def _every_scan(connection: Connection, sensor: str, start: int, end: int, count: int) -> NDArray[Any]:
    outputs, members, filled = np.empty((count, _OUTPUTS)), np.empty(count, object), 0
    members_of: dict[str, NDArray[Any]] = {}
    for size, data, labels in _chunks(connection, "count, data, labels", sensor, start, end):
        rows = _unpack(size, data)[: count - filled, :_OUTPUTS]  # more may have been written since the count
        if labels not in members_of:
            members_of[labels] = np.array([member for member, _ in json.loads(labels)], object)
        outputs[filled : filled + len(rows)] = rows
        members[filled : filled + len(rows)] = members_of[labels][rows[:, -1].astype(int)]
        filled += len(rows)
    found = np.empty(filled, PREDICTION)
    for column, name in enumerate(("time", "value", "low", "high", "quality")):
        found[name] = outputs[:filled, column]
    found["member"] = members[:filled]
    return found
