"""Waiting on conditions, always with a time-out."""

import asyncio
import inspect
import socket
import time


def wait_until(condition, timeout=30, what=""):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {timeout} s in vain for {what or _source(condition)}"
        time.sleep(0.02)
    return value


async def eventually(condition, timeout=30, what=""):
    """`wait_until` for tests on an event loop. The condition may be a coroutine function."""
    deadline = time.monotonic() + timeout
    while True:
        value = condition()
        if value := await value if inspect.isawaitable(value) else value:
            return value
        assert time.monotonic() < deadline, f"waited {timeout} s in vain for {what or _source(condition)}"
        await asyncio.sleep(0.02)


def _source(condition):
    try:
        return inspect.getsource(condition).strip()
    except (OSError, TypeError):
        return repr(condition)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
