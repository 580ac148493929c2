"""Every pin driver, with a way to drive and watch its header from outside. Levels here are voltages."""

import os
import re
import sys
import time
from collections import defaultdict
from contextlib import closing, nullcontext
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType, SimpleNamespace

import pytest

from hw.sim.pins import SimulatedPins
from hw.sim.server import LineServer
from tests.hw.virtual import STILL_LINE, VIRTUAL_DEVICES

PI_5 = 0xD04170
HEADER_CHIP, PI_5_LABEL, JETSON_LABEL = 15, "pinctrl-rp1", "tegra234-gpio"


class FakeGpiod:
    """Stands in for the kernel's chips and its line request. The header is chip 15, as on a current Pi 5."""

    def __init__(self, monkeypatch, stack):
        self._gpiod = pytest.importorskip("gpiod")
        self.high, self.pulled_high, self._driven = defaultdict(bool), {}, defaultdict(list)
        self._monkeypatch, self._stack = monkeypatch, stack
        self.labels = {0: "gpio-brcmstb@107d508500", 4: "gpio-brcmstb@107d517c00", HEADER_CHIP: PI_5_LABEL}
        devices = Path(stack.enter_context(TemporaryDirectory()))
        for number in self.labels:
            (devices / f"gpiochip{number}").touch()
        monkeypatch.setattr("hw.pins.chips.DEVICES", devices)
        monkeypatch.setattr("gpiod.Chip", self._chip)
        monkeypatch.setattr("gpiod.request_lines", self._request)

    def open(self, inputs, outputs, **options):
        from hw.pins.gpiod import GpiodPins

        return GpiodPins(inputs, outputs, self.labels[HEADER_CHIP], **options)

    def level(self, pin):
        return self.high[pin]

    def driven(self, pin):
        """Every level that was put on the pin."""
        return self._driven[pin]

    def drive(self, pin, high):
        if self.high[pin] != high:
            self.high[pin] = high
            self.report(pin, high)

    def report(self, pin, high):
        self._counts[pin] += 1
        kinds = self._gpiod.EdgeEvent.Type
        kind = kinds.RISING_EDGE if high != self._lines[pin].active_low else kinds.FALLING_EDGE
        self._events.append(self._gpiod.EdgeEvent(kind.value, time.monotonic_ns(), pin, 0, self._counts[pin]))
        if len(self._events) > self._room:
            self._events.pop(0)
        else:
            os.write(self._ringer, b"!")

    def get_value(self, pin):
        return self._gpiod.line.Value(int(self.high[pin] != self._lines[pin].active_low))

    def set_value(self, pin, value):
        self._put(pin, bool(value.value) != self._lines[pin].active_low)

    def wait_edge_events(self, timeout):
        return bool(self._events)

    def read_edge_events(self):
        events, self._events = self._events[:64], self._events[64:]
        os.read(self.fd, len(events))
        return events

    def release(self):
        self._lines = {}

    def __bool__(self):
        return bool(self._lines)

    def _put(self, pin, high):
        self.high[pin] = bool(high)
        self._driven[pin].append(bool(high))

    def _chip(self, path):
        label = self.labels[int(path.rpartition("gpiochip")[2])]
        return nullcontext(SimpleNamespace(get_info=lambda: SimpleNamespace(label=label)))

    def _request(self, path, lines, consumer, event_buffer_size):
        assert path.endswith(f"gpiochip{HEADER_CHIP}")
        self._lines, self._room, self._events, self._counts = lines, event_buffer_size, [], defaultdict(int)
        self.fd, self._ringer = os.pipe()
        for end in self.fd, self._ringer:
            self._stack.callback(os.close, end)
        biases = {} if self.labels[HEADER_CHIP] == JETSON_LABEL else {"PULL_UP": True, "PULL_DOWN": False}
        for pin, line in lines.items():
            self.pulled_high[pin] = biases.get(line.bias.name)
            self.high[pin] = bool(self.pulled_high[pin])
            if line.direction.name == "OUTPUT":
                self.set_value(pin, line.output_value)
        return self


