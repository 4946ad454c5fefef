"""The raw tag rows that an engine keeps, and the little else that scans remember, for the next start."""

import json
from collections.abc import Iterable, Sequence
from itertools import groupby
from sqlite3 import Connection
from typing import Any, NamedTuple

import numpy as np

from trimtab.arrays import Floats, Ints
from trimtab.store.database import intern


class Row(NamedTuple):
    tags: tuple[str, ...]
    time: int
    values: Sequence[float]


class Rows(NamedTuple):
    tags: tuple[str, ...]
    times: Ints
    values: Floats

    def of(self, tags: Sequence[str]) -> Floats:
        """NaN for a tag that was not being read then."""
        values = np.full((len(self.times), len(tags)), np.nan)
        for column, tag in enumerate(tags):
            if tag in self.tags:
                values[:, column] = self.values[:, self.tags.index(tag)]
        return values


def gather(rows: Iterable[Row]) -> list[Rows]:
    blocks = []
    for tags, group in groupby(rows, lambda row: row.tags):
        _, times, values = zip(*group, strict=True)
        blocks.append(Rows(tags, np.array(times, np.int64), np.array(values, np.float64)))
    return blocks


def append(connection: Connection, sensor: str, blocks: Iterable[Rows], retention: int) -> None:
    for tags, times, values in blocks:
        if len(times):
            data, last = np.column_stack([times, values]).astype("<f8").tobytes(), int(times[-1])
            connection.execute(
                "INSERT INTO history VALUES (?, ?, ?, ?)", (sensor, last, intern(connection, tags), data)
            )
            connection.execute(
                "DELETE FROM history WHERE sensor = ? AND last < ?", (sensor, last - retention)
            )


def replace(connection: Connection, sensor: str, blocks: Iterable[Rows], retention: int) -> None:
    connection.execute("DELETE FROM history WHERE sensor = ?", (sensor,))
    append(connection, sensor, blocks, retention)


def read(connection: Connection, sensor: str) -> list[Rows]:
    """In order of time. Of rows that a wrong clock has made overlap, the later written are believed."""
    chunks = connection.execute("SELECT tags, data FROM history WHERE sensor = ? ORDER BY rowid", (sensor,))
    blocks: list[Rows] = []
    for list_id, group in groupby(chunks.fetchall(), lambda chunk: chunk[0]):
        if names := connection.execute("SELECT json FROM lists WHERE id = ?", (list_id,)).fetchone():
            tags = tuple(json.loads(names[0]))
            table = np.frombuffer(b"".join(data for _, data in group), "<f8").reshape(-1, 1 + len(tags))
            blocks.append(Rows(tags, table[:, 0].astype(np.int64), table[:, 1:]))
    return in_order(blocks)


def in_order(blocks: Sequence[Rows], until: int = np.iinfo(np.int64).max) -> list[Rows]:
    """Leaves out each row that is later than one after it, or than `until`."""
    ordered = []
    for tags, times, values in reversed(blocks):
        keep = times <= np.minimum.accumulate(np.minimum(times, until)[::-1])[::-1]
        if keep.any():
            ordered.append(Rows(tags, times[keep], values[keep]))
            until = int(ordered[-1].times[0])
    return ordered[::-1]


def scan_state(connection: Connection, sensor: str) -> dict[str, Any]:
    row = connection.execute("SELECT json FROM scan_state WHERE sensor = ?", (sensor,)).fetchone()
    return dict(json.loads(row[0])) if row else {}


def set_scan_state(connection: Connection, sensor: str, state: dict[str, Any]) -> None:
    connection.execute("INSERT OR REPLACE INTO scan_state VALUES (?, ?)", (sensor, json.dumps(state)))
