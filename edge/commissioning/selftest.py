"""Exercises each pin, lamp and camera."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from edge.commissioning.attendant import Attendant
from edge.commissioning.pin_tester import PinTester, Unsafe
from edge.config.devices import open_camera, open_optics, open_pins
from edge.config.sections import Config, Product, lamp_pin
from hw.cameras.camera import Camera
from hw.cameras.seam import Frame
from hw.errors import HardwareError

PATIENCE_S = 30  # for a person to reach a sensor
PULSE_S = 0.4  # long enough to see or hear
FIRST_FRAME_TRIES = 5  # a camera may spend its first triggers on waking up
OUTPUT_QUESTIONS = {
    "heartbeat": "Did the watchdog relay close, and then open again?",
    "actuator": "Did the actuator switch on, and then off?",
    "ready": "Did the ready signal come on, and then go off?",
    "fault": "Did the fault signal come on, and then go off?",
    "hold": "Did the hold signal come on, and then go off?",
}


class Untested(Exception):
    """The message says what is left unproved."""


class Result(NamedTuple):
    state: Literal["ok", "untested", "FAILED"]
    subject: str
    detail: str


def selftest(config: Config, attendant: Attendant) -> Iterator[Result]:
    """A result comes only when every output is inactive again."""
    try:
        with closing(open_pins(config)) as pins:
            attendant.secure_line()
            tester = PinTester(config, pins)
            for name in config.inputs:
                yield _result(name, partial(_try_input, tester, attendant, name))
            for name in _pulled_by_wiring(config):
                yield _result(f"{name} wire", partial(_try_loose_wire, tester, attendant, name))
            for name in filter(config.outputs.__contains__, OUTPUT_QUESTIONS):
                yield _result(name, partial(_try_output, tester, attendant, name))
            for product_name in (None, *config.products):
                yield from _try_camera(config, tester, attendant, product_name)
    except HardwareError as error:
        yield Result("FAILED", "stopped" if isinstance(error, Unsafe) else "pins", str(error))
        return
    used = {lamp for product in (config.product, *config.products.values()) for lamp in product.lamps}
    yield from (Result("untested", lamp_pin(lamp), "No product uses it.") for lamp in config.lamps if lamp not in used)


def _result(subject: str, trial: Callable[[], str]) -> Result:
    try:
        return Result("ok", subject, trial())
    except Untested as reason:
        return Result("untested", subject, str(reason))
    except Unsafe:
        raise
    except HardwareError as error:
        return Result("FAILED", subject, str(error))


def _try_input(tester: PinTester, attendant: Attendant, name: str) -> str:
    resting = tester.pins.read(name) if name == "encoder" else name == "cover_closed"
    if tester.pins.read(name) != resting:
        raise HardwareError(f"It is {'in' * resting}active at rest. Check its wire, and pins.{name}.active.")
    tester.pins.edges()
    if not attendant.operate(name):
        raise Untested("It rests at the right level, but nobody worked it.")
    if not _returns_to(tester, name, resting):
        raise HardwareError(f"It did not change and change back in {PATIENCE_S} s. Check its wire and its pin number.")
    return "It changed, and changed back."


def _pulled_by_wiring(config: Config) -> list[str]:
    """The inputs on which a loose wire must show, and where only the installer's own resistor sees to that."""
    away_from_rest = {"cover_closed": "inactive", "encoder": None}
    loose = [name for name, wire in config.inputs.items() if wire.pull == away_from_rest.get(name, "active")]
    return loose if config.pins.external_pulls else []


def _try_loose_wire(tester: PinTester, attendant: Attendant, name: str) -> str:
    tester.pins.edges()
    if not attendant.loosen(name):
        raise Untested("Nobody took it off, so its resistor is unproved.")
    if not _returns_to(tester, name, name == "cover_closed"):
        raise HardwareError(f"A loose wire would go unnoticed. Fit the resistor that pins.{name}.pull describes.")
    return "A loose wire shows."


