"""The pins and the cameras. No pin is claimed, and the camera of a running station is left alone."""

import time
from collections.abc import Iterator
from contextlib import closing

import numpy as np

from edge.commissioning.doctor.findings import Finding, advice, change, ok
from edge.commissioning.doctor.station import is_running
from edge.config.sections import Config
from hw import board
from hw.cameras.drivers import list_cameras, open_driver
from hw.cameras.seam import Driver, Frame
from hw.cameras.settings import CameraSettings
from hw.pins.chips import PI_HEADERS, describe_chips, find_chip, list_chips, pull_problem, users_of

WATCHED_S, LEAST_FRAMES = 1.5, 3
RATE_TOLERANCE = 0.1
MOST_CLIPPED, DIMMEST = 0.05, 0.02  # of the pixels, and of full scale


def pins(config: Config | None) -> Iterator[Finding]:
    yield ok(f"GPIO chips: {describe_chips(list_chips())}.")
    if config is None or config.pins.driver == "simulated":
        return
    chip = find_chip([config.pins.chip] if config.pins.chip else PI_HEADERS)
    users, wires = users_of(chip), config.inputs | config.outputs
    ours = ("", "pillsight", "lg") if is_running(config) else ("",)
    found = [
        f"{name} has pin {wire.pin}, but {chip.label} has only {len(users)}. See `gpioinfo`."
        if wire.pin >= len(users)
        else f"Pin {wire.pin} ({name}) is held by {users[wire.pin]}. Stop that, or use another pin."
        for name, wire in wires.items()
        if wire.pin >= len(users) or users[wire.pin] not in ours
    ]
    if not config.pins.external_pulls and (problem := pull_problem(chip.label, config.inputs)):
        found.append(problem)
    if chip.label in PI_HEADERS and "Y" in board.read("sys/module/pinctrl_*/parameters/persist_gpio_outputs"):
        found.append("A killed station's outputs would stay on. Run the installer, and reboot.")
    yield from map(change, found) if found else [ok(f"All {len(wires)} pins are available on {chip.path.name}.")]


def cameras(config: Config | None) -> Iterator[Finding]:
    yield ok(f"V4L2 devices: {', '.join(_v4l2_devices()) or 'none'}.")
    if config is None or config.camera.driver == "simulated":
        return
    if is_running(config):
        yield advice("The station has the camera. Stop the station to have the camera tried.")
        return
    settings = config.camera
    if (names := list_cameras(settings)) is not None:
        yield ok(f"Cameras for {settings.driver}: {', '.join(names) or 'none'}.")
    with closing(open_driver(settings, config.product.exposure_us)) as driver:
        height, width, bands = driver.shape
        yield ok(f"The camera opens, with {width} × {height} pixels in {'colour' if bands > 1 else 'monochrome'}.")
        if settings.triggered:
            yield ok("It waits for a trigger, which `pillsight-station selftest` gives it.")
        else:
            yield from _judge_frames(_watch(driver, settings), settings, lit=not config.product.lamps)


def _v4l2_devices() -> list[str]:
    folders = sorted(board.ROOT.glob("sys/class/video4linux/video*"), key=lambda each: int(each.name[5:]))
    return [f"{each.name} {''.join(board.read(f'sys/class/video4linux/{each.name}/name'))}" for each in folders]


def _watch(driver: Driver, settings: CameraSettings) -> list[tuple[Frame, int]]:
    """Frames, with few of their pixels, and when each arrived."""
    frames, seconds = [], max(WATCHED_S, 2 * LEAST_FRAMES / settings.frames_per_s)
    end_s = time.monotonic() + seconds
    while (left_s := end_s - time.monotonic()) > 0:
        if frame := driver.next_frame(left_s):
            frames.append((Frame(frame.pixels[::16, ::16].copy(), frame.start_ns, frame.end_ns), time.monotonic_ns()))
    return frames


def _judge_frames(frames: list[tuple[Frame, int]], settings: CameraSettings, lit: bool) -> Iterator[Finding]:
    if len(frames) < LEAST_FRAMES:
        yield change(f"Only {len(frames)} whole frames came. Check its cable, and whether it waits for a trigger.")
        return
    if (ahead_ns := max(frame.start_ns - arrived_ns for frame, arrived_ns in frames)) > 0:
        yield change(
            f"Its frames are dated {ahead_ns / 1e9:.3g} s ahead, by another clock. Report this, with the bundle."
        )
        return
    rate = (len(frames) - 1) * 1e9 / max(frames[-1][0].start_ns - frames[0][0].start_ns, 1)
    if rate < settings.frames_per_s * (1 - RATE_TOLERANCE):
        yield change(f"It gives {rate:.3g} frames/s, not {settings.frames_per_s:g}. Lower camera.frames_per_s or size.")
    else:
        yield ok(f"It gives {rate:.3g} frames/s.")
    delay_ms = max(arrived_ns - frame.end_ns for frame, arrived_ns in frames[len(frames) // 2 :]) / 1e6
    delivered = f"Frames arrive within {delay_ms:.1f} ms of their exposure's latest end."
    yield change(f"{delivered} Raise camera.delivery_ms.") if delay_ms > settings.delivery_ms else ok(delivered)
    levels = frames[-1][0].pixels / np.iinfo(frames[-1][0].pixels.dtype).max
    if np.mean(levels > 0.98) > MOST_CLIPPED:
        yield advice("Part of the view is overexposed. Shorten exposure_us, or dim the light.")
    elif lit and levels.mean() < DIMMEST:
        yield advice("The view is black. Uncap the lens, light it, or lengthen exposure_us.")
