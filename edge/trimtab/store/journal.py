"""Events, which tell what happened; the audit trail, which tells what was changed; and small notes."""

import json
from collections.abc import Iterable
from sqlite3 import Connection
from typing import Any, Literal, NamedTuple

Table = Literal["events", "audit"]
MAX_ENTRIES = {"events": 100_000, "audit": 1_000_000}
EARLIEST, LATEST = -(2**62), 2**62


class Entry(NamedTuple):
    time: int
    sensor: str | None
    kind: str
    text: str
    detail: dict[str, Any]


def append(connection: Connection, table: Table, entries: Iterable[Entry]) -> None:
    rows = [(*entry[:-1], json.dumps(entry.detail)) for entry in entries]
    if rows:
        connection.executemany(f"INSERT INTO {table} VALUES (?, ?, ?, ?, ?)", rows)
        connection.execute(
            f"DELETE FROM {table} WHERE rowid <= (SELECT max(rowid) FROM {table}) - ?", (MAX_ENTRIES[table],)
        )


def read(
    connection: Connection, table: Table, sensor: str | None, start: int, end: int, limit: int
) -> list[Entry]:
    """Newest first. A sensor's entries come with those of the whole site."""
    rows = connection.execute(
        f"SELECT * FROM {table} WHERE time BETWEEN ?1 AND ?2 "
        "AND (?3 IS NULL OR sensor IS NULL OR sensor = ?3) ORDER BY rowid DESC LIMIT ?4",
        (start, end, sensor, limit),
    )
    return [_entry(row) for row in rows]


def note(connection: Connection, key: str, default: Any = None) -> Any:
    row = connection.execute("SELECT json FROM notes WHERE key = ?", (key,)).fetchone()
    return json.loads(row[0]) if row else default


def set_note(connection: Connection, key: str, value: object) -> None:
    connection.execute("INSERT OR REPLACE INTO notes VALUES (?, ?)", (key, json.dumps(value)))


def latest(connection: Connection, sensor: str, kind: str, time: int) -> Entry | None:
    """The last change of this kind in the audit trail, up to that time."""
    row = connection.execute(
        "SELECT * FROM audit WHERE sensor = ? AND kind = ? AND time <= ? ORDER BY rowid DESC LIMIT 1",
        (sensor, kind, time),
    ).fetchone()
    return row and _entry(row)


def _entry(row: tuple[Any, ...]) -> Entry:
    return Entry._make((*row[:-1], json.loads(row[-1])))
