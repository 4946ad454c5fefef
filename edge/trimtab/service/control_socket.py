"""The service's end of the control socket. Only the service's user and group can open it."""

import asyncio
import json
import logging
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from trimtab.errors import UserError
from trimtab.service.client import SOCKET_NAME, socket_address

MAX_REQUEST_BYTES = 1_000_000
_REQUEST_TIMEOUT = 10  # seconds

log = logging.getLogger(__name__)
Handler = Callable[..., Awaitable[Any]]


@asynccontextmanager
async def listening(state_dir: Path, handle: Handler) -> AsyncIterator[None]:
    """The caller holds the state folder's lock, so a socket that is already there is a dead one."""

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(ConnectionError, TimeoutError, asyncio.CancelledError):
            writer.write(json.dumps(await _reply(reader, handle)).encode() + b"\n")
            await asyncio.wait_for(writer.drain(), _REQUEST_TIMEOUT)
        writer.close()

    path = state_dir / SOCKET_NAME
    path.unlink(missing_ok=True)
    listener = socket.socket(socket.AF_UNIX)
    with socket_address(state_dir) as address:
        listener.bind(address)
    path.chmod(0o660)  # before it listens, so there is no moment at which others could connect
    server = await asyncio.start_unix_server(answer, sock=listener, limit=MAX_REQUEST_BYTES)
    try:
        yield
    finally:
        server.close()
        with suppress(OSError):
            path.unlink()


async def _reply(reader: asyncio.StreamReader, handle: Handler) -> dict[str, Any]:
    try:
        message = json.loads(await asyncio.wait_for(reader.readline(), _REQUEST_TIMEOUT))
        request, arguments = str(message["request"]), dict(message["arguments"])
    except (ValueError, KeyError, TypeError, RecursionError):
        return {"error": f"A request is one line of JSON, of at most {MAX_REQUEST_BYTES} bytes."}
    try:
        return {"result": await handle(request, **arguments)}
    except UserError as error:
        return {"error": str(error)}
    except Exception as error:
        log.exception("The request %r failed", request)
        return {"error": f"The service could not do that ({error!r}). Its log has the details."}
