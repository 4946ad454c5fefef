"""Sends tag messages and counts predictions over a bare socket, so that the driver itself costs next to nothing."""

import json
import select
import socket
import time

import numpy as np

IN_FLIGHT = 100


def _packet(kind, body):
    size, length = len(body), b""
    while size > 127:
        size, length = size >> 7, length + bytes([size & 127 | 128])
    return bytes([kind]) + length + bytes([size]) + body


def _text(text):
    return len(text).to_bytes(2) + text.encode()


class Driver:
    """Each message gives one prediction, in order."""

    def __init__(self, port, topic_in, topic_out, rows):
        self._messages = [_packet(0x30, _text(topic_in) + json.dumps(row).encode()) for row in rows]
        self._sent, self._buffer, self.last = 0, b"", b""
        self._socket = socket.create_connection(("127.0.0.1", port))
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connect = _packet(0x10, _text("MQTT") + bytes([4, 2, 0, 0]) + _text("driver"))
        self._socket.sendall(connect + _packet(0x82, b"\0\1" + _text(topic_out) + b"\0"))

    def close(self):
        self._socket.close()

    def send(self, count=1):
        self._socket.sendall(
            b"".join(self._messages[(self._sent + i) % len(self._messages)] for i in range(count))
        )
        self._sent += count

    def receive(self, seconds):
        """How many predictions came."""
        if not select.select([self._socket], [], [], seconds)[0]:
            return 0
        data, start, count = self._buffer + self._socket.recv(1 << 20), 0, 0
        while len(data) - start >= 3:
            long = data[start + 1] > 127
            size = (data[start + 1] & 127) + (data[start + 2] << 7 if long else 0)
            end = start + 2 + long + size
            if end > len(data):
                break
            if data[start] >> 4 == 3:
                count, self.last = count + 1, data[start:end]
            start = end
        self._buffer = data[start:]
        return count

    def wait_for_answer(self, seconds=60):
        for _ in range(20 * seconds):
            self.send()
            if self.receive(0.05) and self.has_value:
                return self.drain()
        raise AssertionError("the peer never answered")

    @property
    def has_value(self):
        return b'"value":null' not in self.last

    def drain(self):
        """trimtab also publishes when its tags go stale, which is no answer to a message."""
        self.send()
        while self.receive(0.3):
            pass

    def latencies(self, rate, seconds):
        """Milliseconds for each message, sent on a fixed rhythm whether or not the last was answered."""
        self.drain()
        sent, answered, began, total = [], [], time.perf_counter(), rate * seconds
        while len(answered) < total:
            now = time.perf_counter()
            assert now < began + seconds + 10, "predictions were lost"
            due = began + len(sent) / rate
            if len(sent) < total and now >= due:
                sent.append(now)
                self.send()
            else:
                count = self.receive(max(due - now, 0) if len(sent) < total else 0.1)
                answered += [time.perf_counter()] * count
        return 1000 * (np.array(answered[:total]) - sent)

    def highest_rate(self, seconds):
        """Messages a second with a bounded number in flight, so that the peer is never idle and never behind."""
        self.drain()
        began, answered = time.perf_counter(), 0
        self.send(IN_FLIGHT)
        while (elapsed := time.perf_counter() - began) < seconds:
            count = self.receive(1)
            answered += count
            self.send(count)
        late = 0
        while count := self.receive(0.5):
            late += count
        assert late == IN_FLIGHT, f"{IN_FLIGHT - late} predictions were lost"
        return answered / elapsed
