"""One SQLite file: its format version, its transactions, and what happens when it is damaged."""

import json
import logging
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from trimtab.errors import SiteError, UserError

FORMAT = 1
# Checking reads the whole file. Damage to a larger one is found when it is met, so that starting stays quick.
_CHECK_UP_TO_BYTES = 30_000_000
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_BUSY_SECONDS = 10
_CACHE_KB = 256  # the kernel caches the file too

log = logging.getLogger(__name__)


class StoreError(UserError):
    """The disk refused, or a file is damaged. Nothing of the transaction was stored."""


class Schema(NamedTuple):
    file: str
    pragmas: str
    tables: str
    salvaged: tuple[str, ...] = ()  # tables whose readable rows are carried over from a damaged file


def _format_of(connection: sqlite3.Connection, path: Path) -> int:
    version: int = connection.execute("PRAGMA user_version").fetchone()[0]
    if version > FORMAT:
        raise SiteError(
            f"{path} has format {version}, and this trimtab reads up to {FORMAT}. "
            "Install the newer trimtab again, or restore the state from before the upgrade."
        )
    return version


def open_to_read(path: Path) -> sqlite3.Connection | None:
    """None if nothing has been stored yet."""
    if not path.exists():
        return None
    # Not mode=ro: after a power cut, even a reader must be able to roll an unfinished transaction back.
    connection = sqlite3.connect(f"{path.absolute().as_uri()}?mode=rw", uri=True, timeout=_BUSY_SECONDS)
    try:
        connection.execute("PRAGMA query_only = 1")
        if _format_of(connection, path):
            return connection
    except BaseException:
        connection.close()
        raise
    connection.close()
    return None


class Database:
    """Connects when first used, and again after a fault. One thread uses it at a time."""

    def __init__(self, state_dir: Path, schema: Schema) -> None:
        self.path = state_dir / schema.file
        self.error: str | None = None  # why the latest write failed, until one succeeds
        self.set_aside: Path | None = None
        self._schema = schema
        self._connection: sqlite3.Connection | None = None
        self._damaged = False

    def open(self) -> None:
        """At the start: finds damage now, rather than halfway through loading."""
        with suppress(StoreError), self.transaction() as connection:
            if self.path.stat().st_size <= _CHECK_UP_TO_BYTES:
                self._damaged = connection.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok"
        with suppress(StoreError), self.transaction():
            pass

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            connection = self._connect()
            changes = connection.total_changes
            with connection:
                yield connection
            if connection.total_changes > changes:
                self.error = None
        except (sqlite3.OperationalError, OSError) as error:
            self.error = f"{self.path}: {error}. Check the disk's free space and the folder's permissions."
            raise StoreError(self.error) from None
        except sqlite3.DatabaseError as error:
            if getattr(error, "sqlite_errorcode", 0) & 0xFF not in _DAMAGE:
                raise
            self._damaged = True
            self.error = f"{self.path} is damaged ({error}). It is being set aside; try again."
            raise StoreError(self.error) from None

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def _connect(self) -> sqlite3.Connection:
        if self._damaged:
            self._set_aside()
        if self._connection is None:
            if not self.path.exists():
                self.path.touch(0o660)  # SQLite's own mode would keep operators in the service's group out
            connection = sqlite3.connect(self.path, timeout=_BUSY_SECONDS, check_same_thread=False)
            try:
                is_new = not _format_of(connection, self.path)
                connection.executescript(f"{self._schema.pragmas} PRAGMA cache_size = -{_CACHE_KB};")
                if is_new:
                    connection.executescript(f"BEGIN; {self._schema.tables} PRAGMA user_version = {FORMAT};")
                    self._salvage(connection)
                    connection.commit()
            except BaseException:
                connection.close()
                raise
            self._connection, self.error = connection, None
        return self._connection

    def _set_aside(self) -> None:
        self.close()
        names = (self.path.with_name(f"{self.path.name}.damaged-{number}") for number in count(1))
        kept = next(name for name in names if not name.exists())
        for suffix in ("-journal", "-wal", "-shm", ""):
            with suppress(FileNotFoundError):
                Path(f"{self.path}{suffix}").rename(f"{kept}{suffix}")
        self._damaged, self.set_aside = False, kept
        log.error("%s is damaged. It is kept as %s, and a new one takes its place.", self.path, kept.name)

    def _salvage(self, connection: sqlite3.Connection) -> None:
        if not self.set_aside:
            return
        with closing(sqlite3.connect(f"{self.set_aside.absolute().as_uri()}?immutable=1", uri=True)) as old:
            for table in self._schema.salvaged:
                for _, *row in _readable_rows(old, table):
                    marks = ", ".join("?" * len(row))
                    connection.execute(f"INSERT OR IGNORE INTO {table} VALUES ({marks})", row)


def _readable_rows(connection: sqlite3.Connection, table: str) -> Iterator[tuple[Any, ...]]:
    """From both ends as far as the damage, in order, each with its rowid first."""
    reached, from_the_end = -1, []
    with suppress(sqlite3.DatabaseError):
        for row in connection.execute(f"SELECT rowid, * FROM {table} ORDER BY rowid"):
            reached = row[0]
            yield row
        return
    with suppress(sqlite3.DatabaseError):
        for row in connection.execute(f"SELECT rowid, * FROM {table} ORDER BY rowid DESC"):
            if row[0] <= reached:
                break
            from_the_end.append(row)
    yield from reversed(from_the_end)


def intern(connection: sqlite3.Connection, content: object) -> int:
    """The id under which a list of tags or lags is stored, once for all the rows that share it."""
    text = json.dumps(content)
    row = connection.execute("SELECT id FROM lists WHERE json = ?", (text,)).fetchone()
    return (
        row[0] if row else connection.execute("INSERT INTO lists (json) VALUES (?)", (text,)).lastrowid or 0
    )
