"""The link to the site's broker.

Tags and predictions use a clean session, so that an outage leaves no backlog in either direction.
Labs, which must not be lost, have a lasting session of their own; Sparkplug, which needs its own last
will, has a third.
"""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from trimtab import __version__
from trimtab.links.messages import TagMessage
from trimtab.links.mqtt.broker import Broker
from trimtab.links.mqtt.connection import Connection, Message
from trimtab.links.mqtt.inputs import Inputs
from trimtab.links.mqtt.labs import LabHandler, LabInbox
from trimtab.links.mqtt.payloads import encode
from trimtab.links.mqtt.topics import Topics, level
from trimtab.links.settings import MqttSettings, MqttSource, SparkplugSource
from trimtab.links.state import LinkState, wall_clock

if TYPE_CHECKING:
    from trimtab.links.sparkplug.edge_node import EdgeNode

MAX_WAITING_EVENTS = 100
CONFIRM_PERIOD = 10.0  # seconds. A denial shows only at QoS 1, so one prediction in a while goes that way.


def client_id(settings: MqttSettings, site: str) -> str:
    return settings.client_id or f"trimtab-{level(site)}"


class MqttLink:
    def __init__(
        self,
        settings: MqttSettings,
        site: str,
        on_tags: Callable[[list[TagMessage]], None],
        on_lab: LabHandler,
        on_change: Callable[[LinkState], None] | None = None,
        now: Callable[[], int] = wall_clock,
    ) -> None:
        self.settings = settings
        self.state = LinkState("mqtt", settings.address, on_change)
        self.topics = Topics(site)
        self._client_id = client_id(settings, site)
        self._broker = Broker(settings, self.state)
        self._inputs = Inputs(settings, self.state, on_tags, now)
        self._labs = LabInbox(self.topics, self.state, on_lab)
        self._connection: Connection | None = None
        self._details: Mapping[str, Any] = {"links": {}}
        self._waiting_events = deque[tuple[str, bytes]]()
        self._confirm_at: dict[str, float] = {}
        self._edge_node: EdgeNode | None = None
        if settings.sparkplug:
            from trimtab.links.sparkplug import edge_node

            path = f"{settings.sparkplug.group}/{settings.sparkplug.node or level(site)}"
            self._edge_node = edge_node.EdgeNode(path, self.state, now)

    def configure(self, sources: Mapping[str, MqttSource | SparkplugSource], sensors: Sequence[str]) -> None:
        self._inputs.configure(sources)
        if self._edge_node:
            self._edge_node.configure(sensors)

    def status(self) -> dict[str, Any]:
        self._inputs.review_silence()
        return self.state.status()

    async def run(self) -> None:
        keep_connected = self._broker.keep_connected
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(keep_connected(f"{self._client_id}-labs", self._labs, lasting=True))
            tasks.create_task(self._labs.run())
            tasks.create_task(keep_connected(self._client_id, self))
            if self._edge_node:
                tasks.create_task(keep_connected(f"{self._client_id}-sparkplug", self._edge_node))

    def publish_prediction(self, sensor: str, prediction: Mapping[str, Any]) -> bool:
        if self._edge_node:
            self._edge_node.publish(sensor, prediction)
        return self._publish_present(self.topics.prediction(sensor), prediction)

    def publish_control(self, controller: str, move: Mapping[str, Any]) -> bool:
        return self._publish_present(self.topics.control(controller), move)

    def _publish_present(self, topic: str, payload: Mapping[str, Any]) -> bool:
        """Now or never."""
        connection = self._connection
        if not (connection and connection.is_responsive):
            self.state.drop("predictions with no broker")
            return False
        qos = 0
        if connection.shows_denials and (now := time.monotonic()) >= self._confirm_at.get(topic, 0):
            qos, self._confirm_at[topic] = 1, now + CONFIRM_PERIOD
        connection.publish(topic, encode(payload), qos)
        return True

    def publish_event(self, sensor: str, event: Mapping[str, Any]) -> None:
        self._waiting_events.append((self.topics.events(sensor), encode(event)))
        if self._connection:
            self._send_events(self._connection)
        elif len(self._waiting_events) > MAX_WAITING_EVENTS:
            self._waiting_events.popleft()
            self.state.drop("events with no broker")

    def _send_events(self, connection: Connection) -> None:
        while self._waiting_events:
            connection.publish(*self._waiting_events.popleft(), qos=1)

    def publish_status(self, details: Mapping[str, Any]) -> None:
        self._details = details
        if self._connection:
            status = {**details, "state": "online", "version": __version__}
            self._connection.publish(self.topics.status, encode(status), qos=1, retain=True)

    def will(self) -> Message:
        status = {"state": "offline", "version": __version__, "links": {}}
        return Message(self.topics.status, encode(status), retained=True)

    async def joined(self, connection: Connection) -> None:
        await self._labs.wait_until_listening()  # whoever sees us online may send a lab at once
        self._connection = connection
        self._confirm_at.clear()
        self._inputs.joined(connection)
        details = self._details
        self.state.connected()
        if self._details is details:  # otherwise the change has just been published
            self.publish_status(details)
        self._send_events(connection)

    def lost(self, reason: str) -> None:
        self._connection = None
        self.state.lost(reason)
        self._inputs.lost(reason)

    def leaving(self, connection: Connection) -> None:
        self._connection, self.state.up, self.state.reason = None, False, "stopped"
        connection.deliver_to(lambda messages: None)
        connection.publish(self.topics.status, self.will().payload, qos=1, retain=True)