def _returns_to(tester: PinTester, name: str, resting: bool) -> bool:
    end_s = time.monotonic() + PATIENCE_S
    while (left_s := end_s - time.monotonic()) > 0:
        if any(edge.name == name and edge.active == resting for edge in tester.edges_within(left_s)):
            return True
    return False


def _try_output(tester: PinTester, attendant: Attendant, name: str) -> str:
    if name in ("heartbeat", "actuator"):
        with tester.relay_closed():
            if name == "actuator":
                tester.pulse(name, PULSE_S)
    else:
        tester.pulse(name, PULSE_S)
    seen = attendant.saw(OUTPUT_QUESTIONS[name])
    if seen is False:
        raise HardwareError(f"It was not seen to switch. Check its wire, and the number and level of pins.{name}.")
    if not seen and not tester.reads_back:
        raise Untested("A Jetson cannot read an output back, and nobody watched what it drives. Check its pinmux.")
    return "It was seen to switch." if seen else "The pin switched and read back. Nobody watched what it drives."


def _try_camera(config: Config, tester: PinTester, attendant: Attendant, product_name: str | None) -> Iterator[Result]:
    product, suffix = config.product_named(product_name), f" for {product_name}" if product_name else ""
    try:
        camera = open_camera(config, product_name)
    except HardwareError as error:
        yield Result("FAILED", f"camera{suffix}", str(error))
        return
    with closing(camera):
        if config.only_parts_trigger:
            yield _result(f"camera{suffix}", partial(_await_frame, camera, attendant))
        else:
            yield _result(f"camera{suffix}", partial(_try_frames, tester, camera, product))
        for lamp in product.lamps:
            yield _result(lamp_pin(lamp) + suffix, partial(_try_lamp, tester, camera, product, lamp))
        yield _result(f"optics{suffix}", partial(_try_optics, config, camera, product_name))


def _await_frame(camera: Camera, attendant: Attendant) -> str:
    start_ns = time.monotonic_ns() - 10**9
    if not attendant.operate("trigger"):
        raise Untested("It opens, but nobody triggered it.")
    return _describe(_require(camera.frame_exposed_between(start_ns, time.monotonic_ns() + PATIENCE_S * 10**9)))


def _try_frames(tester: PinTester, camera: Camera, product: Product) -> str:
    for _ in range(FIRST_FRAME_TRIES):
        if camera.frame_exposed_between(*tester.expose(product, None)):
            break
    return _describe(_require(camera.frame_exposed_between(*tester.expose(product, None))))


def _try_lamp(tester: PinTester, camera: Camera, product: Product, lamp: str) -> str:
    with tester.relay_closed():
        windows = [tester.expose(product, each) for each in (None, None, lamp, None)]
    before, again, lit, after = (
        _require(camera.frame_exposed_between(*each)).pixels * np.float32(1) for each in windows
    )
    noise, rise = max(float(np.abs(again - before).mean()), 1), float((lit - before).mean())
    if rise <= noise:
        raise HardwareError("The view is no brighter with it on. Check its wire and the relay, and lay paper in view.")
    if float((after - before).mean()) > max(noise, rise / 10):
        raise HardwareError("It is slow to go dark, and would light the next band. Check its driver.")
    return f"It raises the view by {rise:.0f} counts, and goes dark."


def _try_optics(config: Config, camera: Camera, product_name: str | None) -> str:
    height, width, bands = open_optics(config, product_name, camera.shape).shape
    return f"Captures will be {width} × {height} pixels in {bands} bands."


def _require(frame: Frame | None) -> Frame:
    if frame is None:
        raise HardwareError("No frame came within its window. Check the trigger, window_ms and camera.delivery_ms.")
    return frame


def _describe(frame: Frame) -> str:
    height, width, _ = frame.pixels.shape
    level = frame.pixels.mean() / np.iinfo(frame.pixels.dtype).max
    return f"A frame of {width} × {height} pixels came in time, at {level:.0%} of full scale."
