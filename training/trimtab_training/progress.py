"""Progress on standard error, for work that turns out to be long."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from tqdm import tqdm

Item = TypeVar("Item")
QUIET_SECONDS = 2
_shown = ContextVar("shown", default=False)


@contextmanager
def showing_progress(shown: bool = True) -> Iterator[None]:
    token = _shown.set(shown)
    try:
        yield
    finally:
        _shown.reset(token)


def progress(items: Iterable[Item], what: str, unit: str, total: int | None = None) -> Iterable[Item]:
    if not _shown.get():
        return items
    seconds = 0.2 if sys.stderr.isatty() else 10  # a log file keeps every update
    return tqdm(items, what, total, leave=False, unit=unit, delay=QUIET_SECONDS, mininterval=seconds)
