"""Tells systemd how the service is doing, and logs in the form that its journal reads."""

import logging
import os
import socket
import sys
import time
from contextlib import suppress

_PRIORITIES = {logging.DEBUG: 7, logging.INFO: 6, logging.WARNING: 4, logging.ERROR: 3}


def notify(message: str) -> None:
    """sd_notify(3). Does nothing when systemd did not start the process."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager, suppress(OSError):
            manager.setblocking(False)
            manager.sendto(message.encode(), "\0" + address[1:] if address[0] == "@" else address)


def watchdog_seconds() -> float | None:
    if os.environ.get("WATCHDOG_PID", str(os.getpid())) != str(os.getpid()):
        return None
    return int(os.environ.get("WATCHDOG_USEC", 0)) / 1e6 or None


class _Lines(logging.Formatter):
    def __init__(self, journal: bool) -> None:
        super().__init__()
        self._journal = journal

    def formatMessage(self, record: logging.LogRecord) -> str:
        # A lab's id comes from outside: a line break in it must not forge an entry.
        text = "".join(c if c.isprintable() else " " for c in record.message)
        if self._journal:  # It stamps the time itself, and takes the priority from the prefix.
            return f"<{_PRIORITIES.get(record.levelno, 2)}>{text}"
        stamp = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(record.created))
        return f"{stamp} {record.levelname:<7} {text}"


def start_logging(verbose: bool) -> None:
    stream = os.fstat(sys.stderr.fileno())
    handler = logging.StreamHandler()
    handler.setFormatter(_Lines(os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}"))
    # The libraries log each failed attempt; the links report the same troubles once, when they change.
    logging.basicConfig(level=logging.WARNING if verbose else logging.CRITICAL, handlers=[handler])
    logging.getLogger("trimtab").setLevel(logging.DEBUG if verbose else logging.INFO)
    logging.getLogger("asyncio").setLevel(logging.ERROR)
    logging.raiseExceptions = False  # a full disk under the log must not flood it with tracebacks
