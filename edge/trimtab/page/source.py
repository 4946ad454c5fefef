"""What the page needs from the service, and how it asks without delaying a scan."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from typing import Any, Protocol, TypeVar

Status = dict[str, Any]
Item = TypeVar("Item")


class Source(Protocol):
    """Each call is quick, and reads only memory."""

    def site_status(self) -> Status: ...

    def sensor_names(self) -> list[str]: ...

    def sensor_status(self, name: str) -> Status: ...


async def paced(items: Iterable[Item]) -> AsyncIterator[Item]:
    """The page shares the scans' event loop, so it gives the loop back between small pieces of work."""
    for item in items:
        await asyncio.sleep(0)
        yield item


async def each_sensor(source: Source, only: str | None = None) -> AsyncIterator[tuple[str, Status]]:
    async for name in paced([only] if only else source.sensor_names()):
        if name in source.sensor_names():  # a reload may have removed it since the first was asked for
            yield name, source.sensor_status(name)
