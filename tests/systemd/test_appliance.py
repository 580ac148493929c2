"""What systemd and the boot loader are told. scripts/check-platforms runs the installer and the unit for real."""

import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from edge.commissioning.check import read_safe_config
from edge.config.boot import firmware_settings, module_settings
from edge.process.systemd import notify
from hw.pins.seam import Output
from hw.priority import REAL_TIME_PRIORITY

PROJECT = Path(__file__).parents[2]
UNIT = PROJECT / "systemd" / "pillsight.service"


@pytest.mark.skipif(sys.platform != "linux", reason="systemd is Linux's")
@pytest.mark.parametrize("abstract", [False, True])
def test_systemd_hears_the_station_and_a_full_socket_does_not_stall_it(tmp_path, monkeypatch, abstract):
    monkeypatch.setenv("NOTIFY_SOCKET", "@" * abstract + str(tmp_path / "s"))
    notify("READY=0")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind("\0" * abstract + str(tmp_path / "s"))
        notify("READY=1")
        for _ in range(1000):
            notify("WATCHDOG=1")
        assert [systemd.recv(99), systemd.recv(99)] == [b"READY=1", b"WATCHDOG=1"]


@pytest.mark.parametrize("name", ["capsule-line", "pouch-station"])
def test_the_examples_pass_their_check_and_reject_without_power(name):
    assert read_safe_config(PROJECT / "examples" / f"{name}.toml").gate.wiring == "accept"


def test_a_pi_boots_with_each_output_inactive_and_its_camera_in_the_right_mode():
    config = read_safe_config(PROJECT / "examples" / "capsule-line.toml")
    pins = config.pins.model_copy(update={"trigger": Output(pin=24, active="low")})
    triggered = config.model_copy(update={"pins": pins, "camera": config.camera.model_copy(update={"triggered": True})})
    assert {"dtparam=strict_gpiod", "gpio=17=ip,pd", "gpio=24=ip,pu"} < set(firmware_settings(triggered))
    assert "dtparam=strict_gpiod" in firmware_settings(None)
    assert [module_settings(each)[-1][-14:] for each in (config, triggered)] == ["trigger_mode=0", "trigger_mode=1"]


def test_the_unit_allows_the_priority_that_the_gate_asks_for():
    assert int(re.search(r"LimitRTPRIO=(\d+)", UNIT.read_text())[1]) >= REAL_TIME_PRIORITY


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is absent")
@pytest.mark.parametrize("extras", [[], ["jetson.conf"]])
def test_the_unit_s_exposure_is_three_or_less(tmp_path, extras):
    unit = tmp_path / UNIT.name
    unit.write_text("".join(path.read_text() for path in (UNIT, *map(UNIT.with_name, extras))))
    audit = subprocess.run(
        ["systemd-analyze", "security", "--offline=true", "--threshold=30", unit], capture_output=True
    )
    assert audit.returncode == 0, audit.stdout.decode()
