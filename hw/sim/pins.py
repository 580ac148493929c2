"""A gpiozero pin factory whose pins are wired to the simulated line."""

import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress

from gpiozero import Pin

from hw.errors import HardwareError
from hw.pins.gpiozero import GpiozeroPins
from hw.pins.seam import Input, Output
from hw.sim.wire import Wire


class LinePin(Pin):  # type: ignore[misc]
    edges = "both"
    pull = "floating"
    function = "input"
    when_changed: Callable[[float, int], None] | None = None

    def __init__(self, wire: Wire, number: int) -> None:
        self._wire, self._number = wire, number
        self.high = False

    def _get_state(self) -> bool:
        return self.high

    def _set_state(self, value: float) -> None:
        self.high = bool(value)
        self._wire.send("pin", time.monotonic_ns(), self._number, self.high)


class SimulatedPins(GpiozeroPins):
    """The Pi's own driver, with the line in place of the header."""

    def __init__(self, inputs: Mapping[str, Input], outputs: Mapping[str, Output], port: int) -> None:
        self._wire = Wire.to_line(port, "pins")
        self._pins = {each.pin: LinePin(self._wire, each.pin) for each in (*inputs.values(), *outputs.values())}
        while not (messages := self._wire.receive()):
            pass
        for changes in messages:
            self._apply(changes)
        super().__init__(inputs, outputs, factory=self)
        self._listener = threading.Thread(target=self._listen_to_line, name="pins", daemon=True)
        self._listener.start()

    def pin(self, number: int) -> LinePin:
        return self._pins[number]

    def close(self) -> None:
        super().close()
        self._wire.close()

    def _listen_to_line(self) -> None:
        with suppress(HardwareError):
            while True:
                for changes in self._wire.receive():
                    self._apply(changes)

    def _apply(self, changes: list[tuple[int, int, bool]]) -> None:
        for time_ns, number, high in changes:
            pin = self._pins[number]
            pin.high = high
            if listener := pin.when_changed:
                listener(time_ns / 1e9, high)
