"""Keeps connections to one broker alive."""

import asyncio
from collections.abc import Callable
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
    def joined(self, connection: Connection) -> None: ...
    def lost(self, reason: str) -> None: ...
    def leaving(self, connection: Connection) -> None: ...


class Broker:
    def __init__(self, settings: MqttSettings, state: LinkState) -> None:
        self.settings = settings
        self._state = state
        self._password = settings.password.read() if settings.password else None
        self._tls = tls_context(settings, state) if settings.encrypted else None

    async def connect(
        self, client_id: str, will: Callable[[], Message | None] = lambda: None, lasting: bool = False
    ) -> Connection:
        protocol = str(self.settings.protocol)
        versions = list(_VERSIONS.values()) if protocol == "auto" else [_VERSIONS[protocol]]
        while True:
            login = Login(client_id, self._password, self._tls, will(), lasting)
            connection = Connection(self.settings, login, self._state, versions.pop(0))
            try:
                await connection.open()
            except BaseException as error:
                connection.abort()
                if not (isinstance(error, WrongVersionError) and versions):
                    raise
            else:
                return connection

    def describe(self, error: Exception) -> str:
        return describe_network_fault(error, self.settings.timeout)

    async def keep_connected(self, client_id: str, role: Role, lasting: bool = False) -> None:
        pause = FIRST_PAUSE
        while True:
            try:
                connection = await self.connect(client_id, role.will, lasting)
                pause = FIRST_PAUSE
                await self._serve(connection, role)
            except OSError as error:
                role.lost(self.describe(error))
                await asyncio.sleep(PAUSE_AFTER_REFUSED_LOGIN if isinstance(error, RefusedError) else pause)
                pause = min(2 * pause, LONGEST_PAUSE)

    async def _serve(self, connection: Connection, role: Role) -> None:
        try:
            role.joined(connection)
            await connection.watch()
        except asyncio.CancelledError:
            role.leaving(connection)
            await connection.leave()
            raise
        finally:
            connection.abort()
