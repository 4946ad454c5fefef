"""Learned state at some points in the ledger: the newest to go on from, older ones to refold from."""

import logging
from sqlite3 import Connection
from typing import NamedTuple

from trimtab.arrays import State
from trimtab.models.package import pack_arrays, unpack_arrays

SPACING = 50  # labs
KEPT = 6  # with the newest, so that at least the last 200 labs can be corrected exactly
_KEY = "sensor = ? AND model = ? AND strategy = ?"

log = logging.getLogger(__name__)


class Key(NamedTuple):
    sensor: str
    model: str
    strategy: str


def latest(connection: Connection, key: Key) -> tuple[int, State | None]:
    """The last lab that it has counted, and the state; (0, None) to start from the bundle."""
    for seq in reversed(_seqs(connection, key)):
        (data,) = connection.execute(
            f"SELECT state FROM checkpoints WHERE {_KEY} AND seq = ?", (*key, seq)
        ).fetchone()
        try:
            return seq, unpack_arrays(data) if data else None
        except ValueError as error:
            log.error("%s: a checkpoint is damaged (%s); folding from an earlier one", key.sensor, error)
    return 0, None


def oldest(connection: Connection, key: Key) -> int:
    return min(_seqs(connection, key), default=0)


def save(connection: Connection, key: Key, seq: int, state: State) -> None:
    insert = "INSERT OR REPLACE INTO checkpoints VALUES (?, ?, ?, ?, ?)"
    if not (seqs := [older for older in _seqs(connection, key) if older < seq]):
        connection.execute(insert, (*key, 0, b""))
    connection.execute(insert, (*key, seq, pack_arrays(state)))
    crowded = (
        seqs[-1:] if len(seqs) > 1 and _labs_between(connection, key.sensor, *seqs[-2:]) < SPACING else []
    )
    for dropped in crowded or seqs[: -(KEPT - 1)]:
        connection.execute(f"DELETE FROM checkpoints WHERE {_KEY} AND seq = ?", (*key, dropped))


def forget_from(connection: Connection, sensor: str, seq: int) -> None:
    """A lab has changed. Each model that has a checkpoint from before that lab goes back to it."""
    connection.execute(
        "DELETE FROM checkpoints WHERE sensor = ?1 AND seq >= ?2 AND (model, strategy) IN "
        "(SELECT model, strategy FROM checkpoints WHERE sensor = ?1 AND seq < ?2)",
        (sensor, seq),
    )


def _seqs(connection: Connection, key: Key) -> list[int]:
    return [
        seq for (seq,) in connection.execute(f"SELECT seq FROM checkpoints WHERE {_KEY} ORDER BY seq", key)
    ]


def _labs_between(connection: Connection, sensor: str, after: int, until: int) -> int:
    query = "SELECT count(*) FROM labs WHERE sensor = ? AND seq > ? AND seq <= ?"
    return int(connection.execute(query, (sensor, after, until)).fetchone()[0])
