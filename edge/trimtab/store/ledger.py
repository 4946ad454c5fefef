"""One sensor's labs, each with the raw tag windows behind it. The retraining queue is a part of them."""

import json
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import groupby
from sqlite3 import Connection
from typing import NamedTuple

import numpy as np

from trimtab.arrays import Floats
from trimtab.models.lab_windows import Lab, LabWindows, Layout, survivors
from trimtab.store import journal
from trimtab.store.database import intern

MAX_LABS = 100_000
RECENT_WINDOWS = 1000  # labs that keep their windows outside the queue, for a new model to catch up on
WITHDRAWN = "withdrawn"
# Retraining judges quarantined labs for itself.
_QUEUED = "status IN ('accepted', 'quarantined') AND NOT evicted"


class LabRecord(NamedTuple):
    id: str
    sample_time: int
    result_time: int  # its arrival
    value: float
    status: str  # accepted, quarantined, unmatched, withdrawn; or rejected, by limits that were set later
    source: str
    predicted: float | None = None  # these four as they were published at the sample time
    low: float | None = None
    high: float | None = None
    quality: int | None = None


_COLUMNS = ", ".join(LabRecord._fields)
Numbered = tuple[int, LabRecord]


@lru_cache(maxsize=256)
def _layout(text: str) -> Layout:
    return Layout(*map(tuple, json.loads(text)))


