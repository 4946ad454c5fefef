"""One connection to a broker, driven from the asyncio loop. It is never used again after a fault, so
nothing that paho has queued can come out late.

A ping is out twice a second. Its answer travels behind every message that the broker sent before it, so
the age of an unanswered ping shows a frozen broker and a backlog alike.
"""

import asyncio
import contextlib
import socket
import ssl
import time
from collections.abc import Callable
from typing import NamedTuple

from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from trimtab.links.mqtt.paho_client import PahoClient
from trimtab.links.mqtt.tls import note_broker_certificate
from trimtab.links.network import discard_unsent
from trimtab.links.settings import MqttSettings
from trimtab.links.state import LinkState
from trimtab.times import DAY, SECOND

PING_PERIOD = 0.5  # seconds
LONGEST_TURN = 0.002  # seconds of reading before scans get the loop back
SESSION_LIFE = 30 * DAY  # how long the broker keeps labs for a gateway that is away
KEEPALIVE = 10  # seconds; the broker sends the last will after one and a half of these
MAX_IN_FLIGHT = 10  # QoS 1 messages; some brokers hang up on more
MAX_UNSENT = 2000
LONGEST_LAG = 1.0  # seconds that a message may have waited on its way here


class Message(NamedTuple):
    topic: str
    payload: bytes
    retained: bool = False
    number: int = 0  # for acknowledging it; 0 at QoS 0


class RefusedError(ConnectionError):
    """The broker understood us and said no."""


class WrongVersionError(ConnectionError):
    """The broker may not speak this version of MQTT."""


class Login(NamedTuple):
    client_id: str
    password: str | None
    tls: ssl.SSLContext | None
    will: Message | None = None
    lasting: bool = False  # the broker keeps the session, and messages are acknowledged by hand

    def __repr__(self) -> str:
        return f"Login({self.client_id!r})"


