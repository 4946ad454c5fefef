"""The time that the service runs on. Scans follow the steady clock, and are stamped by the wall clock."""

import asyncio
import time
from typing import Any

# Unlike the monotonic clock, this one counts a suspension, which would otherwise look like a step.
_STEADY = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)


class Clock:
    def now(self) -> int:
        """Milliseconds since 1970. It may be stepped either way."""
        return time.time_ns() // 1_000_000

    def steady(self) -> int:
        """Milliseconds since any moment. It is never stepped."""
        return time.clock_gettime_ns(_STEADY) // 1_000_000

    async def sleep_until(self, steady: int) -> None:
        await asyncio.sleep(steady / 1e3 - time.clock_gettime(_STEADY))


class FastClock(Clock):
    """Runs `speed` times as fast as real time, from `start`."""

    def __init__(self, start: int, speed: float) -> None:
        self._start, self._speed, self._began = start, speed, time.monotonic()

    def now(self) -> int:
        return self._start + self.steady()

    def steady(self) -> int:
        return int((time.monotonic() - self._began) * 1e3 * self._speed)

    async def sleep_until(self, steady: int) -> None:
        await asyncio.sleep(self._began + steady / 1e3 / self._speed - time.monotonic())


class SteppedClock(Clock):
    """Stands still until it is advanced, and waits for each scan to end: none is ever missed."""

    def __init__(self, start: int) -> None:
        self._start, self._elapsed = start, 0
        self._sleepers: dict[asyncio.Task[Any], tuple[int, asyncio.Future[None]]] = {}
        self._resting: dict[asyncio.Task[Any], asyncio.Future[None]] = {}

    def now(self) -> int:
        return self._start + self._elapsed

    def steady(self) -> int:
        return self._elapsed

    def step(self, duration: int) -> None:
        """Step the wall clock alone, as a time server would."""
        self._start += duration

    async def sleep_until(self, steady: int) -> None:
        task = asyncio.current_task()
        assert task is not None
        alarm = asyncio.get_running_loop().create_future()
        self._sleepers[task] = (steady, alarm)
        if resting := self._resting.pop(task, None):
            resting.set_result(None)
        try:
            await alarm
        finally:
            del self._sleepers[task]

    async def advance(self, duration: int) -> None:
        end = self._elapsed + duration
        await asyncio.sleep(0)  # lets a task that has just been started go to sleep
        while due := [(at, task) for task, (at, alarm) in self._sleepers.items() if at <= end]:
            at, task = min(due, key=lambda sleeper: sleeper[0])
            self._elapsed = max(self._elapsed, at)
            resting = self._resting[task] = asyncio.get_running_loop().create_future()
            if not (alarm := self._sleepers[task][1]).done():
                alarm.set_result(None)
            await asyncio.wait([resting, task], return_when=asyncio.FIRST_COMPLETED)
        self._elapsed = end
