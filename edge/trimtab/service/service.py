"""The running service: it starts a site, answers for it, and stops it safely."""

import asyncio
import importlib
import logging
from contextlib import AsyncExitStack, suppress
from typing import Any

from trimtab import __version__
from trimtab.errors import UserError
from trimtab.links.state import LinkState
from trimtab.service import rebuilding, systemd
from trimtab.service.clock import Clock
from trimtab.service.control_socket import listening
from trimtab.service.host import Host
from trimtab.service.keeper import sole_use_of
from trimtab.service.links import Links
from trimtab.service.plant import Plant
from trimtab.service.requests import Requests
from trimtab.service.status import sensor_problems, sensor_status
from trimtab.service.tasks import Tasks
from trimtab.site.settings import PageSettings, Site
from trimtab.times import HOUR, format_duration, format_time

STEP_SHOWN_FOR = HOUR
_PAGE_RETRY_SECONDS = 10

log = logging.getLogger("trimtab")


class Service:
    def __init__(self, site: Site, clock: Clock | None = None) -> None:
        clock = clock or Clock()
        self.ready = asyncio.Event()
        self._stopping, self._stepped, self._hung_up = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self._failure: BaseException | None = None
        self._tasks = Tasks(self._fail)
        links = Links(
            self._tasks,
            clock.now,
            on_tags=lambda messages: self.plant.scanner.hear(messages),
            on_lab=lambda sensor, payload: self._requests.lab_message(sensor, payload),
            on_change=self._link_changed,
        )
        self.host = Host(site, clock, links, self._clock_stepped)
        self.plant = Plant(self.host, self._tasks)
        self._requests = Requests(self.host, self.plant, self.status, self._after_applying)
        self._started = clock.steady()
        self._stepped_at = 0
        self._page: PageSettings | None = None
        self._notices: dict[str, str] = {}

    async def run(self) -> None:
        """Until `stop`. Raises UserError if the site cannot be started."""
        host = self.host
        async with AsyncExitStack() as running:
            running.enter_context(sole_use_of(host.site.state_dir))
            running.push_async_callback(self._shut_down)
            await host.keeper.open()
            await host.keeper.run(self.plant.models.shelf.tidy)
            await self._requests.start()
            self._tasks.start("recorder", self.plant.recorder.run())
            self._tasks.start("clock", self._follow_clock())
            self._tasks.start("hang-up", self._reload_on_signal())
            if interval := systemd.watchdog_seconds():
                self._tasks.start("watchdog", self._feed_watchdog(interval))
            try:
                await running.enter_async_context(listening(host.site.state_dir, self.request))
            except OSError as error:
                log.error(
                    "Commands cannot reach the service: no socket in %s: %s", host.site.state_dir, error
                )
            log.info("trimtab %s is running site %s", __version__, host.site.name)
            systemd.notify("READY=1")
            self.ready.set()
            await self._stopping.wait()
        if self._failure:
            raise self._failure

    def stop(self) -> None:
        self._stopping.set()

    def reload_soon(self) -> None:
        self._hung_up.set()

    async def request(self, request: str, /, **arguments: Any) -> Any:
        return await self._requests.handle(request, arguments)

    async def writes_done(self) -> None:
        await self.plant.outputs.done()

    def status(self, sensor: str | None = None) -> dict[str, Any]:
        names = [name for name in self.sensor_names() if sensor in (None, name)]
        return self.site_status() | {"sensors": {name: self.sensor_status(name) for name in names}}

    def sensor_names(self) -> list[str]:
        return list(self.plant.sensors)

    def sensor_status(self, name: str) -> dict[str, Any]:
        return sensor_status(self.plant.sensors[name], name in self.plant.scanner.stalled())

    def site_status(self) -> dict[str, Any]:
        host, timeline = self.host, self.host.timeline
        status = {
            "site": host.site.name,
            "version": __version__,
            "state": "online",
            "time": format_time(timeline.now()),
            "started": format_time(self._started + timeline.offset),
            "clock": {"steps": timeline.steps, "last_step_ms": timeline.last_step},
            "store": host.keeper.status()
            | {"dropped_scans": host.backlog.dropped, "dropped_entries": host.dropped_entries},
            "links": host.links.status(),
            "not_running": list(self.plant.broken),
            "tags_out": sorted(host.tags.out),
            "controllers": {name: controller.status() for name, controller in self.plant.controllers.items()},
        }
        return status | {"problems": self._problems(status)}

    def _problems(self, status: dict[str, Any]) -> list[str]:
        plant, store = self.plant, status["store"]
        problems = [text for subject, text in self._notices.items() if subject != "clock"]
        if "clock" in self._notices and self.host.clock.steady() - self._stepped_at < STEP_SHOWN_FOR:
            problems.append(self._notices["clock"])
        if store["error"]:
            problems.append(store["error"])
        if store["damaged_file"]:
            problems.append(f"A damaged database was set aside as {store['damaged_file']}.")
        for name, link in status["links"].items():
            down = [] if link["connected"] else [f"down: {link['reason']}"]
            problems += [f"link {name}: {text}" for text in (*down, *link["warnings"])]
        problems += [f"{name}: is not running: {why}" for name, why in plant.broken.items()]
        problems += [
            f"{name}: {text}" for name, sensor in plant.sensors.items() for text in sensor_problems(sensor)
        ]
        problems += [f"{name}: {text}" for name, source in plant.lab_sources for text in source.problems()]
        return problems + [
            f"{name}: {c['problem']}" for name, c in status["controllers"].items() if c["problem"]
        ]

    async def _shut_down(self) -> None:
        systemd.notify("STOPPING=1")
        self._requests.close()
        await self.plant.stop()  # first, so that the PLC gets quality 0 even if the disk hangs
        await self._requests.finish()
        await self._tasks.stop("hang-up", "clock", "page")
        await self.plant.stop()  # whatever a reload that was under way has started
        await self.host.links.close()
        await self._tasks.stop(*self._tasks.named(""))
        if self.ready.is_set():
            self.host.audit(None, "stop", "The service stopped")
            await self.plant.recorder.flush()
            log.info("Stopped")
        await self.host.keeper.close()

    def _fail(self, error: BaseException) -> None:
        self._failure = self._failure or error
        self.stop()

    async def _after_applying(self) -> None:
        self._publish_status()
        if (page := self.host.site.page) != self._page:
            await self._tasks.stop("page")
            self._page = page
            self._notices.pop("page", None)
            if page:
                self._tasks.start("page", self._serve_page(page))

    async def _serve_page(self, page: PageSettings) -> None:
        # Importing takes a good part of a second, which the scans must not wait for.
        server = await asyncio.to_thread(importlib.import_module, "trimtab.page.server")
        known = None
        while True:
            try:
                self._notices.pop("page", None)
                await server.serve(page, self, self.host.site.state_dir)
            except Exception as error:  # whatever befalls the page, predictions go on
                self._notices["page"] = f"The status page cannot be served: {error}"
                if known != (known := self._notices["page"]):
                    log.error("%s", known)
            await asyncio.sleep(_PAGE_RETRY_SECONDS)

    async def _feed_watchdog(self, interval: float) -> None:
        """It starves when the loop is blocked, and when any scan is stuck."""
        while True:
            if not self.host.stalled():
                systemd.notify("WATCHDOG=1")
            await asyncio.sleep(interval / 4)

    async def _reload_on_signal(self) -> None:
        while await self._hung_up.wait():
            self._hung_up.clear()
            with suppress(UserError):  # It is logged.
                await self.request("reload")

    def _link_changed(self, state: LinkState) -> None:
        text = f"Link {state.name} is {'up' if state.up else f'down: {state.reason}'}"
        self.host.record_event(None, "link_up" if state.up else "link_down", text)  # the link has logged it
        self._publish_status()

    def _publish_status(self) -> None:
        if broker := self.host.links.mqtt:
            broker.publish_status(
                {"links": {name: link["state"] for name, link in self.host.links.status().items()}}
            )

    def _clock_stepped(self, step: int) -> None:
        for sensor in self.plant.sensors.values():
            sensor.lag += step
            sensor.stepped_at = self.host.timeline.now()
        self._stepped.set()
        self._stepped_at = self.host.clock.steady()
        text = f"The gateway's clock was stepped {'forward' if step > 0 else 'back'} by {format_duration(abs(step))}"
        self._notices["clock"] = f"{text}."
        self.host.event(None, "clock_step", text, step_ms=step)
        self.host.audit(None, "clock_step", text, step_ms=step)

    async def _follow_clock(self) -> None:
        while await self._stepped.wait():
            self._stepped.clear()
            for sensor in list(self.plant.sensors.values()):
                if sensor.lag:
                    await rebuilding.follow_clock(sensor, self.plant.recorder)
