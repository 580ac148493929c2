"""Whether a configuration describes a line that is wired consistently and cannot let a part escape."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from edge.config.sections import Config, Product, read_config
from edge.gate.exposures import EARLY_NS, holds, phases
from edge.gate.machine import STILL_PARTS
from edge.gate.tracker import LONGEST, longest_pitch_mm
from models.refusal import Refusal

if TYPE_CHECKING:
    from models.recipe import Manifest

MAX_ENCODER_HZ = 5000  # the gate handles each pulse in Python
HIGHEST_PI_PIN = 27


def read_safe_config(path: Path) -> Config:
    config = read_config(path)
    refuse(path, list(problems(config)))
    return config


def refuse(path: Path, found: list[str]) -> None:
    if found:
        raise Refusal("\n".join(f"{path}: {problem}" for problem in found))


def problems(config: Config) -> Iterator[str]:
    yield from _wiring_problems(config)
    for section, product in _products(config).items():
        yield from _capture_problems(config, section, product)
        yield from _distance_problems(config, section, product)
    if config.simulation or "simulated" in (config.pins.driver, config.camera.driver):
        yield from _simulation_problems(config)


def time_left_ms(config: Config, product: Product) -> float:
    """From the arrival of a part's last frame until its pulse must begin."""
    travel_mm = config.gate.distance_mm - product.pulse_mm / 2 - config.gate.camera_mm
    if holds(config, product):  # the strip stands while it is photographed, but only after coasting
        return (travel_mm - config.belt.coast_mm) / config.belt.speed_mm_s * 1000 - config.camera.delivery_ms
    return travel_mm / config.belt.speed_mm_s * 1000 - _capture_ms(config, product) - config.camera.delivery_ms


def timing_problems(config: Config, name: str, latency_ms: float) -> Iterator[str]:
    gate, speed_mm_s = config.gate, config.belt.speed_mm_s
    if (left_ms := time_left_ms(config, config.product_named(name))) < latency_ms:
        needed_mm = math.ceil(gate.distance_mm + (latency_ms - left_ms) / 1000 * speed_mm_s)
        yield (
            f"gate.distance_mm = {gate.distance_mm:g} leaves {max(left_ms, 0):.0f} ms to inspect at {speed_mm_s:g} "
            f"mm/s, but {name} needs {latency_ms:.0f} ms. Move the actuator to {needed_mm} mm, or slow the belt."
        )


def remarks(config: Config, manifests: Mapping[str, "Manifest"]) -> Iterator[str]:
    """What is safe, but may not be what was meant."""
    from edge.inspection.print_policy import share_rejected_unseen  # it needs numpy, which checking a file does not

    confirmed = config.pins.exit_sensor or config.pins.reject_sensor
    if config.gate.action == "pulse" and not confirmed and not config.simulation:
        yield "With no reject or exit sensor, nothing notices a stuck actuator that lets bad parts through. Fit them."
    for name in config.products.keys() - manifests.keys():
        yield f"[products.{name}] has no effect until a recipe has exactly that name."
    for name, manifest in manifests.items():
        if unseen := share_rejected_unseen(manifest, config.product_named(name)):
            yield f"With one view, about {unseen:.0%} of good {name} show no print and are rejected. Take 3 views."


def _products(config: Config) -> dict[str, Product]:
    return {"product": config.product} | {f"products.{name}": product for name, product in config.products.items()}


def _relay_mm(config: Config) -> float:
    return config.belt.speed_mm_s * config.belt.relay_ms / 1000


def _capture_ms(config: Config, product: Product) -> float:
    return (sum(phase.duration_ns for phase in phases(config, product)) + EARLY_NS) / 1e6


