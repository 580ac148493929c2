"""A Raspberry Pi's pins, through gpiozero."""

import socket
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from hw.errors import HardwareError
from hw.pins.levels import Levels
from hw.pins.seam import Edge, Input, Output

MOST_WAITING = 2**16  # edges: several seconds of the fastest encoder


class GpiozeroPins:
    """Uses gpiozero's pins rather than its devices, which debounce away short pulses and lose encoder steps.

    The factory's ticks must be seconds of `time.monotonic`, as those of every local factory are.
    """

    def __init__(self, inputs: Mapping[str, Input], outputs: Mapping[str, Output], factory: Any = None) -> None:
        self._own_factory = None
        if factory is None:
            from hw.pins.lgpio import open_factory

            factory = self._own_factory = open_factory()
        self._high_is_active = {name: pin.active == "high" for name, pin in {**inputs, **outputs}.items()}
        self._inputs: dict[str, Any] = {}
        self._outputs: dict[str, Any] = {}
        self._listeners: list[Callable[[float, int], None]] = []  # gpiozero holds them only weakly
        self._waiting: list[Edge] = []
        self._levels = Levels()
        self._lock = threading.Lock()
        self._bell, self._ringer = socket.socketpair()
        try:
            for name, wire in outputs.items():
                pin = factory.pin(wire.pin)
                pin.output_with_state(wire.active == "low")
                self._outputs[name] = pin
            for name, wire in inputs.items():
                self._listen(name, wire, factory.pin(wire.pin))
        except Exception as error:  # each pin library has errors of its own
            self.close()
            raise HardwareError(
                f"Pin {wire.pin} ({name}) cannot be used: {error}. "
                "Check its number, and stop any other station or program that holds it."
            ) from error

    def read(self, name: str) -> bool:
        try:
            return bool((self._inputs.get(name) or self._outputs[name]).state) == self._high_is_active[name]
        except KeyError:
            raise
        except Exception as error:
            raise HardwareError(f"The {name} pin cannot be read: {error}. Restart the station.") from error

    def write(self, name: str, active: bool) -> None:
        pin = self._outputs[name]
        try:
            pin.state = active == self._high_is_active[name]
        except Exception as error:
            raise HardwareError(f"The {name} pin cannot be set: {error}. Restart the station.") from error

    def edges(self) -> list[Edge]:
        with self._lock:
            edges, self._waiting = self._waiting, []
            if edges:
                self._bell.recv(1)
        if len(edges) >= MOST_WAITING:
            raise HardwareError("The inputs changed faster than they were read. Look for a noisy or loose wire.")
        return sorted(edges, key=lambda edge: edge.time_ns)

    def fileno(self) -> int:
        return self._bell.fileno()

    def close(self) -> None:
        for name in self._outputs:
            with suppress(HardwareError):  # one failed pin must not leave a lamp on
                self.write(name, False)
        for pin in self._inputs.values():
            pin.when_changed = None
        self._inputs, self._outputs = {}, {}
        if self._own_factory is not None:
            self._own_factory.close()
        with self._lock:
            self._bell.close()
            self._ringer.close()

    def _listen(self, name: str, wire: Input, pin: Any) -> None:
        def changed(ticks: float, state: int) -> None:
            self._record(Edge(round(ticks * 1e9), name, bool(state) == self._high_is_active[name]))

        pin.input_with_pull({True: "up", False: "down", None: "floating"}[wire.pulled_high])
        pin.edges = "both"
        pin.when_changed = changed
        self._listeners.append(changed)
        self._inputs[name] = pin

    def _record(self, edge: Edge) -> None:
        # Must never raise: one exception in a callback ends all of lgpio's callbacks.
        with self._lock, suppress(OSError):
            changes = self._levels.changes(edge)
            if changes and not self._waiting:
                self._ringer.send(b"!")
            if len(self._waiting) < MOST_WAITING:
                self._waiting += changes
