"""The station that the virtual machine has installed."""

import os
import shutil
import subprocess
from pathlib import Path

CHECK, DATA, CONFIG = Path("/opt/check"), Path("/var/lib/pillsight"), Path("/etc/pillsight/station.toml")
BOARD = (CHECK / "board").read_text().strip()
VIEWS = 2  # that the camera shows in turn, as it may not repeat one

# As slow as emulation needs. The actuator is active low, so that a pin which is merely let go would show.
STATION = """
station = {{ name = "line-1", data = "/var/lib/pillsight", recipe = "{recipe}", automatic_lot = "L1" }}
belt = {{ speed_mm_s = 10, relay_ms = 4000, coast_mm = 1 }}
gate = {{ wiring = "accept", distance_mm = 150, good_bin_mm = 300 }}
product = {{ part_mm = 10, pulse_mm = 24, window_ms = 1000 }}
camera = {{ delivery_ms = 2000, frames_per_s = 5, {camera} }}
console = {{ port = 8080 }}
[pins]
{pins}
sensor = {{ pin = 5 }}
at_speed = {{ pin = 6, pull = "active" }}
reset = {{ pin = 16 }}
actuator = {{ pin = 17, active = "low" }}
heartbeat = {{ pin = 27 }}
ready = {{ pin = 22 }}
fault = {{ pin = 23 }}
"""
GPIOD = (
    'driver = "gpiod"\n'
    + {"pi": 'chip = "pinctrl-rp1"', "jetson": 'chip = "tegra234-gpio"\nexternal_pulls = true'}[BOARD]
)
GSTREAMER = (
    'driver = "gstreamer", stamp_lag_ms = 0, pipeline = "multifilesrc location=/opt/check/capsule-%d.png loop=true '
    'caps=image/png,framerate=5/1 ! pngdec ! clocksync"'
)
# vivid's pattern 21 is noise. Its still ones look like a camera that repeats a picture, and such frames are dropped.
V4L2 = 'driver = "v4l2", size = [640, 360], exposure_control = "none", controls = { test_pattern = 21 }'
GENICAM = 'driver = "genicam", device = "Fake_1", size = [480, 360], readout_ms = 0'


def configure(path, pins=GPIOD, camera=GSTREAMER, **changes):
    text = STATION.format(recipe=CHECK / "samples/capsules.recipe", pins=pins, camera=camera)
    for old, new in changes.items():
        text = text.replace(old, new)
    path.write_text(text)
    return path


def install(*arguments):
    command = [CHECK / "source/systemd/install", "--board", BOARD, "--wheel", *CHECK.glob("wheels/*.whl"), *arguments]
    environment = {name: value for name, value in os.environ.items() if name.startswith(("PATH", "PIP_"))}
    return subprocess.run(command, text=True, capture_output=True, env=environment)


def show(kind):
    """Put "good" or "bad" capsules under the GStreamer camera."""
    for number in range(VIEWS):
        Path(shutil.copy(CHECK / f"{kind}-{number}.png", CHECK / "next.png")).replace(CHECK / f"capsule-{number}.png")
