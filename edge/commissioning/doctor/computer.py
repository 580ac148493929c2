"""The computer itself: its system, clocks, scheduling, disk and heat."""

import os
import platform
import sqlite3
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from edge.commissioning.doctor.findings import Finding, advice, change, ok
from edge.config.records import RecordsSettings
from edge.config.sections import Config
from edge.records import clock, disk
from hw import board
from hw.priority import run_in_real_time

LIBRARIES = ("numpy", "opencv-python-headless", "ai-edge-litert", "onnxruntime", "paho-mqtt")
WAKINGS, NAP_S = 1000, 0.001
MOST_LATE = 0.1  # of the shortest pulse, by which the gate may wake late
SYNCED_WRITES = 20
SLOW_WRITE_MS = 50  # the records are written several times a second
HOT_C = 75  # a Pi slows down at 80


def system(_: Config | None) -> Iterator[Finding]:
    name = platform.system()
    with suppress(OSError):
        name = platform.freedesktop_os_release()["PRETTY_NAME"]
    cores = f"{os.cpu_count()} {platform.machine()} cores"
    yield ok(f"{board.model() or 'A computer'} with {cores}, {name}, kernel {platform.release()}.")
    if board.has_cores_off():
        yield advice(
            "Some cores are switched off, which is known to crash ONNX Runtime on Arm, and so any pouch recipe. "
            "On a Jetson, choose a power mode with every core: see `sudo nvpmodel --query --verbose`."
        )
    libraries = ", ".join(f"{name} {version(name)}" for name in LIBRARIES)
    python = f"Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}"
    yield ok(f"Pillsight {version('pillsight')}, {python}, {libraries}.")


def clocks(_: Config | None) -> Iterator[Finding]:
    now = f"The wall clock says {clock.now():%Y-%m-%d %H:%M} UTC"
    if clock.synchronised():
        yield ok(f"{now}, and is synchronised.")
    else:
        yield advice(f"{now}, and is not synchronised, which each record will say. Give it a time server.")
    if (resolution_s := time.get_clock_info("monotonic").resolution) > NAP_S / 10:
        yield change(f"The monotonic clock has steps of {resolution_s * 1000:g} ms. Use a kernel with precise timers.")
    elif source := board.read("sys/devices/system/clocksource/clocksource0/current_clocksource"):
        yield ok(f"Parts are timed by {source[0]}.")


def priority(config: Config | None) -> Iterator[Finding]:
    with ThreadPoolExecutor(1) as thread:  # whose priority ends with it
        granted, late_ms = thread.submit(_time_wakings).result()
    if granted:
        yield ok("The gate can run in real time.")
    else:
        yield advice(
            "This user may not run in real time. The installed unit grants that: ask again under sudo. If it is still "
            "refused, the kernel limits real time by control group: set kernel.sched_rt_runtime_us = -1."
        )
    median_ms, worst_ms = late_ms[WAKINGS // 2], late_ms[-1]
    measured = f"Of {WAKINGS} timers, half woke within {median_ms:.2f} ms, and all within {worst_ms:.2f} ms."
    if config and worst_ms > MOST_LATE * (pulse_ms := _shortest_pulse_ms(config)):
        yield advice(f"{measured} A pulse lasts only {pulse_ms:.0f} ms. Stop other programs, or slow the belt.")
    else:
        yield ok(measured)
    if "powersave" in board.read("sys/devices/system/cpu/cpufreq/policy*/scaling_governor"):
        yield advice("The processor's governor is powersave, which slows each inspection. Choose performance.")


def storage(config: Config | None) -> Iterator[Finding]:
    data = config.station.data.absolute() if config else Path.cwd()
    folder = next(each for each in (data, *data.parents) if each.exists())
    free_mb, device = disk.free_mb(folder), board.device_of(folder)
    room = f"{folder} has {free_mb / 1000:.1f} GB free{f' on {device}' if device else ''}."
    if free_mb < (low_mb := (config.records if config else RecordsSettings()).disk_low_mb):
        yield change(f"{room} The station warns below {low_mb / 1000:g} GB. Free some space, or use a larger disk.")
    else:
        yield ok(room)
    if device.startswith("mmcblk"):
        yield advice("That is an SD card or eMMC, which constant writing wears out. Keep the data on an SSD.")
    if config is None:
        return
    try:
        slowest_ms = _slowest_write_ms(folder)
    except OSError as error:
        yield change(f"{folder} cannot be written to: {error.strerror}. Run this as the station's user, or with sudo.")
        return
    written = f"The slowest of {SYNCED_WRITES} synchronised writes took {slowest_ms:.1f} ms."
    yield advice(f"{written} Use a faster disk.") if slowest_ms > SLOW_WRITE_MS else ok(written)


def heat(_: Config | None) -> Iterator[Finding]:
    if (temperature_c := board.temperature_c()) is None:
        yield ok("This computer reports no temperature.")
    elif temperature_c >= HOT_C:
        yield advice(f"The processor is at {temperature_c:.0f} °C, near where it slows down. Fit a fan.")
    else:
        yield ok(f"The processor is at {temperature_c:.0f} °C.")
    if causes := board.throttling():
        yield advice(
            f"Since boot, {' and '.join(causes)}, so verdicts may come late. Use the maker's power supply, and a fan."
        )
    else:
        yield ok("It reports no throttling.")


def _time_wakings() -> tuple[bool, list[float]]:
    granted, late_ms = run_in_real_time(), []
    for _ in range(WAKINGS):
        due_s = time.perf_counter() + NAP_S
        time.sleep(NAP_S)
        late_ms.append((time.perf_counter() - due_s) * 1000)
    return granted, sorted(late_ms)


def _shortest_pulse_ms(config: Config) -> float:
    return min(each.pulse_mm for each in (config.product, *config.products.values())) / config.belt.speed_mm_s * 1000


def _slowest_write_ms(folder: Path) -> float:
    times_ms = []
    with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
        for _ in range(SYNCED_WRITES):
            started_s = time.perf_counter()
            file.write(os.urandom(4096))
            os.fsync(file.fileno())
            times_ms.append((time.perf_counter() - started_s) * 1000)
    return max(times_ms)
