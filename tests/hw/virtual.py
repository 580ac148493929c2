"""What tests of devices share."""

import os
import time

import pytest

from hw.sim.line import Layout

VIRTUAL_DEVICES = bool(os.environ.get("PILLSIGHT_VIRTUAL_DEVICES"))
"""Set only inside the virtual machine of scripts/check-platforms, where the kernel's own simulated devices exist."""

PATIENCE_S = 30
STILL_LINE = Layout("accept", False, 100, None, 100, 0, 0, 100, None, None, 200, triggered_by_pin=True)


def eventually(condition):
    give_up_s = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        assert time.monotonic() < give_up_s, "waited in vain"
        time.sleep(0.002)
    return result


def on_those_present(fixture, wanted, present):
    """Runs a test on these devices."""
    if devices := [each for each in wanted if each in present]:
        return pytest.mark.parametrize(fixture, devices, indirect=True)
    return pytest.mark.skip(reason="needs the virtual devices of scripts/check-platforms")
