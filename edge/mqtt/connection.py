"""One connection to the broker, driven by its caller's thread. After any failure, make a new one."""

import math
import select
import socket
import ssl
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from edge.mqtt.access import Access
from edge.mqtt.refusals import TOO_LARGE, BrokerAway, TooLarge, Unreachable, refusal

MOST_UNACKNOWLEDGED = 100  # messages in flight, unless the broker allows fewer
REACH_S = 5
PACKET_OVERHEAD = 10  # bytes of a PUBLISH beside its topic and payload, at most
CONNECT_OVERHEAD = 15  # and what a CONNECT has more than that


class Will(NamedTuple):
    topic: str
    payload: str | bytes
    retain: bool


class _Client(Client):
    """Mosquitto answers a message over its message_size_limit with a code that paho takes for a broken packet."""

    too_large_id: int | None = None

    def _handle_pubackcomp(self, cmd: Any) -> MQTTErrorCode:
        packet = self._in_packet["packet"]
        if packet[2:3] == bytes([TOO_LARGE]):
            self.too_large_id = int.from_bytes(packet[:2], "big")
            return MQTTErrorCode.MQTT_ERR_PAYLOAD_SIZE
        return super()._handle_pubackcomp(cmd)


class Connection:
    """`negotiation.connect` gives one that the broker has accepted."""

    def __init__(
        self, access: Access, protocol: MQTTProtocolVersion, name: str, will: Will | None, anonymous: bool = False
    ) -> None:
        self.protocol = protocol
        self.answer: ReasonCode | None = None
        self.alive = True
        self.window, self.most_bytes, self.retains, self.confirms = MOST_UNACKNOWLEDGED, math.inf, True, True
        self.unacknowledged: dict[int, int] = {}
        """Each packet's size, by its id."""

        self._failure: BrokerAway | None = None
        self._settings = settings = access.settings
        # paho's own queue dies with the connection. Only the outbox remembers.
        client = self._client = _Client(
            CallbackAPIVersion.VERSION2, name, protocol=protocol, reconnect_on_failure=False
        )
        client.on_connect, client.on_disconnect = self._connected, self._disconnected
        client.on_publish, client.on_subscribe = self._published, self._subscribed
        client.max_inflight_messages, client.connect_timeout = 0, REACH_S
        if settings.user and not anonymous:
            client.username_pw_set(settings.user, access.password)
        if access.tls:
            client.tls_set_context(access.tls)
        texts = (name, settings.user or "", access.password or "", will.topic if will else "")
        self.request_bytes = self.size_of("".join(texts), will.payload if will else b"") + CONNECT_OVERHEAD
        if will:
            client.will_set(will.topic, will.payload, qos=1, retain=will.retain)
        try:
            self._reach()
        except BaseException:
            self.drop()
            raise

    def _reach(self) -> None:
        host, port, _ = self._settings.address
        try:
            self._client.connect(host, port, self._settings.keepalive_s)
            if isinstance(link := self._client.socket(), socket.socket):
                link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        except ssl.SSLCertVerificationError as error:
            cause = f"has a certificate that is not trusted ({error.verify_message}). Check ca_file"
            raise Unreachable(f"The broker {self._settings.broker} {cause}.") from error
        except OSError as error:
            cause = f"cannot be reached ({error.strerror or error}). Check the network and the broker"
            raise Unreachable(f"The broker {self._settings.broker} {cause}.") from error

    @property
    def awaited(self) -> bool:
        return self.alive and self.answer is None

    @property
    def has_room(self) -> bool:
        return len(self.unacknowledged) < self.window

    def listen_for_answer(self, wait_s: float) -> None:
        """paho's own loop would give up on a broker that takes longer than the keep-alive to answer."""
        try:
            if link := self._client.socket():
                select.select([link], [], [], wait_s)
            self.alive = self._client.loop_write() == self._client.loop_read() == MQTTErrorCode.MQTT_ERR_SUCCESS
        except Exception:  # paho raises whatever its parser meets in a malformed packet
            self.alive = False

    def size_of(self, topic: str, payload: str | bytes) -> int:
        return len(topic.encode()) + len(payload.encode() if isinstance(payload, str) else payload) + PACKET_OVERHEAD

    def publish(self, topic: str, payload: str | bytes, retain: bool = False, qos: int = 1) -> int:
        """Returns the message's id, which at QoS 1 is in `unacknowledged` until the broker has taken the message."""
        message_id = self._client.publish(topic, payload, qos, retain and self.retains).mid
        if qos:
            self.unacknowledged[message_id] = self.size_of(topic, payload)
        return message_id

    def subscribe(self, topics: list[str], receive: Callable[[str, bytes], None], qos: int = 0) -> None:
        def received(_: Client, __: object, message: MQTTMessage) -> None:
            receive(message.topic, bytes(message.payload))

        self._client.on_message = received
        if (message_id := self._client.subscribe([(topic, qos) for topic in topics])[1]) is not None:
            self.unacknowledged[message_id] = 0

    def poll(self, wait_s: float) -> None:
        """Send and receive what is ready, waiting so long for it."""
        try:
            self.alive = self._client.loop(wait_s) == MQTTErrorCode.MQTT_ERR_SUCCESS
        except Exception:
            self.alive = False
        if size := self.unacknowledged.get(self._client.too_large_id or 0):
            raise TooLarge(self._settings.broker, "a message", size)
        if self._failure:
            raise self._failure
        if not self.alive:
            raise BrokerAway(f"The broker {self._settings.broker} was lost. Check the network and the broker.")

    def close(self, with_will: bool = False) -> None:
        """Disconnect cleanly. The broker discards the last will, unless it has MQTT 5 and is asked to send it."""
        reason = ReasonCode(PacketTypes.DISCONNECT, "Disconnect with will message") if with_will else None
        self._client.disconnect(reason)
        self.drop()

    def drop(self) -> None:
        client = self._client
        client.on_connect = client.on_disconnect = client.on_publish = client.on_subscribe = client.on_message = None
        self._failure = None  # whose traceback would keep paho's own sockets open
        if link := client.socket():
            with suppress(OSError):
                link.close()

    def _connected(self, client: Client, _: object, __: object, answer: ReasonCode, offer: Properties | None) -> None:
        self.answer = answer
        self.window = min(self.window, getattr(offer, "ReceiveMaximum", self.window))
        self.most_bytes = getattr(offer, "MaximumPacketSize", math.inf)
        self.retains, self.confirms = bool(getattr(offer, "RetainAvailable", 1)), bool(getattr(offer, "MaximumQoS", 1))
        if keepalive_s := getattr(offer, "ServerKeepAlive", 0):
            client._keepalive = min(keepalive_s, self._settings.keepalive_s)  # paho ignores it, and has no other way

    def _disconnected(self, _: Client, __: object, flags: Any, reason: ReasonCode, ___: object) -> None:
        if flags.is_disconnect_packet_from_server and reason.is_failure:
            self._fail("ended the connection", reason)

    def _published(self, _: Client, __: object, message_id: int, answer: ReasonCode, ___: object) -> None:
        if answer.is_failure:
            self._fail("refused a message", answer)
        else:
            self.unacknowledged.pop(message_id, None)

    def _subscribed(self, _: Client, __: object, message_id: int, answers: list[ReasonCode], ___: object) -> None:
        if failed := [answer for answer in answers if answer.is_failure]:
            self._fail("refused a subscription", failed[0])
        else:
            self.unacknowledged.pop(message_id, None)

    def _fail(self, what: str, reason: ReasonCode) -> None:
        if self._failure is None:
            self._failure = refusal(self._settings.broker, what, reason, "Give this user access to its topic")
