"""Serves the status page, the metrics and the health endpoint. Nothing here can change the service.

It all runs on the scans' event loop, in turns of well under a millisecond. One answer is made at a time,
and each is kept for a second, so a room full of browsers costs no more than one.
"""

import asyncio
import ipaddress
import json
import time
from collections.abc import Awaitable, Callable, Hashable
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4

from trimtab.errors import UserError
from trimtab.page.attention import health
from trimtab.page.markup import asset
from trimtab.page.metrics import exposition
from trimtab.page.site_page import SCRIPT, site_page
from trimtab.page.source import Source
from trimtab.page.stored import SPANS
from trimtab.site.settings import PageSettings

KEPT_SECONDS = 1.0
_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}

Answer = tuple[int, bytes]  # an HTTP status and a body


class _Endpoints:
    def __init__(self, source: Source, state_dir: Path) -> None:
        self._source, self._state_dir = source, state_dir
        self._kept: dict[Hashable, tuple[float, Answer]] = {}
        # A page waits on the disk, which must not hold up the metrics or the health endpoint.
        self._page_turn, self._monitoring_turn = asyncio.Lock(), asyncio.Lock()

    async def _shared(
        self, key: Hashable, turn: asyncio.Lock, make: Callable[[], Awaitable[Answer]], content_type: str
    ) -> web.Response:
        async with turn:
            oldest = time.monotonic() - KEPT_SECONDS
            self._kept = {name: kept for name, kept in self._kept.items() if kept[0] > oldest}
            if key not in self._kept:
                answer = await make()
                self._kept[key] = time.monotonic(), answer
            status, body = self._kept[key][1]
        return web.Response(status=status, body=body, headers=_HEADERS | {"Content-Type": content_type})

    def _sensor(self, request: web.Request) -> str | None:
        name = request.query.get("sensor")
        if name is not None and name not in self._source.sensor_names():
            raise web.HTTPNotFound(text="This site has no such sensor.", headers=_HEADERS)
        return name

    async def page(self, request: web.Request) -> web.Response:
        sensor, span = self._sensor(request), request.query.get("span")
        if span is not None and span not in SPANS:
            raise web.HTTPBadRequest(text=f"The span must be one of {', '.join(SPANS)}.")

        async def make() -> Answer:
            return 200, (await site_page(self._source, self._state_dir, sensor, span)).encode()

        return await self._shared(("page", sensor, span), self._page_turn, make, "text/html; charset=utf-8")

    async def metrics(self, request: web.Request) -> web.Response:
        async def make() -> Answer:
            return 200, await exposition(self._source)

        return await self._shared("metrics", self._monitoring_turn, make, CONTENT_TYPE_PLAIN_0_0_4)

    async def health(self, request: web.Request) -> web.Response:
        sensor = self._sensor(request)

        async def make() -> Answer:
            found = await health(self._source, sensor)
            return 503 if found["status"] == "failing" else 200, json.dumps(found).encode()

        return await self._shared(("health", sensor), self._monitoring_turn, make, "application/json")

    async def script(self, request: web.Request) -> web.Response:
        return web.Response(text=asset(SCRIPT), content_type="text/javascript", headers=_HEADERS)


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@web.middleware
async def _loopback_names_only(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Otherwise a web site could point its own name at 127.0.0.1, and read the page through a browser."""
    if not _is_loopback(request.url.host or ""):
        raise web.HTTPForbidden(text="This page is on loopback: ask for it as 127.0.0.1 or localhost.")
    return await handler(request)


async def serve(settings: PageSettings, source: Source, state_dir: Path) -> None:
    """Until cancelled."""
    endpoints = _Endpoints(source, state_dir)
    guards: list[Middleware] = [_loopback_names_only] if _is_loopback(settings.host) else []
    application = web.Application(middlewares=guards)
    routes = {
        "": endpoints.page,
        "metrics": endpoints.metrics,
        "health": endpoints.health,
        SCRIPT: endpoints.script,
    }
    application.add_routes(web.get(f"/{path}", handler) for path, handler in routes.items())
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=1, keepalive_timeout=30)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, settings.host, settings.port).start()
        except OSError as error:
            raise UserError(
                f"The status page cannot listen on {settings.host} port {settings.port} ({error.strerror}). "
                "Change `page` in the site file."
            ) from None
        await asyncio.Event().wait()
    finally:
        await runner.cleanup()
