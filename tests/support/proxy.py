"""A TCP proxy on loopback whose cable can be pulled."""

import contextlib
import select
import socket
import threading


class Proxy:
    def __init__(self, target_port):
        self._target = ("127.0.0.1", target_port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._is_cut = self._is_closed = False
        self._era = self._resets = 0

    def __enter__(self):
        self._thread = threading.Thread(target=self._accept, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._is_closed = True
        self._thread.join(30)

    def cut(self):
        """Nothing passes any more, and neither end is told. Today's connections never come back."""
        self._is_cut = True
        self._era += 1

    def mend(self):
        self._is_cut = False

    def reset(self):
        """Hangs up on the clients. The server is not told, and so keeps their sessions."""
        self._resets += 1

    def _accept(self):
        with self._listener:
            while not self._is_closed:
                if select.select([self._listener], [], [], 0.05)[0]:
                    client, _ = self._listener.accept()
                    threading.Thread(target=self._carry, args=(client,), daemon=True).start()

    def _carry(self, client):
        era, resets, born_cut = self._era, self._resets, self._is_cut
        with client, socket.socket() as server, contextlib.suppress(OSError):
            if not born_cut:
                server.connect(self._target)
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while not (born_cut or self._is_closed) and (era, resets) == (self._era, self._resets):
                for source in select.select([client, server], [], [], 0.02)[0]:
                    if not (data := source.recv(65536)):
                        return
                    if era == self._era:
                        (server if source is client else client).sendall(data)
            if resets != self._resets:
                client.close()
            self._thread.join()
