"""The service's long-lived tasks. If one dies, the service stops, so that systemd can start it afresh."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any


class Tasks:
    def __init__(self, on_failure: Callable[[BaseException], None]) -> None:
        self._on_failure = on_failure
        self._running: dict[str, asyncio.Task[Any]] = {}

    def start(self, name: str, work: Coroutine[Any, Any, Any]) -> None:
        assert name not in self._running or self._running[name].done(), name
        task = self._running[name] = asyncio.create_task(work, name=name)
        task.add_done_callback(self._ended)

    def cancel(self, name: str) -> None:
        """For a task that has nothing to finish."""
        self._running.pop(name).cancel()

    async def stop(self, *names: str) -> None:
        tasks = {self._running.pop(name) for name in names if name in self._running}
        while tasks:
            for task in tasks:
                task.cancel()
            # Again if need be: before Python 3.12, `wait_for` can swallow a cancellation.
            _, tasks = await asyncio.wait(tasks, timeout=10)

    def named(self, prefix: str) -> list[str]:
        return [name for name in self._running if name.startswith(prefix)]

    def _ended(self, task: asyncio.Task[Any]) -> None:
        if not task.cancelled() and (error := task.exception()):
            self._on_failure(error)
