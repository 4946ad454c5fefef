"""The tags that come through the broker: their subscriptions, and which messages count as fresh."""

import time
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from trimtab.links.messages import TagMessage
from trimtab.links.mqtt.connection import Connection, Message
from trimtab.links.mqtt.tags import TagTopics
from trimtab.links.settings import MqttSettings, MqttSource, SparkplugSource
from trimtab.links.state import LinkState

if TYPE_CHECKING:
    from trimtab.links.sparkplug.subscriber import Subscriber

SILENCE_NOTICE = 10.0  # seconds after subscribing


class Inputs:
    def __init__(
        self,
        settings: MqttSettings,
        state: LinkState,
        on_tags: Callable[[list[TagMessage]], None],
        now: Callable[[], int],
        asks_for_births: bool = True,
    ) -> None:
        self._asks_for_births = asks_for_births
        self._settings, self._state, self._on_tags, self._now = settings, state, on_tags, now
        self._tags: list[str] = []
        self._plain = TagTopics(settings, state, now)
        self._sparkplug: Subscriber | None = None
        self._connection: Connection | None = None
        self._subscribed: set[str] = set()
        self._subscribed_at = 0.0

    def configure(self, sources: Mapping[str, MqttSource | SparkplugSource]) -> None:
        self._tags = list(sources)
        self._plain.configure({tag: s for tag, s in sources.items() if isinstance(s, MqttSource)})
        metrics = {tag: s for tag, s in sources.items() if isinstance(s, SparkplugSource)}
        if metrics and not self._sparkplug:
            from trimtab.links.sparkplug import subscriber

            self._sparkplug = subscriber.Subscriber(self._settings, self._state, self._now)
        if self._sparkplug:
            self._sparkplug.configure(metrics)
        if self._connection:
            self._subscribe(self._connection)

    def joined(self, connection: Connection) -> None:
        self._connection, self._subscribed = connection, set()
        self._subscribe(connection)
        connection.deliver_to(lambda messages: self._receive(connection, messages))

    def lost(self, reason: str) -> None:
        was_connected, self._connection = self._connection, None
        if self._sparkplug:
            self._sparkplug.lost()
        if was_connected and self._tags:
            self._on_tags([TagMessage.failing(self._tags, f"the link to the broker is down: {reason}")])

    def _subscribe(self, connection: Connection) -> None:
        topics = {*self._plain.feeds, *(self._sparkplug.topics if self._sparkplug else ())}
        for topic in self._subscribed - topics:
            connection.unsubscribe(topic)
        for topic in sorted(topics - self._subscribed):
            connection.subscribe(topic)
        self._subscribed, self._subscribed_at = topics, time.monotonic()
        if self._sparkplug and self._asks_for_births:
            self._sparkplug.joined(connection)

    def _receive(self, connection: Connection, messages: list[Message]) -> None:
        is_behind = connection.is_behind
        batch = []
        for topic, payload, retained, _ in messages:
            update = None
            if retained:
                self._state.drop("retained")
            elif topic not in self._plain.feeds:
                # A Sparkplug value holds until the next one, so even a late one must be applied.
                update = self._sparkplug.receive(topic, payload) if self._sparkplug else None
            elif is_behind:
                self._state.drop("backlog")
            else:
                update = self._plain.receive(topic, payload)
            if update:
                batch.append(update)
        if batch:
            self._on_tags(batch)

    def review_silence(self) -> None:
        """Mosquitto's access files grant every subscription and then deliver nothing: silence is the sign."""
        silent = [topic for topic, feed in self._plain.feeds.items() if not feed.heard]
        silent += self._sparkplug.unborn if self._sparkplug else []
        is_due = self._connection and silent and time.monotonic() - self._subscribed_at > SILENCE_NOTICE
        others = f" and {len(silent) - 3} more" if len(silent) > 3 else ""
        sentence = f"nothing heard from {', '.join(silent[:3])}{others}; check the name and the access rules"
        self._state.warn("silence", sentence if is_due else None)
