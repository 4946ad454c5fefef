"""A plain MQTT client that publishes, and remembers all that it receives."""

import json
import socket
import threading

from paho.mqtt import client as paho

from tests.support.waiting import wait_until


def _decoded(payload):
    try:
        return json.loads(payload)
    except ValueError:
        return payload


class MqttClient:
    def __init__(self, port, subscribe="#", login=None, tls=None):
        self.messages = []
        self._port = port
        self._ready = threading.Event()
        self.paho = paho.Client(paho.CallbackAPIVersion.VERSION2)
        self.paho.reconnect_delay_set(0.05, 0.2)
        if login:
            self.paho.username_pw_set(*login)
        if tls:
            self.paho.tls_set_context(tls)
        self.paho.on_socket_open = lambda _client, _data, connection: connection.setsockopt(
            socket.IPPROTO_TCP, socket.TCP_NODELAY, 1
        )
        self.paho.on_connect = lambda *_: self.paho.subscribe(subscribe or "nothing", qos=1)
        self.paho.on_subscribe = lambda *_: self._ready.set()
        self.paho.on_disconnect = lambda *_: self._ready.clear()
        self.paho.on_message = lambda _client, _data, message: self.messages.append(message)

    def __enter__(self):
        self.paho.connect_async("127.0.0.1", self._port)
        self.paho.loop_start()
        self.wait_until_connected()
        return self

    def __exit__(self, *_):
        self.paho.disconnect()
        self.paho.loop_stop()

    def wait_until_connected(self):
        assert self._ready.wait(30), "the test's MQTT client did not connect"

    def publish(self, topic, payload, qos=0, retain=False):
        body = payload if isinstance(payload, bytes | str) else json.dumps(payload)
        sent = self.paho.publish(topic, body, qos, retain)
        if qos:
            sent.wait_for_publish(30)

    def received(self, topic):
        """The payloads so far, decoded where they are JSON. The topic may have wildcards."""
        return [_decoded(m.payload) for m in list(self.messages) if paho.topic_matches_sub(topic, m.topic)]

    def last(self, topic):
        matches = (m for m in reversed(list(self.messages)) if paho.topic_matches_sub(topic, m.topic))
        return next((_decoded(message.payload) for message in matches), None)

    def wait_for(self, topic, predicate=lambda payload: True, timeout=30):
        """The first payload since `clear` that satisfies the predicate."""
        try:
            return wait_until(lambda: [p for p in self.received(topic) if predicate(p)], timeout)[0]
        except AssertionError:
            raise AssertionError(f"no such message on {topic}; the last was {self.last(topic)}") from None

    def clear(self):
        self.messages.clear()