class Connection:
    def __init__(self, settings: MqttSettings, login: Login, state: LinkState, version: MQTTProtocolVersion):
        self._on_messages: Callable[[list[Message]], None] | None = None
        self.shows_denials = version == MQTTProtocolVersion.MQTTv5
        self._settings, self._login, self._state = settings, login, state
        self._loop = asyncio.get_running_loop()
        self._accepted = asyncio.Event()
        self._ended = asyncio.Event()
        self._fault: Exception | None = None
        self._socket: socket.socket | None = None
        self._inbox: list[Message] = []
        self._unanswered: dict[int, str] = {}  # the topic of each QoS 1 message and subscription
        self._flush_is_due = self._read_is_due = self._is_blocked = False
        self._was_stalled = False
        self._paho = self._make_client(version)

    def _make_client(self, version: MQTTProtocolVersion) -> PahoClient:
        login = self._login
        client = PahoClient(
            CallbackAPIVersion.VERSION2,
            login.client_id,
            clean_session=None if self.shows_denials else not login.lasting,
            protocol=version,
            reconnect_on_failure=False,
            manual_ack=login.lasting,
        )
        client.connect_timeout = self._settings.timeout / SECOND
        client.max_inflight_messages, client.max_queued_messages = MAX_IN_FLIGHT, MAX_UNSENT
        client.max_payload = self._settings.max_payload
        if self._settings.username:
            client.username_pw_set(self._settings.username, login.password)
        if login.tls:
            client.tls_set_context(login.tls)
        if login.will:
            client.will_set(login.will.topic, login.will.payload, qos=1, retain=login.will.retained)
        client.on_connect = lambda _client, _data, _flags, reason, _properties: self._on_connect(reason)
        client.on_message = lambda _client, _data, message: self._inbox.append(
            Message(message.topic, bytes(message.payload), message.retain, message.mid)
        )
        client.on_subscribe = lambda _client, _data, number, reasons, _properties: self._on_answer(
            "subscribing to", number, reasons[0]
        )
        client.on_disconnect = lambda _client, _data, flags, reason, _properties: self._on_disconnect(
            reason if flags.is_disconnect_packet_from_server else None
        )
        client.on_socket_close = lambda _client, _data, _socket: self._unwatch()
        client.on_socket_register_write = lambda _client, _data, _socket: None  # writing waits for `flush`
        return client

    async def open(self) -> None:
        await asyncio.to_thread(self._connect_socket)
        connection = self._paho.socket()
        assert isinstance(connection, socket.socket)
        self._socket = connection
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if isinstance(connection, ssl.SSLSocket):
            note_broker_certificate(connection, self._state)
        self._paho.answered_at = time.monotonic()
        self._loop.add_reader(connection, self._read)
        self.flush()
        async with asyncio.timeout(self._settings.timeout / SECOND):
            await self._accepted.wait()
        if self._fault:
            raise self._fault

    def _connect_socket(self) -> None:
        address = (self._settings.host, self._settings.tcp_port, KEEPALIVE)
        if not self.shows_denials:
            self._paho.connect(*address)
            return
        properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
        if self._login.lasting:
            properties.SessionExpiryInterval = SESSION_LIFE // SECOND
        self._paho.connect(*address, clean_start=not self._login.lasting, properties=properties)

    async def watch(self) -> None:
        """Raises when the connection is lost."""
        while not self._fault:
            self._paho.ping()
            self.flush()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(PING_PERIOD):
                    await self._ended.wait()
            if self.lag > self._settings.timeout / SECOND:
                is_flooded = time.monotonic() - self._paho.heard_at < PING_PERIOD
                raise ConnectionError("more messages arrive than can be read") if is_flooded else TimeoutError
        raise self._fault

    @property
    def lag(self) -> float:
        """Seconds for which the broker's answer has been due."""
        sent_at = self._paho.ping_sent_at
        return 0.0 if sent_at is None else time.monotonic() - sent_at

    @property
    def is_behind(self) -> bool:
        """Whether the messages now being read are old: held up on their way, or by a stall of our own."""
        return self.lag > LONGEST_LAG or self._was_stalled

    @property
    def is_responsive(self) -> bool:
        """False when a message sent now might lie in a buffer, and come out late."""
        is_silent = self.lag > PING_PERIOD and time.monotonic() - self._paho.heard_at > PING_PERIOD
        return not (is_silent or self._is_blocked or self._fault)

    def subscribe(self, topic: str, qos: int = 0) -> None:
        _, number = self._paho.subscribe(topic, qos)
        self._unanswered[number or 0] = topic
        self._flush_soon()

    def unsubscribe(self, topic: str) -> None:
        self._paho.unsubscribe(topic)
        self._state.warn(f"subscribing to {topic}", None)
        self._flush_soon()

    def publish(self, topic: str, payload: bytes, qos: int = 0, retain: bool = False) -> None:
        sent = self._paho.publish(topic, payload, qos, retain)
        if sent.rc:
            self._state.drop("not sent")
        elif qos:
            self._unanswered[sent.mid] = topic
        self._flush_soon()

    def acknowledge(self, message: Message) -> None:
        if message.number:
            self._paho.ack(message.number, qos=1)
            self._flush_soon()

    async def settle(self) -> None:
        """Waits until the broker has answered all that was sent, for a second at most."""
        deadline = time.monotonic() + 1
        while self._unanswered and self.is_responsive and time.monotonic() < deadline:
            await asyncio.sleep(0.01)

    async def leave(self) -> None:
        """A goodbye cancels the last will, so it is said only if the broker has taken our last words."""
        await self.settle()
        if not self._unanswered:
            self._paho.disconnect()
            self.flush()
        self.abort()

    def abort(self) -> None:
        if connection := self._socket:
            self._unwatch()
            discard_unsent(connection)
            connection.close()
        self._end(ConnectionError("the connection was closed"))

    def _flush_soon(self) -> None:
        if not self._flush_is_due:
            self._flush_is_due = True
            self._loop.call_soon(self.flush)

    def flush(self) -> None:
        self._flush_is_due = False
        if self._socket and self._paho.want_write():
            self._paho.loop_write()
        if self._socket and self._paho.want_write() != self._is_blocked:
            self._is_blocked = not self._is_blocked
            if self._is_blocked:
                self._loop.add_writer(self._socket, self.flush)
            else:
                self._loop.remove_writer(self._socket)

    def _read(self) -> None:
        if not self._socket or self._read_is_due:
            return
        client, deadline = self._paho, time.monotonic() + LONGEST_TURN
        self._was_stalled = deadline - client.answered_at > PING_PERIOD + self._settings.timeout / SECOND
        # Set only while reading: paho would also call it, at some cost, for each QoS 0 message it writes.
        client.on_publish = self._on_publish
        try:
            client.loop_read()
            while self._socket and client.has_unread and time.monotonic() < deadline:
                client.loop_read()
        except Exception as error:
            self._end(ConnectionError(f"the broker sent something that is not MQTT ({type(error).__name__})"))
            self.abort()
        client.on_publish = None
        if client.has_unread and not self._read_is_due:
            self._read_is_due = True
            self._loop.call_soon(self._read_on)
        self._deliver()
        self.flush()

    def _read_on(self) -> None:
        self._read_is_due = False
        self._read()

    def deliver_to(self, on_messages: Callable[[list[Message]], None]) -> None:
        """It gets all waiting messages at once. A lasting session's first ones come before it is named."""
        self._on_messages = on_messages
        self._deliver()

    def _deliver(self) -> None:
        if self._inbox and self._on_messages:
            messages, self._inbox = self._inbox, []
            self._on_messages(messages)

    def _unwatch(self) -> None:
        if connection := self._socket:
            self._socket = None
            self._loop.remove_reader(connection)
            self._loop.remove_writer(connection)

    def _end(self, fault: Exception) -> None:
        self._fault = self._fault or fault
        self._accepted.set()
        self._ended.set()

    def _on_connect(self, reason: ReasonCode) -> None:
        if reason == "Unsupported protocol version":
            self._end(WrongVersionError("the broker does not speak this version of MQTT; check `protocol`"))
        elif reason.is_failure:
            self._end(RefusedError(f"the broker refused the connection ({reason}); check the login"))
        self._accepted.set()

    def _on_disconnect(self, reason: ReasonCode | None) -> None:
        if reason is not None:
            self._end(ConnectionError(f"the broker closed the connection ({reason})"))
        elif isinstance(self._paho.socket_error, ssl.SSLError) and not self._accepted.is_set():
            self._end(self._paho.socket_error)
        elif self._accepted.is_set():
            self._end(ConnectionError("the connection was closed"))
        else:
            self._end(WrongVersionError("the broker hung up; check `port`, `security` and `certificate`"))

    def _on_publish(self, _client: object, _data: object, number: int, reason: ReasonCode, _: object) -> None:
        self._on_answer("publishing to", number, reason)

    def _on_answer(self, action: str, number: int, reason: ReasonCode) -> None:
        if topic := self._unanswered.pop(number, None):
            denial = f"the broker denies {action} {topic} ({reason}); check its access rules"
            self._state.warn(f"{action} {topic}", denial if reason.is_failure else None)
