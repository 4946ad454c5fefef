"""Loopback ports, and a cable that can be pulled."""

import asyncio
import socket
from contextlib import suppress

HOST = "127.0.0.1"


def free_port(preferred: int = 0) -> int:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((HOST, preferred))
        except OSError:
            probe.bind((HOST, 0))
        return int(probe.getsockname()[1])


class Cable:
    """Relays a port. While it is pulled, bytes vanish and neither end is told."""

    def __init__(self, target: int, port: int = 0) -> None:
        self._target, self.port = target, port
        self._ends: set[asyncio.StreamWriter] = set()
        self.pulled = False

    async def start(self) -> None:
        self._server = await asyncio.start_server(self._relay, HOST, self.port)
        self.port = self._server.sockets[0].getsockname()[1]

    async def stop(self) -> None:
        self._server.close()
        self.mend()

    def mend(self) -> None:
        """Connections that lost bytes cannot go on, so they end."""
        self.pulled = False
        for end in self._ends:
            end.close()

    async def _relay(self, near_in: asyncio.StreamReader, near_out: asyncio.StreamWriter) -> None:
        try:
            far_in, far_out = await asyncio.open_connection(HOST, self._target)
        except OSError:
            near_out.close()
            return
        self._ends |= {near_out, far_out}
        if self._server.is_serving():
            await asyncio.gather(self._copy(near_in, far_out), self._copy(far_in, near_out))
        self._ends -= {near_out, far_out}
        near_out.close()
        far_out.close()

    async def _copy(self, source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
        with suppress(OSError):
            while data := await source.read(65536):
                if not self.pulled:
                    sink.write(data)
        if not self.pulled:
            sink.close()
