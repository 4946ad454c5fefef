"""Messages on plain topics become tag values, if they are fresh and within the limits."""

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from trimtab.links.messages import TagMessage
from trimtab.links.mqtt.payloads import parse_payload
from trimtab.links.mqtt.source_clock import SourceClock
from trimtab.links.settings import MqttSettings, MqttSource
from trimtab.links.state import LinkState, skew_warning


@dataclass
class Feed:
    fields: dict[str, str | None] = field(default_factory=dict)  # by tag
    clock: SourceClock = field(default_factory=SourceClock)
    heard: bool = False
    second: int = 0
    messages_this_second: int = 0


class TagTopics:
    def __init__(self, settings: MqttSettings, state: LinkState, now: Callable[[], int]) -> None:
        self._settings = settings
        self._state = state
        self._now = now
        self.feeds: dict[str, Feed] = {}

    def configure(self, sources: Mapping[str, MqttSource]) -> None:
        topics = {source.topic for source in sources.values()}
        for topic in self.feeds.keys() - topics:
            self._state.warn(f"clock {topic}", None)
        self.feeds = {topic: self.feeds.get(topic) or Feed() for topic in sorted(topics)}
        for feed in self.feeds.values():
            feed.fields = {}
        for tag, source in sources.items():
            self.feeds[source.topic].fields[tag] = source.field

    def receive(self, topic: str, payload: bytes) -> TagMessage | None:
        feed = self.feeds[topic]
        feed.heard = True
        if (second := int(time.monotonic())) != feed.second:
            feed.second, feed.messages_this_second = second, 0
        feed.messages_this_second += 1
        if feed.messages_this_second > self._settings.max_rate:
            self._state.drop("over max_rate")
            return None
        if len(payload) > self._settings.max_payload:
            self._state.drop("over max_payload")
            return TagMessage.failing(list(feed.fields), "the message is larger than `max_payload`")
        try:
            parsed = parse_payload(payload)
        except ValueError as error:
            self._state.drop("unreadable")
            return TagMessage.failing(list(feed.fields), str(error))
        if parsed.time is not None and not self._is_fresh(topic, feed.clock, parsed.time):
            self._state.drop("backlog")
            return None
        values, faults = {}, {}
        for tag, name in feed.fields.items():
            if isinstance(number := parsed.number(name), str):
                values[tag], faults[tag] = math.nan, number
            else:
                values[tag] = number
        return TagMessage(values, faults, parsed.time)

    def _is_fresh(self, topic: str, clock: SourceClock, stamp: int) -> bool:
        skew = clock.skew
        fresh = clock.is_fresh(stamp, self._now())
        if clock.skew != skew:
            self._state.warn(f"clock {topic}", skew_warning(f"the source of {topic}", clock.skew))
            self._state.skew = max((feed.clock.skew for feed in self.feeds.values()), key=abs)
        return fresh
