"""Starting, stopping and waiting for the rig's parts."""

import asyncio
import logging
import signal
from collections.abc import Callable, Coroutine
from contextlib import AsyncExitStack
from typing import Protocol, TypeVar

PATIENCE = 60.0  # seconds; ample for a slow and busy gateway


class Part(Protocol):
    async def start(self) -> None: ...
    async def stop(self) -> None: ...


P = TypeVar("P", bound=Part)
Result = TypeVar("Result")


def run_until_interrupted(work: Coroutine[None, None, Result]) -> Result | None:
    """None after Ctrl-C, a kill or a closed terminal. Each of them stops the parts in good order."""

    async def guarded() -> Result | None:
        task = asyncio.create_task(work)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            # Only the first counts: a second would cut the tidying up short.
            asyncio.get_running_loop().add_signal_handler(number, lambda: task.cancelling() or task.cancel())
        try:
            return await task
        except asyncio.CancelledError:
            return None

    logging.basicConfig(handlers=[logging.NullHandler()])  # the embedded servers complain of every fault
    return asyncio.run(guarded())


async def started(stack: AsyncExitStack, part: P) -> P:
    """It stops when the stack closes."""
    await part.start()
    stack.push_async_callback(part.stop)
    return part


async def until(condition: Callable[[], object], what: str) -> float:
    """Returns the seconds that it took. `what` ends the sentence "waited in vain for"."""
    clock = asyncio.get_running_loop().time
    began = clock()
    while not condition():
        if clock() - began > PATIENCE:
            raise TimeoutError(f"Waited {PATIENCE:.0f} s in vain for {what}.")
        await asyncio.sleep(0.02)
    return clock() - began
