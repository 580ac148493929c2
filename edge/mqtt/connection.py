"""One connection to the broker, driven by its caller's thread. After any failure, make a new one."""

import socket
import ssl
import time
from collections.abc import Callable
from contextlib import suppress

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode, MQTTProtocolVersion
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from edge.config.mqtt import BrokerSettings
from models.refusal import Refusal

MOST_UNACKNOWLEDGED = 100  # messages in flight, unless the broker allows fewer
ANSWER_S = 5
FIRST_ANSWER_S = 1.5  # some older brokers never answer an MQTT 5 connection


class BrokerAway(Refusal):
    """Its message holds no secret."""


class _NotUnderstood(BrokerAway):
    """The broker is there, and may lack this version of MQTT."""


class _TlsSocket(ssl.SSLSocket):
    """paho leaves a socket open if its handshake fails."""

    def do_handshake(self, block: bool = False) -> None:
        try:
            super().do_handshake(block)
        except OSError:
            self.close()
            raise


class Access:
    """The settings, with their files read. Whatever is wrong with those is refused here, and not at each connection."""

    def __init__(self, settings: BrokerSettings) -> None:
        self.settings = settings
        self.password = settings.password.get_secret_value() if settings.password else None
        self.tls = None
        self.has_mqtt_5 = False
        try:
            if settings.password_file:
                self.password = settings.password_file.read_text(encoding="utf-8-sig").rstrip("\r\n")
        except (OSError, UnicodeError) as error:
            raise Refusal(f"{settings.password_file} cannot be read as text. Put the MQTT password in it.") from error
        if settings.address.tls:
            try:
                self.tls = ssl.create_default_context(cafile=settings.ca_file)
                self.tls.sslsocket_class = _TlsSocket
                if settings.certificate_file:  # with no password, OpenSSL would wait at a prompt for one
                    self.tls.load_cert_chain(settings.certificate_file, settings.key_file, password="")
            except OSError as error:
                files = filter(None, (settings.ca_file, settings.certificate_file, settings.key_file))
                raise Refusal(
                    f"The MQTT certificates cannot be used ({error.strerror}). "
                    f"Check that these are PEM files, with no passphrase: {', '.join(map(str, files))}"
                ) from error


class Connection:
    def __init__(self, access: Access, protocol: MQTTProtocolVersion, name: str, will: tuple[str, str] | None) -> None:
        self.window = MOST_UNACKNOWLEDGED
        self.unacknowledged: set[int] = set()
        self._answer: ReasonCode | None = None
        self._refused: ReasonCode | None = None
        self._settings = settings = access.settings
        # paho's own queue dies with the connection. Only the outbox remembers.
        self._client = client = Client(CallbackAPIVersion.VERSION2, name, protocol=protocol, reconnect_on_failure=False)
        client.on_connect, client.on_publish, client.on_subscribe = self._connected, self._published, self._subscribed
        client.max_inflight_messages, client.connect_timeout = 0, ANSWER_S
        if settings.user:
            client.username_pw_set(settings.user, access.password)
        if access.tls:
            client.tls_set_context(access.tls)
        if will:
            client.will_set(*will, qos=1, retain=True)
        try:
            self._open(ANSWER_S if access.has_mqtt_5 or protocol != MQTTProtocolVersion.MQTTv5 else FIRST_ANSWER_S)
        except BaseException:
            self.drop()
            raise

    def _open(self, patience_s: float) -> None:
        host, port, _ = self._settings.address
        try:
            self._client.connect(host, port, self._settings.keepalive_s)
            if isinstance(link := self._client.socket(), socket.socket):
                link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        except ssl.SSLCertVerificationError as error:
            raise self._away(
                f"has a certificate that is not trusted ({error.verify_message})", "Check ca_file"
            ) from error
        except OSError as error:
            raise self._away(f"cannot be reached ({error.strerror or error})") from error
        deadline, alive = time.monotonic() + patience_s, True
        while self._answer is None and alive and time.monotonic() < deadline:
            alive = self._loop(0.1)
        if self._answer is None or self._answer == "Unsupported protocol version":
            cause = "does not answer" if alive else "closed the connection"
            raise _NotUnderstood(str(self._away(cause, "Check the broker, and whether it needs TLS or a certificate")))
        if self._answer.is_failure:
            raise self._away(f"refused the connection ({self._answer})", "Check the user and the password")

    def publish(self, topic: str, payload: str, retain: bool = False) -> int:
        """Returns the message's id, which is in `unacknowledged` until the broker has taken the message."""
        message_id = self._client.publish(topic, payload, qos=1, retain=retain).mid
        self.unacknowledged.add(message_id)
        return message_id

    def subscribe(self, topics: list[str], receive: Callable[[str, bytes], None]) -> None:
        def received(_: Client, __: object, message: MQTTMessage) -> None:
            receive(message.topic, bytes(message.payload))

        self._client.on_message = received
        self._client.subscribe([(topic, 0) for topic in topics])

    def poll(self, wait_s: float) -> None:
        """Send and receive what is ready, waiting so long for it."""
        alive = self._loop(wait_s)
        if self._refused is not None:
            raise self._away(f"refused a topic ({self._refused})", "Give this user access to it")
        if not alive:
            raise self._away("was lost")

    def _loop(self, wait_s: float) -> bool:
        try:
            return self._client.loop(wait_s) == MQTTErrorCode.MQTT_ERR_SUCCESS
        except Exception:  # paho raises whatever its parser meets in a malformed packet
            return False

    def close(self) -> None:
        """Disconnect cleanly, so that the broker discards the last will."""
        self._client.disconnect()
        self.drop()

    def drop(self) -> None:
        client = self._client
        client.on_connect = client.on_publish = client.on_subscribe = client.on_message = None
        if link := client.socket():
            with suppress(OSError):
                link.close()

    def _away(self, cause: str, remedy: str = "Check the network and the broker") -> BrokerAway:
        return BrokerAway(f"The broker {self._settings.broker} {cause}. {remedy}.")

    def _connected(self, _: Client, __: object, ___: object, answer: ReasonCode, offer: Properties | None) -> None:
        self._answer = answer
        self.window = min(self.window, getattr(offer, "ReceiveMaximum", self.window))

    def _published(self, _: Client, __: object, message_id: int, answer: ReasonCode, ___: object) -> None:
        if answer.is_failure:
            self._refused = answer
        else:
            self.unacknowledged.discard(message_id)

    def _subscribed(self, _: Client, __: object, ___: int, answers: list[ReasonCode], ____: object) -> None:
        self._refused = next((answer for answer in answers if answer.is_failure), None)


def connect(access: Access, name: str = "", will: tuple[str, str] | None = None) -> Connection:
    """MQTT 5 where the broker has it: under 3.1.1, a message that the broker forbids is acknowledged all the same."""
    try:
        connection = Connection(access, MQTTProtocolVersion.MQTTv5, name, will)
    except _NotUnderstood:
        if access.has_mqtt_5:
            raise
        return Connection(access, MQTTProtocolVersion.MQTTv311, name, will)
    access.has_mqtt_5 = True
    return connection
