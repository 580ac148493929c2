"""Pins that are wired to the simulated line."""

import socket
import threading
import time
from collections.abc import Mapping
from contextlib import suppress

from hw.errors import HardwareError
from hw.pins.seam import Edge, Input, Output
from hw.sim.wire import Wire


class SimulatedPins:
    def __init__(self, inputs: Mapping[str, Input], outputs: Mapping[str, Output], port: int) -> None:
        self._inputs = {wire.pin: (name, wire) for name, wire in inputs.items()}
        self._outputs = outputs
        self._active: dict[str, bool] = {}
        self._waiting: list[Edge] = []
        self._lock = threading.Lock()
        self._wire = Wire.to_line(port, "pins")
        self._bell, self._ringer = socket.socketpair()
        for changes in self._wire.wait():
            self._apply(changes)
        self.edges()  # the levels at the start are no changes
        for name in outputs:
            self.write(name, False)
        threading.Thread(target=self._listen, name="pins", daemon=True).start()

    def read(self, name: str) -> bool:
        return self._active[name]

    def write(self, name: str, active: bool) -> None:
        wire, self._active[name] = self._outputs[name], active
        self._wire.send("pin", time.monotonic_ns(), wire.pin, active == (wire.active == "high"))

    def edges(self) -> list[Edge]:
        with self._lock:
            edges, self._waiting = self._waiting, []
            if edges:
                self._bell.recv(1)
        return sorted(edges, key=lambda edge: edge.time_ns)

    def fileno(self) -> int:
        return self._bell.fileno()

    def close(self) -> None:
        for name in self._outputs:
            self.write(name, False)
        self._wire.close()
        with self._lock:
            self._bell.close()
            self._ringer.close()

    def _listen(self) -> None:
        with suppress(HardwareError, OSError):  # the line has gone, or the pins are closed
            while True:
                for changes in self._wire.receive():
                    self._apply(changes)

    def _apply(self, changes: list[tuple[int, int, bool]]) -> None:
        with self._lock:
            was_quiet = not self._waiting
            for time_ns, number, high in changes:
                name, wire = self._inputs[number]
                self._active[name] = high == (wire.active == "high")
                self._waiting.append(Edge(time_ns, name, self._active[name]))
            if was_quiet and self._waiting:
                self._ringer.send(b"!")
