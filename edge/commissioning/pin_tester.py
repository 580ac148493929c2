"""Drives the pins for the self-test. The gate is not running, so this has its own safety checks."""

import math
import select
import time
from collections.abc import Iterator
from contextlib import contextmanager

from edge.config.sections import Config, Product, lamp_pin
from edge.gate.exposures import Exposure
from edge.gate.machine import BEATS_PER_RELAY_DELAY
from edge.gate.messages import Window
from hw.errors import HardwareError
from hw.pins.chips import is_tegra
from hw.pins.seam import Edge, Pins
from hw.priority import run_in_real_time

PICK_UP_BEATS = 8  # a watchdog relay closes only after several changes
MOVING = ("sensor", "encoder", "at_speed", "exit_sensor", "reject_sensor")


class Unsafe(HardwareError):
    """The relay must not be closed, or stay closed."""


class PinTester:
    def __init__(self, config: Config, pins: Pins) -> None:
        self._config, self.pins = config, pins
        self.reads_back = not is_tegra(config.pins.chip)
        self._beat_ns = round(config.belt.relay_ms * 1e6 / BEATS_PER_RELAY_DELAY)
        self._next_beat_ns = math.inf
        self._heartbeat = False

    def edges_within(self, seconds: float) -> list[Edge]:
        """Returns as soon as there are some."""
        select.select([self.pins], [], [], max(seconds, 0))
        return self.pins.edges()

    @contextmanager
    def relay_closed(self) -> Iterator[None]:
        """The relay powers the actuator and the lamps, but also permits the belt, and nothing is being inspected."""
        self.pins.edges()
        self._require_safety([Edge(0, name, self.pins.read(name)) for name in self._config.inputs if name != "encoder"])
        run_in_real_time()
        try:
            self._next_beat_ns = 0
            self.wait_until(time.monotonic_ns() + PICK_UP_BEATS * self._beat_ns)
            yield
        finally:
            self._next_beat_ns, self._heartbeat = math.inf, False
            run_in_real_time(False)
            for name in self._config.outputs:
                self.pins.write(name, False)

    def wait_until(self, end_ns: int) -> None:
        while (now_ns := time.monotonic_ns()) < end_ns:
            if now_ns >= self._next_beat_ns:
                self._next_beat_ns, self._heartbeat = now_ns + self._beat_ns, not self._heartbeat
                self.switch("heartbeat", self._heartbeat)
            edges = self.edges_within((min(end_ns, self._next_beat_ns) - time.monotonic_ns()) / 1e9)
            if self._next_beat_ns < math.inf:
                self._require_safety(edges)

    def switch(self, name: str, active: bool) -> None:
        self.pins.write(name, active)
        if self.pins.read(name) != active:
            raise HardwareError(f"The {name} pin does not follow. Look for a short.")

    def pulse(self, name: str, seconds: float) -> None:
        try:
            self.switch(name, True)
            self.wait_until(time.monotonic_ns() + round(seconds * 1e9))
        finally:
            self.switch(name, False)

    def expose(self, product: Product, lamp: str | None) -> Window:
        """One frame, timed as the gate times it. `check` has shown that this is within the lamp's longest on-time."""
        one_frame = product.model_copy(update={"views": 1, "lamps": [lamp] if lamp else []})
        exposure = Exposure(self._config, one_frame, now_ns := time.monotonic_ns(), now_ns)
        while True:
            phase = exposure.phase
            if lamp:
                self.switch(lamp_pin(lamp), phase is not None)
            if self._config.pins.trigger:
                self.switch("trigger", bool(phase and phase.trigger))
            if phase is None:
                return exposure.views[0][0]
            self.wait_until(exposure.due_ns)
            exposure.advance(now_ns := time.monotonic_ns(), now_ns)

    def _require_safety(self, edges: list[Edge]) -> None:
        for _, name, active in edges:
            if name == "cover_closed" and not active:
                raise Unsafe("The cover is open. Close it.")
            if name in MOVING and active:
                raise Unsafe(f"The {name} input is active. Empty the belt, and switch its drive off.")
