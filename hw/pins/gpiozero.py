"""A Raspberry Pi's pins."""

from collections.abc import Mapping
from contextlib import ExitStack, suppress
from typing import Any

from hw.errors import HardwareError
from hw.pins.chips import PI_HEADERS, find_chip
from hw.pins.gpiod import GpiodPins
from hw.pins.lgpio import open_factory
from hw.pins.seam import Edge, Input, Output


class GpiozeroPins:
    """gpiozero drives the outputs, and gpiod reads the inputs.

    gpiozero's lgpio keeps only 16 edges of an input and cannot tell when it has lost some, so an encoder's travel
    would go missing unnoticed.
    """

    def __init__(self, inputs: Mapping[str, Input], outputs: Mapping[str, Output]) -> None:
        chip = find_chip(PI_HEADERS)
        self._outputs: dict[str, tuple[Any, bool]] = {}
        with ExitStack() as stack:
            factory = open_factory(chip.number)
            stack.callback(factory.close)
            for name, wire in outputs.items():
                try:
                    pin = factory.pin(wire.pin)
                    pin.output_with_state(wire.active == "low")
                except Exception as error:  # gpiozero and lgpio each have errors of their own
                    raise HardwareError(
                        f"Pin {wire.pin} ({name}) cannot be used: {error}. "
                        "Check its number, and stop any other station or program that holds it."
                    ) from error
                self._outputs[name] = pin, wire.active == "high"
            self._inputs = GpiodPins(inputs, {}, chip.label)
            stack.callback(self._inputs.close)
            self._stack = stack.pop_all()

    def read(self, name: str) -> bool:
        if name not in self._outputs:
            return self._inputs.read(name)
        pin, high_is_active = self._outputs[name]
        try:
            return bool(pin.state) == high_is_active
        except Exception as error:
            raise HardwareError(f"The {name} pin cannot be read: {error}. Restart the station.") from error

    def write(self, name: str, active: bool) -> None:
        pin, high_is_active = self._outputs[name]
        try:
            pin.state = active == high_is_active
        except Exception as error:
            raise HardwareError(f"The {name} pin cannot be set: {error}. Restart the station.") from error

    def edges(self) -> list[Edge]:
        return self._inputs.edges()

    def fileno(self) -> int:
        return self._inputs.fileno()

    def close(self) -> None:
        for name in self._outputs:
            with suppress(HardwareError):  # one failed pin must not leave a lamp on
                self.write(name, False)
        self._outputs = {}
        self._stack.close()
