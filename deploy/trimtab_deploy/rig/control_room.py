"""The plant's side of the broker: it sends labs, and listens to the sensor."""

import asyncio
import json
from collections import deque
from typing import Any

import paho.mqtt.client as paho
from paho.mqtt.enums import CallbackAPIVersion

from trimtab.links.mqtt.topics import Topics
from trimtab.times import format_time
from trimtab_deploy.rig.network import HOST
from trimtab_deploy.rig.site import SENSOR, SITE

TOPICS = Topics(SITE)
_REMEMBERED = 1000  # messages of each kind
_RESEND = 3.0  # seconds

Message = dict[str, Any]


class ControlRoom:
    def __init__(self, port: int) -> None:
        self.predictions: deque[Message] = deque(maxlen=_REMEMBERED)
        self._port, self._loop = port, asyncio.get_running_loop()
        self._awaited: dict[str, asyncio.Future[Message]] = {}
        self._client = paho.Client(CallbackAPIVersion.VERSION2)
        self._client.reconnect_delay_set(1, 1)
        self._client.on_connect = lambda *_: self._subscribe()
        self._client.on_message = lambda _client, _data, message: self._hand_over(message)

    async def start(self) -> None:
        self._client.connect_async(HOST, self._port)
        self._client.loop_start()

    async def stop(self) -> None:
        self._client.disconnect()
        await asyncio.to_thread(self._client.loop_stop)

    def publish(self, topic: str, payload: str | bytes) -> None:
        self._client.publish(topic, payload)

    async def send_lab(self, lab_id: str, sample_time: int, value: float) -> Message:
        """Returns the acknowledgement. Like a lab system, it sends again until there is one."""
        payload = json.dumps({"id": lab_id, "sample_time": format_time(sample_time), "value": value})
        ack: asyncio.Future[Message] = self._loop.create_future()
        self._awaited[lab_id] = ack
        try:
            while not ack.done():
                self.publish(TOPICS.lab(SENSOR), payload)
                await asyncio.wait([ack], timeout=_RESEND)
            return ack.result()
        finally:
            del self._awaited[lab_id]

    def _subscribe(self) -> None:
        self._client.subscribe([(TOPICS.prediction(SENSOR), 0), (TOPICS.lab_ack(SENSOR), 0)])

    def _hand_over(self, message: paho.MQTTMessage) -> None:
        self._loop.call_soon_threadsafe(self._receive, message.topic, json.loads(message.payload))

    def _receive(self, topic: str, message: Message) -> None:
        if topic == TOPICS.prediction(SENSOR):
            self.predictions.append(message)
        elif (ack := self._awaited.get(message["id"])) and not ack.done():
            ack.set_result(message)
