"""Keeps connections to one broker alive."""

import asyncio
import contextlib
from typing import Protocol

from paho.mqtt.enums import MQTTProtocolVersion

from trimtab.links.mqtt.connection import Connection, Login, Message, RefusedError, WrongVersionError
from trimtab.links.mqtt.tls import tls_context
from trimtab.links.network import (
    FIRST_PAUSE,
    LONGEST_PAUSE,
    PAUSE_AFTER_REFUSED_LOGIN,
    describe_network_fault,
)
from trimtab.links.settings import MqttSettings
from trimtab.links.state import LinkState

_VERSIONS = {"5": MQTTProtocolVersion.MQTTv5, "3.1.1": MQTTProtocolVersion.MQTTv311}


class Role(Protocol):
    """What one connection is for."""

    def will(self) -> Message | None: ...
    async def joined(self, connection: Connection) -> None: ...
    def lost(self, reason: str) -> None: ...
    def leaving(self, connection: Connection) -> None: ...


class Broker:
    def __init__(self, settings: MqttSettings, state: LinkState) -> None:
        self.settings = settings
        self._state = state
        self._password = settings.password.read() if settings.password else None
        self._tls = tls_context(settings, state) if settings.encrypted else None
        self._has_answered = asyncio.Event()
        self._version: MQTTProtocolVersion | None = None

    async def connect(self, client_id: str, will: Message | None = None, lasting: bool = False) -> Connection:
        version = self._version = self._version or await self._find_version(client_id)
        try:
            return await self._open(Login(client_id, self._password, self._tls, will, lasting), version)
        except OSError:
            self._version = None  # another broker may have taken its place
            raise

    async def _find_version(self, client_id: str) -> MQTTProtocolVersion:
        """Asks with the barest greeting: some 3.1.1 brokers hang on one that has a will or properties."""
        if self.settings.protocol != "auto":
            return _VERSIONS[str(self.settings.protocol)]
        try:
            login = Login(f"{client_id}-hello", self._password, self._tls)
            connection = await self._open(login, _VERSIONS["5"])
        except WrongVersionError:
            return _VERSIONS["3.1.1"]
        await connection.leave()
        return _VERSIONS["5"]

    async def _open(self, login: Login, version: MQTTProtocolVersion) -> Connection:
        connection = Connection(self.settings, login, self._state, version)
        try:
            await connection.open()
        except BaseException:
            connection.abort()
            raise
        return connection

    def describe(self, error: Exception) -> str:
        return describe_network_fault(error, self.settings.timeout)

    async def keep_connected(self, client_id: str, role: Role, lasting: bool = False) -> None:
        pause = FIRST_PAUSE
        while True:
            try:
                connection = await self.connect(client_id, role.will(), lasting)
                pause = FIRST_PAUSE
                self._has_answered.set()
                await self._serve(connection, role)
            except OSError as error:
                role.lost(self.describe(error))
                await self._rest(PAUSE_AFTER_REFUSED_LOGIN if isinstance(error, RefusedError) else pause)
                pause = min(2 * pause, LONGEST_PAUSE)

    async def _rest(self, seconds: float) -> None:
        """Ends early when another of our connections gets through."""
        self._has_answered.clear()
        await asyncio.sleep(FIRST_PAUSE)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds - FIRST_PAUSE):
                await self._has_answered.wait()

    async def _serve(self, connection: Connection, role: Role) -> None:
        try:
            await role.joined(connection)
            await connection.watch()
        except asyncio.CancelledError:
            role.leaving(connection)
            await connection.leave()
            raise
        finally:
            connection.abort()
