"""The pins of a Jetson, or of any Linux board, through the kernel's GPIO character device."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import gpiod
from gpiod.line import Bias, Clock, Direction, Value
from gpiod.line import Edge as Detection

from hw.errors import HardwareError
from hw.pins.chips import find_chip, pull_problem
from hw.pins.levels import Levels
from hw.pins.seam import Edge, Input, Output

KERNEL_BUFFER = 1024  # edges: the most that the kernel keeps
BIASES = {True: Bias.PULL_UP, False: Bias.PULL_DOWN, None: Bias.DISABLED}


class GpiodPins:
    def __init__(
        self, inputs: Mapping[str, Input], outputs: Mapping[str, Output], chip_label: str, external_pulls: bool = False
    ) -> None:
        chip = find_chip([chip_label])
        if not external_pulls and (problem := pull_problem(chip_label, inputs)):
            raise HardwareError(problem)
        self._offsets = {name: wire.pin for name, wire in {**inputs, **outputs}.items()}
        self._names = {wire.pin: name for name, wire in inputs.items()}
        self._outputs = list(outputs)
        self._levels = Levels()
        self._counts: dict[str, int] = {}
        lines: dict[Any, Any] = {wire.pin: _input(wire) for wire in inputs.values()}
        lines |= {wire.pin: _output(wire) for wire in outputs.values()}
        try:
            self._request = gpiod.request_lines(
                str(chip.path), lines, consumer="pillsight", event_buffer_size=KERNEL_BUFFER
            )
        except (OSError, ValueError) as error:
            raise HardwareError(
                f"The pins of {chip_label} cannot be used: {error}. "
                "Check their numbers with `gpioinfo`, and stop any other station or program that holds them."
            ) from error

    def read(self, name: str) -> bool:
        try:
            return self._request.get_value(self._offsets[name]) is Value.ACTIVE
        except OSError as error:
            raise HardwareError(f"The {name} pin cannot be read: {error}. Restart the station.") from error

    def write(self, name: str, active: bool) -> None:
        try:
            self._request.set_value(self._offsets[name], Value.ACTIVE if active else Value.INACTIVE)
        except OSError as error:
            raise HardwareError(f"The {name} pin cannot be set: {error}. Restart the station.") from error

    def edges(self) -> list[Edge]:
        events: list[gpiod.EdgeEvent] = []
        try:
            while len(events) < KERNEL_BUFFER and self._request.wait_edge_events(0):
                events += self._request.read_edge_events()
        except OSError as error:
            raise HardwareError(f"The inputs cannot be read: {error}. Restart the station.") from error
        edges, lost = [], False
        for event in events:
            name, active = self._names[event.line_offset], event.event_type is event.Type.RISING_EDGE
            lost |= (event.line_seqno - self._counts.get(name, 0)) % 2**32 != 1
            edges += self._levels.changes(Edge(event.timestamp_ns, name, active))
            self._counts[name] = event.line_seqno
        if lost:
            raise HardwareError("The inputs changed faster than they were read. Look for a noisy or loose wire.")
        return sorted(edges, key=lambda edge: edge.time_ns)

    def fileno(self) -> int:
        return self._request.fd

    def close(self) -> None:
        if self._request:
            for name in self._outputs:
                with suppress(HardwareError):  # one failed pin must not leave a lamp on
                    self.write(name, False)
            self._request.release()


def _input(wire: Input) -> gpiod.LineSettings:
    return gpiod.LineSettings(
        direction=Direction.INPUT,
        edge_detection=Detection.BOTH,
        bias=BIASES[wire.pulled_high],
        active_low=wire.active == "low",
        event_clock=Clock.MONOTONIC,
    )


def _output(wire: Output) -> gpiod.LineSettings:
    """The resistor, where the chip has one, keeps it inactive if the process is killed."""
    low = wire.active == "low"
    return gpiod.LineSettings(direction=Direction.OUTPUT, bias=BIASES[low], active_low=low, output_value=Value.INACTIVE)
