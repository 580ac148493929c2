"""What tests of devices share."""

import os

import pytest

from hw.sim.line import LineGeometry

VIRTUAL_DEVICES = bool(os.environ.get("PILLSIGHT_VIRTUAL_DEVICES"))
"""Set only inside the virtual machine of scripts/check-platforms, where the kernel's own simulated devices exist."""

STILL_LINE = LineGeometry("accept", False, 100, None, 100, 0, 0, 100, None, None, 200, triggered_by_pin=True)


def on_those_present(fixture, wanted, present):
    """Runs a test on these devices."""
    if devices := [each for each in wanted if each in present]:
        return pytest.mark.parametrize(fixture, devices, indirect=True)
    return pytest.mark.skip(reason="needs the virtual devices of scripts/check-platforms")
