"""Labs arrive on a lasting session. The broker keeps each one until it is on our disk."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from typing import Any

from trimtab.links.mqtt.connection import Connection, Message
from trimtab.links.mqtt.payloads import encode
from trimtab.links.mqtt.topics import Topics
from trimtab.links.network import LONGEST_PAUSE
from trimtab.links.state import LinkState

LabHandler = Callable[[str, bytes], Awaitable[dict[str, Any]]]

MAX_LAB_PAYLOAD = 16 * 1024  # bytes
MAX_WAITING = 1000  # labs sent at QoS 0; at QoS 1 the broker holds them back instead
STORE_AGAIN_AFTER = 2.0  # seconds


class LabInbox:
    def __init__(self, topics: Topics, state: LinkState, on_lab: LabHandler) -> None:
        self._topics = topics
        self._state = state
        self._on_lab = on_lab
        self._connection: Connection | None = None
        self._listening = asyncio.Event()
        self._waiting = asyncio.Queue[tuple[Connection, Message]]()

    def will(self) -> None:
        return None

    async def joined(self, connection: Connection) -> None:
        self._connection = connection
        self._state.warn("labs", None)
        connection.subscribe(self._topics.all_labs, qos=1)
        connection.deliver_to(lambda messages: self._receive(connection, messages))
        await connection.settle()
        self._listening.set()

    async def wait_until_listening(self) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(LONGEST_PAUSE):
                await self._listening.wait()

    def lost(self, reason: str) -> None:
        self._listening.clear()
        was_connected, self._connection = self._connection, None
        if self._state.up and not was_connected:
            self._state.warn("labs", f"the connection for labs is down: {reason}")

    def leaving(self, connection: Connection) -> None:
        self._connection = None

    def _receive(self, connection: Connection, messages: list[Message]) -> None:
        for message in messages:
            if not message.number and self._waiting.qsize() >= MAX_WAITING:
                self._state.drop("too many labs at QoS 0")
            else:
                # One byte over the limit is enough to refuse it by.
                shortened = message._replace(payload=message.payload[: MAX_LAB_PAYLOAD + 1])
                self._waiting.put_nowait((connection, shortened))

    async def run(self) -> None:
        while True:
            connection, message = await self._waiting.get()
            # The broker sends again whatever a lost connection had not acknowledged.
            while not message.number or connection is self._connection:
                if await self._take(message):
                    connection.acknowledge(message)
                    break
                await asyncio.sleep(STORE_AGAIN_AFTER)
            await asyncio.sleep(0)  # a flood of refused labs must not keep scans from the loop

    async def _take(self, message: Message) -> bool:
        sensor = self._topics.sensor_of_lab(message.topic)
        if sensor is None or message.retained:
            # A retained lab comes again at each reconnect, and would undo a later correction.
            self._state.drop("retained" if message.retained else "unknown topic")
            return True
        if len(message.payload) > MAX_LAB_PAYLOAD:
            self._state.drop("lab too large")
            reason = f"a lab message may have at most {MAX_LAB_PAYLOAD} bytes"
            answer: dict[str, Any] = {"id": None, "status": "rejected", "reason": reason}
        else:
            try:
                answer = await self._on_lab(sensor, message.payload)
            except Exception as error:
                self._state.warn("storing", f"a lab cannot be stored, and waits at the broker: {error}")
                return False
            self._state.warn("storing", None)
        if self._connection:
            self._connection.publish(self._topics.lab_ack(sensor), encode(answer), qos=1)
        return True
