"""What the gate needs of pins. Levels are logical: True is active, whatever the voltage."""

from typing import Literal, NamedTuple, Protocol

from pydantic import NonNegativeInt

from hw.settings import Settings


class Output(Settings):
    pin: NonNegativeInt
    """The BCM number on a Pi, and the line's offset on its chip elsewhere."""

    active: Literal["high", "low"] = "high"


class Input(Output):
    pull: Literal["inactive", "active", "none"] = "inactive"
    """Where a resistor takes a wire that has come loose."""

    @property
    def pulled_high(self) -> bool | None:
        return None if self.pull == "none" else (self.pull == "active") == (self.active == "high")


class Edge(NamedTuple):
    time_ns: int
    """When the level changed, on the clock of `time.monotonic_ns`."""

    name: str
    active: bool


class Pins(Protocol):
    """Outputs start inactive, without a glitch, and `close` leaves them inactive."""

    def read(self, name: str) -> bool: ...

    def write(self, name: str, active: bool) -> None: ...

    def edges(self) -> list[Edge]:
        """Every change of an input since the last call, oldest first, without waiting.

        Raises HardwareError if some were lost.
        """

    def fileno(self) -> int:
        """Becomes readable when edges are waiting."""

    def close(self) -> None: ...
