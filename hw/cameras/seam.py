"""What a camera driver provides."""

from dataclasses import dataclass
from typing import Protocol

from hw.images import Pixels


@dataclass(frozen=True)
class Frame:
    pixels: Pixels
    """The caller's own copy."""

    start_ns: int
    end_ns: int
    """The whole exposure, of every row, lies between these two times of `time.monotonic_ns`."""


class Driver(Protocol):
    """An open camera. Its methods, and opening it, raise HardwareError."""

    @property
    def shape(self) -> tuple[int, int, int]:
        """Height, width and bands of every frame."""

    @property
    def free_running(self) -> bool:
        """Frames come without a trigger, so that silence means a stall."""

    def next_frame(self, timeout_s: float) -> Frame | None: ...

    def close(self) -> None: ...
