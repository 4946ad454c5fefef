"""The supervised link to one OPC UA server. Its callers get the present or a fault, and never wait for it
to reconnect."""

import asyncio
import contextlib
import math
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from typing import Any, TypeVar

import numpy as np
from asyncua.ua.uaerrors import UaError, UaStatusCodeError

from trimtab.errors import UserError
from trimtab.links.messages import LabReading, Readings
from trimtab.links.network import FIRST_PAUSE, LONGEST_PAUSE, PAUSE_AFTER_REFUSED_LOGIN
from trimtab.links.opcua.client import Client, Identity, describe_fault, is_refused_login
from trimtab.links.opcua.labs import read_lab
from trimtab.links.opcua.session import Session
from trimtab.links.opcua.values import Counter, number_in
from trimtab.links.settings import OpcUaSettings
from trimtab.links.state import LinkState, skew_warning
from trimtab.times import SECOND

__all__ = ["Counter", "OpcUaLink", "one_session"]

Result = TypeVar("Result")

PULSE_PERIOD = 1.0  # seconds. A constant tag says nothing of liveness, so the server's own state is read.


class OpcUaLink:
    def __init__(
        self, name: str, settings: OpcUaSettings, on_change: Callable[[LinkState], None] | None = None
    ) -> None:
        self.settings = settings
        self.state = LinkState(name, settings.url, on_change)
        self._identity = Identity(settings)
        self.state.expiries = self._identity.expiries
        self._first_meanings: dict[int, str] = {}
        self._session: Session | None = None
        self._broken = asyncio.Event()

    def status(self) -> dict[str, Any]:
        return self.state.status()

    async def run(self) -> None:
        pause, predecessor = FIRST_PAUSE, None
        while True:
            client = Client(self.settings, self._identity)
            connects = self.state.connects
            try:
                await self._serve(client, predecessor)
            except asyncio.CancelledError:
                self._session, self.state.up, self.state.reason = None, False, "stopped"
                await client.close()
                raise
            except Exception as error:
                self.state.lost(describe_fault(error, self.settings))
                if is_refused_login(error):
                    await client.close()
                    await asyncio.sleep(PAUSE_AFTER_REFUSED_LOGIN)
            client.abort()
            predecessor = client if client.token else predecessor
            pause = FIRST_PAUSE if self.state.connects > connects else min(2 * pause, LONGEST_PAUSE)
            await asyncio.sleep(pause)

    async def _serve(self, client: Client, predecessor: Client | None) -> None:
        """Raises if no session can be had; returns when the session breaks."""
        await client.open(predecessor)
        session = Session(client, self._first_meanings)
        await session.start()
        await self._feel_pulse(session)
        self._broken.clear()
        self._session = session
        self.state.connected()
        while True:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(PULSE_PERIOD):
                    await self._broken.wait()
            if self._session is not session:
                return
            try:
                await self._feel_pulse(session)
            except Exception as error:
                self._lose(session, error)
                return

    async def _feel_pulse(self, session: Session) -> None:
        self.state.skew = await session.pulse()
        self.state.warn("clock", skew_warning("the server", self.state.skew or 0))
        self.state.review_certificates()

    def _lose(self, session: Session, error: Exception) -> None:
        if session is self._session:
            self._session = None
            session.client.abort()
            self._broken.set()
            self.state.lost(describe_fault(error, self.settings))

    async def _ask(self, request: Callable[[Session], Awaitable[Result]]) -> Result | str:
        if session := self._session:
            try:
                async with asyncio.timeout(self.settings.timeout / SECOND):
                    return await request(session)
            except UaStatusCodeError as error:
                return describe_fault(error, self.settings)  # if the session has ended, the pulse finds out
            except Exception as error:
                self._lose(session, error)
        return f"the link to {self.state.name} is down: {self.state.reason}"

    async def read(self, nodes: Sequence[str]) -> Readings:
        results = await self._ask(lambda session: session.read(nodes))
        if isinstance(results, str):
            return Readings(np.full(len(nodes), math.nan), dict.fromkeys(range(len(nodes)), results))
        numbers = [result if isinstance(result, str) else number_in(result) for result in results]
        faults = {index: number for index, number in enumerate(numbers) if isinstance(number, str)}
        for index in faults:
            numbers[index] = math.nan
        return Readings(np.array(numbers, dtype=np.float64), faults)

    async def write(self, items: Sequence[tuple[str, float | Counter]]) -> list[str | None]:
        """For each item, None if the server accepted it. Nothing is kept to be tried again."""
        faults = await self._ask(lambda session: session.write(items)) if items else []
        return [faults] * len(items) if isinstance(faults, str) else faults

    async def read_lab(self, value_node: str, time_node: str | None = None) -> LabReading | str:
        return await self._ask(lambda session: read_lab(session, value_node, time_node))


@contextlib.asynccontextmanager
async def one_session(settings: OpcUaSettings, identity: Identity | None = None) -> AsyncIterator[Session]:
    """For commands, which try once and then say what went wrong."""
    client = Client(settings, identity or Identity(settings))
    try:
        await client.open()
        session = Session(client, {})
        await session.start()
        await session.pulse()
        yield session
    except (UaError, OSError) as error:
        raise UserError(f"{settings.url}: {describe_fault(error, settings)}") from None
    finally:
        await client.close()
