"""Sparkplug B in: follows the edge nodes that the site's tags come from, and asks them for births."""

import asyncio
from collections.abc import Callable, Mapping

from trimtab.links.messages import TagMessage
from trimtab.links.mqtt.connection import Connection
from trimtab.links.mqtt.topics import parse_sparkplug_topic, sparkplug_topic
from trimtab.links.settings import MqttSettings, SparkplugSource
from trimtab.links.sparkplug.codec import REBIRTH, DataType, Metric, Payload, decode, encode
from trimtab.links.sparkplug.remote_node import RemoteNode
from trimtab.links.state import LinkState

ASK_AGAIN_AFTER = 3.0  # seconds; a birth is large, and every host on the broker must digest it
REPORTS = {"NBIRTH", "NDATA", "NDEATH", "DBIRTH", "DDATA", "DDEATH"}


def node_of(path: str) -> str:
    return "/".join(path.split("/")[:2])


class Subscriber:
    def __init__(self, settings: MqttSettings, state: LinkState, now: Callable[[], int]) -> None:
        self._settings, self._state, self._now = settings, state, now
        self._nodes: dict[str, RemoteNode] = {}
        self._connection: Connection | None = None
        self._next_requests: dict[str, asyncio.TimerHandle] = {}

    @property
    def topics(self) -> list[str]:
        # All of a node's devices, because they share its sequence numbers.
        return [sparkplug_topic("+", path) for node in self._nodes for path in (node, f"{node}/+")]

    @property
    def unborn(self) -> list[str]:
        return [path for path, node in self._nodes.items() if not node.is_born]

    def configure(self, sources: Mapping[str, SparkplugSource]) -> None:
        wanted: dict[str, dict[str, SparkplugSource]] = {}
        for tag, source in sources.items():
            wanted.setdefault(node_of(source.path), {})[tag] = source
        unchanged = {path: node for path, node in self._nodes.items() if node.sources == wanted.get(path)}
        self._nodes = {path: unchanged.get(path) or RemoteNode(tags) for path, tags in wanted.items()}

    def joined(self, connection: Connection) -> None:
        self._connection = connection
        for path in self._nodes:
            self._ask_for_birth(path)

    def lost(self) -> None:
        self._connection = None
        for node in self._nodes.values():
            node.forget("")
        while self._next_requests:
            self._next_requests.popitem()[1].cancel()

    def receive(self, topic: str, data: bytes) -> TagMessage | None:
        kind, path = parse_sparkplug_topic(topic)
        node = self._nodes.get(node_of(path))
        if node is None or kind not in REPORTS:
            return None
        update: TagMessage | None
        try:
            if len(data) > self._settings.max_payload:
                raise ValueError("the message is larger than `max_payload`")
            update = node.receive(kind, path, decode(data))
        except ValueError as error:
            self._state.drop("over max_payload" if len(data) > self._settings.max_payload else "unreadable")
            update = node.forget(str(error))
        self._ask_for_birth(node_of(path))
        return update if update and update.values else None

    def _ask_for_birth(self, path: str) -> None:
        node = self._nodes.get(path)
        if self._connection and node and not (node.is_born or node.is_dead or path in self._next_requests):
            request = Payload(self._now(), None, [Metric(REBIRTH, DataType.BOOLEAN, True)])
            self._connection.publish(sparkplug_topic("NCMD", path), encode(request))
            self._next_requests[path] = asyncio.get_running_loop().call_later(
                ASK_AGAIN_AFTER, self._retry, path
            )

    def _retry(self, path: str) -> None:
        del self._next_requests[path]
        self._ask_for_birth(path)