class FakeLgpio(FakeGpiod):
    """gpiozero's real backend, on a stand-in for lgpio that has its habits."""

    UP, DOWN = 32, 64

    def __init__(self, monkeypatch, stack):
        super().__init__(monkeypatch, stack)
        self._modes = {}
        module = ModuleType("lgpio")
        vars(module).update(
            SET_PULL_UP=self.UP, SET_PULL_DOWN=self.DOWN, SET_PULL_NONE=128,
            RISING_EDGE=1, FALLING_EDGE=2, BOTH_EDGES=3, error=OSError,
            gpiochip_open=lambda chip: chip,
            gpiochip_close=lambda handle: None,
            gpio_free=lambda handle, pin: None,
            gpio_claim_input=self._claim_input,
            gpio_claim_output=self._claim_output,
            gpio_get_mode=lambda handle, pin: self._modes[pin],
            gpio_read=lambda handle, pin: int(self.high[pin]),
            gpio_write=lambda handle, pin, level: self._put(pin, level),
        )  # fmt: skip
        self.use(module)
        monkeypatch.setattr("gpiozero.pins.local.get_pi_revision", lambda: PI_5)

    def use(self, module):
        self._monkeypatch.setitem(sys.modules, "lgpio", module)
        self._forget_backend()
        self._stack.callback(self._forget_backend)

    def open(self, inputs, outputs):
        from hw.pins.gpiozero import GpiozeroPins

        return GpiozeroPins(inputs, outputs)

    def _forget_backend(self):
        sys.modules.pop("gpiozero.pins.lgpio", None)
        vars(import_module("gpiozero.pins")).pop("lgpio", None)

    def _claim_input(self, handle, pin, flags=0):
        self._modes[pin] = flags

    def _claim_output(self, handle, pin, level=0, flags=0):
        assert handle == HEADER_CHIP
        self._modes[pin], self.pulled_high[pin] = flags | 2, {self.UP: True, self.DOWN: False}.get(flags)
        self._put(pin, level)


class SimulatedHeader:
    def __init__(self, monkeypatch, stack):
        self._stack, self._driven = stack, defaultdict(list)

    def open(self, inputs, outputs):
        self._inputs = {wire.pin: (name, wire) for name, wire in inputs.items()}
        self._server = self._stack.enter_context(closing(LineServer(STILL_LINE, inputs, outputs, load_product=None)))
        with self._server.hands_on() as line:
            line.set_output = lambda name, on: self._driven[outputs[name].pin].append(
                on == (outputs[name].active == "high")
            )
            line.inputs.update({name: wire.pull == "active" for name, wire in inputs.items()})
        return SimulatedPins(inputs, outputs, self._server.port)

    def level(self, pin):
        return self._driven[pin][-1] if self._driven[pin] else None

    def driven(self, pin):
        return self._driven[pin]

    def drive(self, pin, high):
        name, wire = self._inputs[pin]
        with self._server.hands_on() as line:
            line.advance(time.monotonic_ns())
            line.set_input(name, high == (wire.active == "high"))


class GpioSim:
    """The real gpiod and the real kernel. Its trace shows every level, however briefly it was there."""

    TRACE = Path("/sys/kernel/tracing")

    def __init__(self, monkeypatch, stack):
        (self._chip,) = Path("/sys/devices/platform").glob(f"gpio-sim.*/gpiochip{HEADER_CHIP}")
        (self.TRACE / "events/gpio/gpio_value/enable").write_text("1")
        (self.TRACE / "trace").write_text("")
        monkeypatch.setattr("gpiozero.pins.local.get_pi_revision", lambda: PI_5)

    def open(self, inputs, outputs):
        from hw.pins.gpiod import GpiodPins

        return GpiodPins(inputs, outputs, PI_5_LABEL)

    def level(self, pin):
        return (self._chip / f"sim_gpio{pin}/value").read_text() == "1\n"

    def driven(self, pin):
        first_number = 512 + HEADER_CHIP  # each chip before it has one line
        levels = re.findall(rf"gpio_value: {first_number + pin} +set (\d)", (self.TRACE / "trace").read_text())
        return [level == "1" for level in levels]

    def drive(self, pin, high):
        (self._chip / f"sim_gpio{pin}/pull").write_text("pull-up" if high else "pull-down")
        time.sleep(0.001)  # the kernel reads the level in a thread of its own


class GpioSimUnderLgpio(GpioSim):
    open = FakeLgpio.open


HEADERS = [GpioSim, GpioSimUnderLgpio] if VIRTUAL_DEVICES else [FakeLgpio, FakeGpiod, SimulatedHeader]