class Ledger:
    def __init__(self, connection: Connection, sensor: str) -> None:
        self.connection, self.sensor = connection, sensor

    def _select(self, where: str, *arguments: object) -> list[Numbered]:
        rows = self.connection.execute(
            f"SELECT seq, {_COLUMNS} FROM labs WHERE sensor = ? AND {where}", (self.sensor, *arguments)
        )
        return [(row[0], LabRecord._make(row[1:])) for row in rows]

    def find(self, lab_id: str) -> Numbered | None:
        return next(iter(self._select("id = ?", lab_id)), None)

    def sampled(self, start: int, end: int, limit: int = -1) -> list[Numbered]:
        """The latest so many, oldest first."""
        return self._select(
            "sample_time BETWEEN ? AND ? ORDER BY sample_time DESC LIMIT ?", start, end, limit
        )[::-1]

    def latest(self) -> Numbered | None:
        return next(iter(self._select("1 ORDER BY seq DESC LIMIT 1")), None)

    def accepted_since(self, sample_time: int) -> int:
        query = "SELECT count(*) FROM labs WHERE sensor = ? AND sample_time > ? AND status = 'accepted'"
        return int(self.connection.execute(query, (self.sensor, sample_time)).fetchone()[0])

    def add(self, record: LabRecord) -> int:
        marks = ", ".join("?" * len(record))
        query = f"INSERT INTO labs (sensor, {_COLUMNS}) VALUES (?, {marks})"
        return self.connection.execute(query, (self.sensor, *record)).lastrowid or 0

    def mark_if_first_since(self, seq: int, change: int) -> None:
        self.connection.execute(
            "UPDATE labs SET follows_change = NOT EXISTS (SELECT 1 FROM labs WHERE sensor = ? "
            "AND sample_time > ? AND follows_change AND status != ?) WHERE seq = ?",
            (self.sensor, change, WITHDRAWN, seq),
        )

    def amend(self, seq: int, old: LabRecord, new: LabRecord) -> None:
        self.connection.execute(
            "INSERT OR IGNORE INTO superseded VALUES (?, ?, ?, ?)",
            (self.sensor, seq, old.sample_time, old.value),
        )
        marks = ", ".join("?" * len(new))
        self.connection.execute(f"UPDATE labs SET ({_COLUMNS}) = ({marks}) WHERE seq = ?", (*new, seq))
        if new.sample_time != old.sample_time:
            self.connection.execute("DELETE FROM windows WHERE seq = ?", (seq,))

    def once_was(self, seq: int, sample_time: int, value: float) -> bool:
        query = "SELECT 1 FROM superseded WHERE (sensor, seq, sample_time, value) = (?, ?, ?, ?)"
        return bool(self.connection.execute(query, (self.sensor, seq, sample_time, value)).fetchone())

    def disowned(self) -> list[tuple[str, int, float]]:
        """The id, sample time and value of each result that no longer stands."""
        return self.connection.execute(
            "SELECT id, old.sample_time, old.value FROM superseded old JOIN labs USING (seq) WHERE old.sensor = ? "
            "AND (status = ? OR old.sample_time != labs.sample_time OR old.value != labs.value)",
            (self.sensor, WITHDRAWN),
        ).fetchall()

    def set_statuses(self, statuses: Mapping[str, str]) -> None:
        self.connection.executemany(
            "UPDATE labs SET status = ? WHERE sensor = ? AND id = ? AND status != ?",
            [(status, self.sensor, lab_id, WITHDRAWN) for lab_id, status in statuses.items()],
        )

    def add_windows(self, seq: int, windows: Mapping[Layout, Floats]) -> None:
        for layout, window in windows.items():
            row = (
                seq,
                intern(self.connection, [layout.lags, layout.tags]),
                self.sensor,
                window.astype("<f8").tobytes(),
            )
            self.connection.execute("INSERT OR IGNORE INTO windows VALUES (?, ?, ?, ?)", row)

    def has_window(self, seq: int) -> bool:
        return bool(self.connection.execute("SELECT 1 FROM windows WHERE seq = ?", (seq,)).fetchone())

    def after(self, seq: int, layout: Layout) -> Iterator[tuple[int, Lab]]:
        """The labs that stand and have a window, in order of arrival. Each is read only when it is asked for."""
        return self._with_windows(layout, "labs.seq > ? AND status != ?", seq, WITHDRAWN)

    def _with_windows(self, layout: Layout, where: str, *arguments: object) -> Iterator[tuple[int, Lab]]:
        rows = self.connection.execute(
            "SELECT labs.seq, labs.id, sample_time, result_time, value, follows_change, json, data FROM labs "
            "JOIN windows USING (seq) JOIN lists ON lists.id = layout "
            f"WHERE labs.sensor = ? AND {where} ORDER BY labs.seq",
            (self.sensor, *arguments),
        )
        for (seq, lab_id, sampled, arrived, value, follows_change), group in groupby(
            rows, lambda row: row[:6]
        ):
            window = _best_window(layout, (row[6:] for row in group))
            yield seq, Lab(lab_id, sampled, arrived, value, window, bool(follows_change))

    def queue(self, layout: Layout) -> LabWindows:
        labs = [lab for _, lab in self._with_windows(layout, _QUEUED)]
        withdrawn = {sample_time for _, sample_time, _ in self.disowned()} - {lab.sample_time for lab in labs}
        return LabWindows.of(layout, labs, sorted(withdrawn))

    def queue_size(self) -> tuple[int, int]:
        """How many labs it holds, and how many it has dropped."""
        query = f"SELECT count(*) FROM labs INDEXED BY labs_in_queue WHERE sensor = ? AND {_QUEUED}"
        size = self.connection.execute(query, (self.sensor,)).fetchone()[0]
        return size, journal.note(self.connection, f"dropped from the queue of {self.sensor}", 0)

    def trim(self, capacity: int, bins: tuple[float, float], refoldable_after: int) -> None:
        size, dropped = self.queue_size()
        if size > capacity:
            query = f"SELECT seq, value FROM labs WHERE sensor = ? AND {_QUEUED} ORDER BY seq"
            seqs, values = np.array(self.connection.execute(query, (self.sensor,)).fetchall()).T
            evicted = [(int(seq),) for seq in seqs[~survivors(values, bins, capacity)]]
            self.connection.executemany("UPDATE labs SET evicted = 1 WHERE seq = ?", evicted)
            journal.set_note(
                self.connection, f"dropped from the queue of {self.sensor}", dropped + len(evicted)
            )
        if old := min(self._seq_before(RECENT_WINDOWS), refoldable_after):
            self.connection.execute(
                "DELETE FROM windows WHERE sensor = ?1 AND seq <= ?2 AND seq NOT IN "
                f"(SELECT seq FROM labs WHERE sensor = ?1 AND {_QUEUED})",
                (self.sensor, old),
            )
        if old and (oldest := self._seq_before(MAX_LABS)):
            # A withdrawn lab stays, or its file could bring it back.
            self.connection.execute(
                f"DELETE FROM labs WHERE sensor = ? AND seq <= ? AND NOT ({_QUEUED}) AND status != ?",
                (self.sensor, min(oldest, old), WITHDRAWN),
            )

    def _seq_before(self, count: int) -> int:
        query = "SELECT seq FROM labs WHERE sensor = ? ORDER BY seq DESC LIMIT 1 OFFSET ?"
        row = self.connection.execute(query, (self.sensor, count)).fetchone()
        return row[0] if row else 0


def _best_window(wanted: Layout, stored: Iterable[tuple[str, bytes]]) -> Floats:
    """A lab has a window for each model that ran when it came. A later model takes the nearest."""
    source, data = max(
        ((_layout(text), data) for text, data in stored),
        key=lambda window: (window[0] == wanted, len(set(window[0].tags) & set(wanted.tags))),
    )
    return wanted.convert(np.frombuffer(data, "<f8").reshape(len(source.lags), -1).copy(), source)
