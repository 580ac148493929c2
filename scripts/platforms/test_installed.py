"""The installed unit under real systemd, judged at the pins of gpio-sim. These run in order, on one machine."""

import os
import signal
import sqlite3
import subprocess
import time
from contextlib import closing
from pathlib import Path
from urllib.request import urlopen

import pytest
from machine import BOARD, CHECK, CONFIG, DATA, GENICAM, V4L2, configure, install, show

from edge.records.database import FILE

DROP_INS = Path("/etc/systemd/system/pillsight.service.d")
(CHIP,) = Path("/sys/devices/platform").glob("gpio-sim.*/gpiochip15")
SENSOR, AT_SPEED, RESET, ACTUATOR, HEARTBEAT, READY, FAULT = 5, 6, 16, 17, 27, 22, 23
PATIENCE_S = 240


def run(*command, **options):
    done = subprocess.run(command, text=True, stdout=subprocess.PIPE, **options)
    assert done.returncode == 0, done.stdout
    return done.stdout.strip()


def unit(name):
    return run("systemctl", "show", "--value", "--property", name, "pillsight")


def level(pin):
    return (CHIP / f"sim_gpio{pin}/value").read_text() == "1\n"


def work(pin, seconds):
    for pull in "pull-up", "pull-down":
        (CHIP / f"sim_gpio{pin}/pull").write_text(pull)
        time.sleep(seconds)


def eventually(condition):
    give_up_s = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        assert time.monotonic() < give_up_s, run("journalctl", "-n", "40", "-u", "pillsight")
        time.sleep(0.1)
    return result


def levels_during(pin, seconds):
    return {time.sleep(0.1) or level(pin) for _ in range(10 * seconds)}


def query(statement):
    with closing(sqlite3.connect(f"file:{DATA / FILE}?mode=ro", uri=True)) as database:
        return database.execute(statement).fetchall()


def send_part():
    """Whether the actuator let it through, and the station's reasons."""
    eventually(lambda: level(READY))
    time.sleep(3)  # the first stretch of belt after a start is untracked
    before, pulsed = len(query("SELECT id FROM parts")), set()
    work(SENSOR, 1)
    parts = eventually(lambda: pulsed.update(levels_during(ACTUATOR, 1)) or query("SELECT reasons FROM parts")[before:])
    return False in pulsed, parts[0][0]


def gate():
    processes = Path("/sys/fs/cgroup/system.slice/pillsight.service/cgroup.procs").read_text().split()
    (real_time,) = (int(pid) for pid in processes if os.sched_getscheduler(int(pid)) == os.SCHED_FIFO)
    return real_time


def recover():
    eventually(lambda: unit("ActiveState") == "active")
    eventually(lambda: work(RESET, 1) or level(READY))


def restart_with(**keys):
    run("systemctl", "stop", "pillsight")
    configure(CONFIG, **keys)
    run("systemctl", "daemon-reload")
    run("systemctl", "start", "pillsight")
    recover()


@pytest.fixture(autouse=True)
def journal_on_failure():
    yield
    print(run("journalctl", "-n", "25", "-u", "pillsight"))


def test_the_unit_is_enabled_and_hardened():
    assert unit("UnitFileState") == "enabled"
    Path("/dev/ttyS0").write_text(run("systemd-analyze", "security", "--threshold=30", "pillsight").splitlines()[-1])


def test_the_station_starts_as_its_own_user_with_a_real_time_gate_and_a_console():
    run("systemctl", "restart", "pillsight")
    assert Path(f"/proc/{gate()}").owner() == "pillsight"
    with urlopen("http://127.0.0.1:8080/") as page:
        assert page.status == 200
    assert "The station is running." in run("journalctl", "-u", "pillsight")


def test_an_idle_line_keeps_its_heartbeat_and_outlasts_the_watchdog():
    main = unit("MainPID")
    time.sleep(20)
    assert levels_during(HEARTBEAT, 4) == {False, True}
    assert (unit("MainPID"), level(ACTUATOR), level(FAULT)) == (main, True, False)


