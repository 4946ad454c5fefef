"""The site's links, started and stopped as its file says. A kind of link is imported only if it is used."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from trimtab.links.messages import TagMessage
from trimtab.links.settings import MqttSource, SparkplugSource
from trimtab.links.state import LinkState
from trimtab.service.tasks import Tasks
from trimtab.site.settings import Site

if TYPE_CHECKING:
    from trimtab.links.mqtt.link import MqttLink
    from trimtab.links.opcua.link import OpcUaLink

BROKER = "mqtt"
FIRST_ATTEMPT_SECONDS = 3


def pushed_sources(site: Site) -> dict[str, MqttSource | SparkplugSource]:
    sources: dict[str, MqttSource | SparkplugSource] = {}
    for name, tag in site.tags.items():
        if tag.mqtt:
            sources[name] = MqttSource(tag.mqtt, tag.field)
        elif tag.sparkplug and tag.metric:
            sources[name] = SparkplugSource(tag.sparkplug, tag.metric)
    return sources


class Links:
    def __init__(
        self,
        tasks: Tasks,
        now: Callable[[], int],
        on_tags: Callable[[list[TagMessage]], None],
        on_lab: Callable[[str, bytes], Awaitable[dict[str, Any]]],
        on_change: Callable[[LinkState], None],
    ) -> None:
        self.opcua: dict[str, OpcUaLink] = {}
        self.mqtt: MqttLink | None = None
        self._tasks, self._now = tasks, now
        self._on_tags, self._on_lab, self._on_change = on_tags, on_lab, on_change
        self._site: Site | None = None

    def prepare(self, site: Site) -> tuple[dict[str, OpcUaLink], MqttLink | None]:
        """The links that this site needs, with those that have not changed. Nothing is started or stopped."""
        before, servers, broker = self._site, {}, None
        for name, settings in site.opcua.items():
            from trimtab.links.opcua.link import OpcUaLink

            unchanged = before and before.opcua.get(name) == settings
            servers[name] = self.opcua[name] if unchanged else OpcUaLink(name, settings, self._on_change)
        if before and (before.mqtt, before.name) == (site.mqtt, site.name):
            broker = self.mqtt
        elif site.mqtt:
            from trimtab.links.mqtt.link import MqttLink

            broker = MqttLink(
                site.mqtt,
                site.name,
                on_tags=self._on_tags,
                on_lab=self._on_lab,
                on_change=self._on_change,
                now=self._now,
            )
        return servers, broker

    async def close(self, keeping: tuple[dict[str, OpcUaLink], MqttLink | None] = ({}, None)) -> None:
        """Before others open: a small PLC has few sessions, and a broker allows a client id only once."""
        kept = [*keeping[0].values(), keeping[1]]
        await self._tasks.stop(
            *(f"link {name}" for name, link in self._by_name().items() if link not in kept)
        )

    def open(self, site: Site, servers: dict[str, OpcUaLink], broker: MqttLink | None) -> None:
        before = self._by_name()
        self._site, self.opcua, self.mqtt = site, servers, broker
        if broker:
            broker.configure(pushed_sources(site), list(site.sensors))
        for name, link in self._by_name().items():
            if before.get(name) is not link:
                self._tasks.start(f"link {name}", link.run())

    async def first_attempts(self) -> None:
        """Waits briefly for each link to connect or fail, so that a start does not begin with a bad scan."""
        states = [link.state for link in self._by_name().values()]
        untried = LinkState("", "").reason
        with suppress(TimeoutError):
            async with asyncio.timeout(FIRST_ATTEMPT_SECONDS):
                while any(state.reason == untried for state in states):
                    await asyncio.sleep(0.01)

    def status(self) -> dict[str, dict[str, Any]]:
        return {name: {"connected": link.state.up, **link.status()} for name, link in self._by_name().items()}

    def _by_name(self) -> dict[str, OpcUaLink | MqttLink]:
        return {**self.opcua, **({BROKER: self.mqtt} if self.mqtt else {})}