def _wiring_problems(config: Config) -> Iterator[str]:
    pins, belt, gate = config.pins, config.belt, config.gate
    users = defaultdict(list)
    for name, wire in (*config.inputs.items(), *config.outputs.items()):
        users[wire.pin].append(name)
    for pin, names in users.items():
        if len(names) > 1:
            yield f"{' and '.join(names)} share pin {pin}. Give each its own."
        if pins.driver == "gpiozero" and pin > HIGHEST_PI_PIN:
            yield f"{names[0]} has pin {pin}, but a Pi's header has 0 to 27. Use BCM numbers, not positions."
    if pins.trigger and not config.camera.triggered and config.camera.driver != "simulated":
        yield "pins.trigger has no effect on a free-running camera. Set camera.triggered = true, or remove it."
    if gate.camera_mm and config.only_parts_trigger:
        yield "A camera that the part sensor triggers looks at the sensor. Set gate.camera_mm = 0, or add pins.trigger."
    if (pins.driver == "gpiod") != (pins.chip is not None):
        yield 'pins.chip goes with driver = "gpiod", and only with it. `gpiodetect` lists the labels.'
    for pin_name, key, value in (
        ("encoder", "belt.encoder_mm", belt.encoder_mm),
        ("reject_sensor", "gate.confirm_mm", gate.confirm_mm),
        ("exit_sensor", "gate.exit_mm", gate.exit_mm),
    ):
        if (pin_name in config.inputs) != (value is not None):
            yield f"pins.{pin_name} and {key} go together. Give both, or neither."
    if (pins.encoder is None) == (pins.at_speed is None):
        yield "Parts are tracked by encoder or by time. Give exactly one of pins.encoder and pins.at_speed."
    if pins.encoder is None and (pins.hold or gate.action == "stop"):
        yield "A station that stops the strip loses its place without an encoder. Add pins.encoder."
    if gate.action == "stop" and (pins.reject_sensor or pins.exit_sensor):
        yield 'With gate.action = "stop" no part leaves the strip. Remove the reject and exit sensors.'
    if belt.encoder_mm and belt.speed_mm_s / belt.encoder_mm > MAX_ENCODER_HZ:
        yield f"The encoder would give over {MAX_ENCODER_HZ} pulses a second. Use a coarser one, or a divider."
    if config.console and config.console.demo and config.simulation is None:
        yield "console.demo has no login, so it is only for a simulated line. Remove it."
    if pins.cover_closed is None and any(lamp.uv for lamp in config.lamps.values()):
        yield "UV lamps need a cover interlock. Add pins.cover_closed, or say uv = false for visible lamps."
    if pins.cover_closed and pins.cover_closed.pull == "active":
        yield 'With pins.cover_closed.pull = "active", a loose wire reads as a closed cover. Use "inactive".'


def _capture_problems(config: Config, section: str, product: Product) -> Iterator[str]:
    if product.window_ms <= (least_ms := config.camera.least_window_ms(product.exposure_us)):
        yield f"{section}.window_ms may hold no whole frame of this camera. Make it longer than {least_ms:g}."
    camera = config.camera
    if problem := camera.exposure_problem(product.exposure_us):
        yield f"{section}.exposure_us {problem}"
    between_ms = product.window_ms + (product.lamp_settle_ms if product.lamps else product.view_gap_ms)
    if (product.views > 1 or len(product.lamps) > 1) and camera.triggered:
        if config.pins.trigger is None:
            yield f"{section} takes several frames, and a part triggers only one. Add pins.trigger."
        elif between_ms < camera.frame_ms:
            yield f"{section} would trigger the camera faster than its frames_per_s. Lengthen window_ms."
    if len(product.lamps) > 1 and config.pins.hold is None:
        yield f"{section}.lamps are lit one after another, so the strip must stand still. Add pins.hold."
    lit_ms = product.lamp_settle_ms + product.window_ms
    if len(product.lamps) == 1 and not product.view_gap_ms:
        lit_ms *= product.views
    for name in product.lamps:
        if (lamp := config.lamps.get(name)) is None:
            yield f"{section}.lamps names {name}, but there is no [lamps.{name}]. Add it."
        elif lit_ms + config.belt.relay_ms > lamp.longest_on_ms:
            yield (
                f"lamps.{name} is lit for {lit_ms:g} ms, and for belt.relay_ms more if the gate hangs, which is over "
                f"its longest_on_ms. Shorten {section}.window_ms or the relay's delay."
            )


