import time

import pytest

from tests.line.plant import Plant
from tests.mosquitto import Broker
from tests.waiting import wait_until

PARTS, STAGES = 1_000_000, 10


def footprint(plant):
    processes = plant.processes().values()
    return (
        sum(process.memory_info().rss for process in processes) / 1e6,
        sum(process.num_threads() for process in processes),
        sum(process.num_fds() for process in processes),
    )


@pytest.mark.slow
def test_a_million_parts_leave_memory_threads_and_open_files_level(tmp_path):
    """At 400 parts a second, where any hiccup of the machine is a fault: an operator stands by the reset button."""
    fast = {
        "belt": {"speed_mm_s": 10_000, "relay_ms": 200},
        "gate": {"distance_mm": 2000, "good_bin_mm": 4100, "consecutive_rejects": 10_000},
        "product": {"part_mm": 10, "pulse_mm": 23, "exposure_us": 100, "window_ms": 0.5},
        "simulation": {"feed": {"photographs": "photographs", "parts_per_s": 400}},
        "records": {"picture_budget_mb": 5},
    }
    with Broker(tmp_path) as broker, Plant(tmp_path, mqtt={"broker": broker.url}, **fast) as plant:
        plant.line.on_landing = lambda part, good: None
        plant.start()
        footprints = []
        for _ in range(STAGES):
            plant.feed(PARTS // STAGES)
            while plant.line.parts_left > 0:
                assert plant.process.poll() is None
                if plant.output("fault"):
                    plant.press_reset()
                time.sleep(0.5)
            time.sleep(1)
            footprints.append(footprint(plant))
            print(f"{plant.line.bins.counts.total()} parts: MB, threads and files {footprints[-1]}")
        wait_until(lambda: plant.belt_is_empty() or plant.press_reset())
        plant.stop()
    print(plant.line.bins)
    megabytes, threads, files = zip(*footprints, strict=True)
    assert plant.line.bins.counts["good", "defective"] == 0
    assert megabytes[-1] < 1.05 * megabytes[1]
    assert threads[-1] <= threads[0]
    assert files[-1] <= files[0] + 2  # a capture may be open at that moment
