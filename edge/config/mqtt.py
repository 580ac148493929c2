"""The `[mqtt]` section."""

from typing import Annotated, Literal, NamedTuple, TypeAlias
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, PositiveInt, SecretStr, field_validator, model_validator

from hw.settings import Location, Settings

PORTS = {"mqtt": 1883, "mqtts": 8883}


def _is_one_level(name: str) -> str:
    if not (0 < len(name) <= 128 and name.isprintable()) or set("/+#") & set(name):
        raise ValueError("Use 1 to 128 characters, without /, + or #")
    return name


SparkplugId: TypeAlias = Annotated[str, AfterValidator(_is_one_level)]


class Address(NamedTuple):
    host: str
    port: int
    tls: bool


def _address(broker: str) -> Address:
    """Never repeats the text, which could hold a password."""
    try:
        url = urlsplit(broker)
        if url.scheme in PORTS and url.hostname and url.path in ("", "/") and not set("@?# ") & set(broker):
            url.hostname.encode("idna")
            return Address(url.hostname, url.port or PORTS[url.scheme], url.scheme == "mqtts")
    except ValueError:
        pass
    raise ValueError("Write the broker as mqtt://HOST:PORT or mqtts://HOST:PORT, with no user or password in it")


class BrokerSettings(Settings):
    """How a station or `watch` reaches the broker."""

    broker: str
    user: str | None = None
    password: SecretStr | None = None
    password_file: Location | None = None
    ca_file: Location | None = None
    """Who vouches for the broker, if not the system's authorities."""

    certificate_file: Location | None = None
    key_file: Location | None = None
    keepalive_s: Annotated[int, Field(ge=1, le=3600)] = 10
    version: Literal["3.1.1"] | None = None
    """Only for a broker that never answers MQTT 5."""

    @field_validator("broker")
    @classmethod
    def _is_an_address(cls, broker: str) -> str:
        _address(broker)
        return broker

    @model_validator(mode="after")
    def _is_whole(self) -> "BrokerSettings":
        if self.password and self.password_file:
            raise ValueError("Give either password or password_file")
        if (self.password or self.password_file) and not self.user:
            raise ValueError("A password needs a user")
        if self.key_file and not self.certificate_file:
            raise ValueError("A key needs its certificate")
        if (self.ca_file or self.certificate_file) and not self.address.tls:
            raise ValueError("Certificates need a broker that starts with mqtts://")
        return self

    @property
    def address(self) -> Address:
        return _address(self.broker)


class MqttSettings(BrokerSettings):
    statistics_s: Annotated[float, Field(ge=0.1, le=3600)] = 10
    backlog_messages: PositiveInt = 1_000_000
    """The most that wait for a broker that is away: about 400 MB."""

    messages_per_s: PositiveInt = 1000
    """The pace at which a backlog leaves. A broker drops what its subscribers cannot keep up with."""

    sparkplug_group: SparkplugId | None = None
    sparkplug_node: SparkplugId | None = None
    """If not the station's name."""

    sparkplug_host: SparkplugId | None = None
    """The primary host application, for which the node waits."""

    @model_validator(mode="after")
    def _has_a_group(self) -> "MqttSettings":
        if (self.sparkplug_node or self.sparkplug_host) and not self.sparkplug_group:
            raise ValueError("sparkplug_node and sparkplug_host need a sparkplug_group")
        if self.sparkplug_group == "STATE":
            raise ValueError("Sparkplug keeps STATE for its hosts. Choose another sparkplug_group")
        return self
