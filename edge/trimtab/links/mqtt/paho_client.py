"""paho's client, with three things that it keeps private laid open: pings, socket reads and packet size."""

import time

from paho.mqtt.client import Client
from paho.mqtt.enums import MQTTErrorCode

READ_SIZE = 65_536  # paho asks the socket for single bytes; it is served from a piece this large
HEADROOM = 131_072  # bytes for a packet's topic and properties


class PahoClient(Client):
    max_payload = 0
    ping_sent_at: float | None = None  # while it is unanswered
    answered_at = 0.0
    heard_at = 0.0
    socket_error: OSError | None = None
    _received = memoryview(b"")

    @property
    def has_unread(self) -> bool:
        return bool(self._received)

    def ping(self) -> None:
        if self.ping_sent_at is None:
            self.ping_sent_at = time.monotonic()
            self._send_pingreq()

    def _handle_pingresp(self) -> MQTTErrorCode:
        self.ping_sent_at, self.answered_at = None, time.monotonic()
        return super()._handle_pingresp()

    def _sock_recv(self, bufsize: int) -> bytes:
        if not self._received:
            # A message may have 256 MB. Only enough is kept to see that it is too large.
            del self._in_packet["packet"][self.max_payload + HEADROOM :]
            try:
                self._received = memoryview(super()._sock_recv(READ_SIZE))
            except OSError as error:
                self.socket_error = None if isinstance(error, BlockingIOError) else error
                raise
            self.heard_at = time.monotonic()
        piece, self._received = self._received[:bufsize], self._received[bufsize:]
        return bytes(piece)
