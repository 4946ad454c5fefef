"""Sparkplug B out: the gateway as an edge node whose metrics are the predictions."""

import asyncio
import contextlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from trimtab.links.mqtt.connection import Connection, Message
from trimtab.links.mqtt.topics import sparkplug_topic
from trimtab.links.sparkplug import codec
from trimtab.links.sparkplug.codec import BIRTH_NUMBER, REBIRTH, SEQUENCE_LENGTH, DataType, Metric, Payload
from trimtab.links.state import LinkState

REBIRTH_DELAY = 0.2  # seconds; all requests within it share one birth
# Sparkplug has no "uncertain". Stale is the nearest that is not good; the `quality` metric tells them apart.
QUALITIES = {"good": (192, codec.GOOD), "uncertain": (64, codec.STALE), "bad": (0, codec.BAD)}


def metrics_of(sensor: str, prediction: Mapping[str, Any]) -> list[Metric]:
    code, quality = QUALITIES[prediction.get("quality", "bad")]
    return [
        *(
            Metric(f"{sensor}/{name}", DataType.DOUBLE, prediction.get(name), quality=quality)
            for name in ("value", "low", "high")
        ),
        Metric(f"{sensor}/quality", DataType.INT32, code),
        Metric(f"{sensor}/reasons", DataType.STRING, ",".join(prediction.get("reasons", ()))),
    ]


class EdgeNode:
    def __init__(self, path: str, state: LinkState, now: Callable[[], int]) -> None:
        self._path, self._state, self._now = path, state, now
        self._latest: dict[str, Mapping[str, Any]] = {}  # by sensor
        self._connection: Connection | None = None
        self._birth_number = 0
        self._sequence = 0
        self._rebirth_is_due = False

    def configure(self, sensors: Sequence[str]) -> None:
        if set(sensors) != set(self._latest):
            self._latest = {sensor: self._latest.get(sensor, {}) for sensor in sensors}
            self._announce()

    def publish(self, sensor: str, prediction: Mapping[str, Any]) -> None:
        if sensor in self._latest:
            self._latest[sensor] = prediction
            if self._connection and self._connection.is_responsive:
                self._send(self._connection, "NDATA", metrics_of(sensor, prediction))

    def will(self) -> Message:
        death = Payload(None, None, [Metric(BIRTH_NUMBER, DataType.INT64, self._birth_number)])
        return Message(sparkplug_topic("NDEATH", self._path), codec.encode(death))

    async def joined(self, connection: Connection) -> None:
        self._connection = connection
        self._state.warn("sparkplug", None)
        connection.subscribe(sparkplug_topic("NCMD", self._path), qos=1)
        connection.deliver_to(self._obey)
        self._announce()

    def lost(self, reason: str) -> None:
        if self._connection:
            self._connection, self._birth_number = None, (self._birth_number + 1) % SEQUENCE_LENGTH
        elif self._state.up:
            self._state.warn("sparkplug", f"the connection for Sparkplug is down: {reason}")

    def leaving(self, connection: Connection) -> None:
        self._connection = None
        connection.publish(self.will().topic, self.will().payload, qos=1)

    def _obey(self, commands: list[Message]) -> None:
        """Rebirth is the only command. Models and modes never change through the broker."""
        for command in commands:
            with contextlib.suppress(ValueError):
                if not self._rebirth_is_due and codec.decode(command.payload).value_of(REBIRTH):
                    self._rebirth_is_due = True
                    asyncio.get_running_loop().call_later(REBIRTH_DELAY, self._announce)

    def _announce(self) -> None:
        self._rebirth_is_due, self._sequence = False, 0
        if self._connection:
            metrics = [
                Metric(BIRTH_NUMBER, DataType.INT64, self._birth_number),
                Metric(REBIRTH, DataType.BOOLEAN, False),
                *(metric for sensor, latest in self._latest.items() for metric in metrics_of(sensor, latest)),
            ]
            self._send(self._connection, "NBIRTH", metrics)

    def _send(self, connection: Connection, kind: str, metrics: list[Metric]) -> None:
        payload = codec.encode(Payload(self._now(), self._sequence, metrics))
        self._sequence = (self._sequence + 1) % SEQUENCE_LENGTH
        connection.publish(sparkplug_topic(kind, self._path), payload)
