"""Starting, stopping and waiting for the rig's parts."""

import asyncio
from collections.abc import Callable
from contextlib import AsyncExitStack
from typing import Protocol, TypeVar

PATIENCE = 60.0  # seconds; ample for a slow and busy gateway


class Part(Protocol):
    async def start(self) -> None: ...
    async def stop(self) -> None: ...


P = TypeVar("P", bound=Part)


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