def _distance_problems(config: Config, section: str, product: Product) -> Iterator[str]:
    gate, belt, half_mm = config.gate, config.belt, product.pulse_mm / 2
    # Before a pulse begins, the gate must know where its part ends and whether the next is too close.
    known_mm = max(
        product.pulse_mm, LONGEST * product.part_mm + max(gate.debounce_mm, belt.encoder_mm or 0), gate.camera_mm
    )
    if gate.distance_mm <= half_mm + known_mm:
        yield (
            f"gate.distance_mm = {gate.distance_mm:g} is too near the sensor and the camera for {section}. "
            f"Move the actuator beyond {half_mm + known_mm:g} mm."
        )
    exposing_ms = _capture_ms(config, product)
    if config.camera.triggered or config.simulation:  # its last frame comes at once, not at any time in the window
        exposing_ms -= product.window_ms - product.exposure_us / 1000
    if not holds(config, product) and (moved_mm := exposing_ms / 1000 * belt.speed_mm_s) > half_mm:
        yield (
            f"A part moves {moved_mm:.0f} mm while {section}'s frames are taken, which is over half of pulse_mm, so "
            "the camera could see its neighbour. Trigger the camera, use a faster one, or slow the belt."
        )
    if belt.encoder_mm and belt.encoder_mm > min(product.pulse_mm / 8, product.part_mm / 4):
        yield f"belt.encoder_mm is over a quarter of {section}.part_mm or an eighth of pulse_mm. Use a finer one."
    for key, along_mm in ("confirm_mm", gate.confirm_mm), ("exit_mm", gate.exit_mm):
        if along_mm and along_mm <= gate.distance_mm + half_mm:
            yield f"gate.{key} is measured from the part sensor, and must be over {gate.distance_mm + half_mm:g}."
    if gate.action == "stop" and belt.coast_mm >= product.pulse_mm:
        yield f"The strip coasts further than {section}.pulse_mm, so it would not stop at the pouch. Slow it."
    found_mm = max(gate.distance_mm, gate.confirm_mm or 0, gate.exit_mm or 0)
    if gate.action == "stop":  # a dead encoder shows only in the pouches that go on arriving
        found_mm += STILL_PARTS * longest_pitch_mm(product)
    if gate.good_bin_mm <= (stopped_mm := found_mm + _relay_mm(config) + belt.coast_mm + (belt.encoder_mm or 0)):
        yield (
            f"gate.good_bin_mm = {gate.good_bin_mm:g}, but after a fault an unpassed part may travel to "
            f"{stopped_mm:g} mm before the belt stands. Move the good bin beyond that, or use a quicker relay or brake."
        )


def _simulation_problems(config: Config) -> Iterator[str]:
    if config.simulation is None or {config.pins.driver, config.camera.driver} != {"simulated"}:
        yield 'A [simulation] section and driver = "simulated" for both pins and camera go together. Give all, or none.'
    feeds = {"": config.simulation.feed, **config.simulation.feeds} if config.simulation else {}
    for name, feed in feeds.items():
        if feed.photographs and not feed.photographs.is_dir():
            yield f"The simulation's photographs, {feed.photographs}, are not a folder. Check the path."
        if feed.parts_per_s >= (most := config.belt.speed_mm_s / config.product_named(name).part_mm):
            yield f"Simulated parts would overlap at parts_per_s = {feed.parts_per_s:g}. Stay below {most:.1f}."
    for section, product in _products(config).items():
        if (product.views > 1 or product.lamps) and config.pins.trigger is None:
            yield f"The simulated camera takes {section}'s several frames only when triggered. Add pins.trigger."
