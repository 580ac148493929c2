"""The `[console]` section. It cannot describe plain HTTP beyond loopback."""

import ipaddress
from typing import Annotated, TypeAlias

from pydantic import Field, field_validator, model_validator

from hw.settings import Location, Settings

Port: TypeAlias = Annotated[int, Field(ge=1, le=65535)]


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


class HttpsSettings(Settings):
    """How other computers reach the console."""

    host: Annotated[str, Field(min_length=1)] = "0.0.0.0"
    port: Port = 8443
    certificate_file: Location | None = None
    """The plant's own. Without it, the station makes one."""

    key_file: Location | None = None

    @model_validator(mode="after")
    def _is_whole(self) -> "HttpsSettings":
        if self.key_file and not self.certificate_file:
            raise ValueError("A key needs its certificate")
        return self


class ConsoleSettings(Settings):
    host: str = "127.0.0.1"
    port: Port = 8080
    https: HttpsSettings | None = None
    idle_minutes: Annotated[float, Field(gt=0, le=720)] = 15
    demo: bool = False
    """No login, and every role."""

    @field_validator("host")
    @classmethod
    def _is_loopback(cls, host: str) -> str:
        if not is_loopback(host):
            raise ValueError("Plain HTTP is for loopback only. Remove this, and add [console.https] for the network")
        return host

    @model_validator(mode="after")
    def _keeps_the_demo_to_itself(self) -> "ConsoleSettings":
        if self.demo and self.https:
            raise ValueError("The demo has no login, so it stays on loopback. Remove demo or [console.https]")
        return self
