"""The one thread that touches the disk and learns from labs, so that no scan waits for either."""

import asyncio
import fcntl
import math
import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from sqlite3 import Connection
from typing import Any, Concatenate, ParamSpec, TypeVar

from trimtab.errors import SiteError, UserError
from trimtab.store import journal
from trimtab.store.database import Database, StoreError
from trimtab.store.schema import SCANS, STATE

HUNG_SECONDS = 60

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


@contextmanager
def sole_use_of(state_dir: Path) -> Iterator[None]:
    """The lock is on the folder itself: it needs no free space, and the kernel frees it after a kill."""
    try:
        state_dir.mkdir(mode=0o770, parents=True, exist_ok=True)
        folder = os.open(state_dir, os.O_RDONLY | os.O_DIRECTORY)
    except OSError as error:
        raise SiteError(
            f"{state_dir}: {error.strerror}. Set `state_dir` to a folder of the service's own."
        ) from None
    try:
        try:
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UserError(
                f"{state_dir} is in use: another trimtab is already running on it. "
                "Stop that one, or give this site its own `state_dir`."
            ) from None
        if not os.access(state_dir, os.W_OK):
            raise SiteError(
                f"{state_dir}: cannot be written. Set `state_dir` to a folder of the service's own."
            )
        yield
    finally:
        os.close(folder)


class Keeper:
    """Runs jobs one at a time, in the order given."""

    def __init__(self, state_dir: Path) -> None:
        self.state_dir = state_dir
        self.state = Database(state_dir, STATE)
        self.scans = Database(state_dir, SCANS)
        self.bytes = 0
        self._busy_since = math.inf
        self._thread = ThreadPoolExecutor(1, "keeper")

    async def run(
        self, job: Callable[Arguments, Result], *arguments: Arguments.args, **named: Arguments.kwargs
    ) -> Result:
        def timed() -> Result:
            self._busy_since = time.monotonic()
            try:
                return job(*arguments, **named)
            finally:
                self._busy_since = math.inf

        return await asyncio.wrap_future(self._thread.submit(timed))

    async def in_state(
        self,
        job: Callable[Concatenate[Connection, Arguments], Result],
        *arguments: Arguments.args,
        **named: Arguments.kwargs,
    ) -> Result:
        """Runs a job as one transaction on state.db."""

        def transact() -> Result:
            with self.state.transaction() as connection:
                return job(connection, *arguments, **named)

        return await self.run(transact)

    async def open(self) -> None:
        await self.run(self.state.open)
        await self.run(self.scans.open)

    async def close(self) -> None:
        await self.run(self.state.close)
        await self.run(self.scans.close)
        self._thread.shutdown(wait=False)

    def look_after(self) -> None:
        """After a flush has succeeded. Labs are rare, so a trial write finds out if they would too."""
        if self.state.error:
            with suppress(StoreError), self.state.transaction() as connection:
                journal.set_note(connection, "trial writes", journal.note(connection, "trial writes", 0) + 1)
        with suppress(OSError):
            self.bytes = sum(path.stat().st_size for path in self.state_dir.glob("*.db*"))

    def status(self) -> dict[str, Any]:
        damaged = self.state.set_aside or self.scans.set_aside
        is_hung = time.monotonic() - self._busy_since > HUNG_SECONDS
        return {
            "error": f"{self.state_dir}: the disk does not answer."
            if is_hung
            else self.state.error or self.scans.error,
            "bytes": self.bytes,
            "damaged_file": str(damaged) if damaged else None,
        }
