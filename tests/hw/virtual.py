"""What tests of devices share."""

import os
import time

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