def test_a_good_capsule_is_let_through_and_a_bad_one_is_not():
    assert send_part()[0]
    show("bad")
    pulsed, reasons = send_part()
    assert not pulsed
    assert "no_frame" not in reasons
    assert "late" not in reasons


def test_a_killed_gate_lets_go_of_its_pins_and_the_fault_outlasts_the_restart():
    main = unit("MainPID")
    os.kill(gate(), signal.SIGKILL)
    eventually(lambda: not level(READY) and level(ACTUATOR))
    eventually(lambda: unit("MainPID") != main and unit("ActiveState") == "active" and level(FAULT))
    assert levels_during(HEARTBEAT, 4) == {False}
    recover()


def test_a_frozen_station_is_restarted_by_the_watchdog():
    main = unit("MainPID")
    os.kill(int(main), signal.SIGSTOP)
    eventually(lambda: unit("MainPID") not in (main, "0"))
    assert "Watchdog timeout" in run("journalctl", "-u", "pillsight")
    recover()


def test_an_upgrade_keeps_the_records_and_starts_the_new_release():
    release, parts = Path("/opt/pillsight/current").resolve(), query("SELECT part FROM parts")
    result = install()
    assert result.stdout.endswith("Installed.\n"), result
    assert not release.exists()
    assert unit("ActiveState") == "active"
    assert query("SELECT part FROM parts") == parts != []


def test_a_stop_is_clean_and_leaves_every_output_inactive():
    run("systemctl", "stop", "pillsight")
    assert unit("Result") == "success"
    assert [level(pin) for pin in (ACTUATOR, HEARTBEAT, READY, FAULT)] == [True, False, False, False]


def test_the_selftest_passes_under_sudo_from_a_private_folder():
    configure(CONFIG, camera=V4L2, **{', pull = "active"': ""})
    assert "ok       camera" in run("pillsight-station", "selftest", "--unattended", CONFIG, cwd="/root")


def test_the_doctor_finds_the_chip_the_camera_and_real_time_under_sudo():
    report = subprocess.run(["pillsight-station", "doctor"], cwd="/root", text=True, capture_output=True).stdout
    Path("/dev/ttyS0").write_text(f"\n{report}")
    for finding in "available on gpiochip15", "The camera opens", "The gate can run in real time", "ms a part here":
        assert finding in report
    assert "The check failed" not in report
    assert Path(report.split()[-1]).stat().st_size


def test_the_sandbox_admits_a_v4l2_camera():
    restart_with(camera=V4L2, window_ms="crop = [0, 0, 480, 360], window_ms")
    pulsed, reasons = send_part()
    assert not pulsed
    assert "no_frame" not in reasons


def test_the_sandbox_admits_aravis_and_usb_devices():
    restart_with(camera=GENICAM, window_ms="exposure_us = 10000, window_ms")  # under which its stripes move
    pulsed, reasons = send_part()
    assert not pulsed
    assert "no_frame" not in reasons
    assert "char-usb_device rw" in unit("DeviceAllow") or unit("DevicePolicy") == "auto"
    assert Path("/proc/sys/net/core/rmem_max").read_text() == "33554432\n"


@pytest.mark.skipif(BOARD != "pi", reason="for a Pi")
def test_the_sandbox_admits_lgpio_and_libcamera():
    (CHECK / "cpuinfo").write_text(Path("/proc/cpuinfo").read_text() + "Revision\t: d04170\n")
    (CHECK / "shim").mkdir()
    (CHECK / "shim/sitecustomize.py").write_text(
        "import sys\nif '--multiprocessing-fork' in sys.argv: import virtual_camera"
    )
    (DROP_INS / "virtual.conf").write_text(
        f"[Service]\nBindReadOnlyPaths={CHECK}/cpuinfo:/proc/cpuinfo\nDeviceAllow=/dev/udmabuf rw\n"
        f"Environment=PYTHONPATH={CHECK}/shim:{CHECK}/source/scripts/platforms\n"
    )
    camera = 'driver = "picamera2", size = [480, 360]'
    restart_with(pins='driver = "gpiozero"', camera=camera)
    pulsed, reasons = send_part()
    assert not pulsed
    assert "no_frame" not in reasons
    assert levels_during(HEARTBEAT, 4) == {False, True}
