"""The installer, in a chroot where it has run once. These run in order, and leave the machine ready to boot."""

import subprocess
from pathlib import Path

import pytest
from machine import BOARD, CHECK, CONFIG, DATA, VIEWS, configure, install, show

from hw.images import find_images, read_image, write_image
from models.inspector import Inspector
from models.recipe import read_recipe

RELEASES, BOOT = Path("/opt/pillsight/releases"), Path("/boot/firmware")


@pytest.mark.skipif(BOARD != "pi", reason="for a Pi")
def test_a_pi_keeps_the_numpy_that_its_picamera2_was_built_for():
    program = "import numpy, simplejpeg; print(numpy.__file__)"
    assert subprocess.check_output(["/opt/pillsight/current/bin/python", "-c", program]).startswith(b"/usr/lib/")


@pytest.mark.skipif(BOARD != "jetson", reason="for a Jetson")
def test_a_jetson_gets_numpy_1_and_the_system_s_gstreamer_and_a_unit_that_admits_argus():
    program = "import numpy, hw.cameras.gstreamer; print(numpy.__version__)"
    assert subprocess.check_output(["/opt/pillsight/current/bin/python", "-Ic", program]).startswith(b"1.")
    assert Path("/etc/systemd/system/pillsight.service.d/jetson.conf").exists()


def test_no_wiring_is_assumed_and_the_records_are_private():
    assert not CONFIG.exists()
    assert (DATA.owner(), DATA.stat().st_mode & 0o777) == ("pillsight", 0o710)
    assert Path("/opt/pillsight/current/share/pillsight/examples/capsule-line.toml").exists()


def test_a_second_run_takes_a_configuration_and_sets_the_boot_options_once(tmp_path):
    result = install(configure(tmp_path / "station.toml"))
    assert result.returncode == 0, result
    assert len(list(RELEASES.iterdir())) == 1
    assert ("reboot" in result.stdout) == BOOT.exists() == (BOARD == "pi")
    if BOARD != "pi":
        return
    assert (BOOT / "config.txt").read_text() == "[cm5]\ndtoverlay=dwc2\n\n[all]\ninclude pillsight.txt\n"
    assert "dtparam=strict_gpiod\ngpio=17=ip,pu\ngpio=27=ip,pd" in (BOOT / "pillsight.txt").read_text()


def test_a_bad_configuration_changes_nothing(tmp_path):
    before = CONFIG.read_text(), list(RELEASES.iterdir())
    result = install(configure(tmp_path / "station.toml", **{"good_bin_mm = 300": "good_bin_mm = 151"}))
    assert result.returncode == 2
    assert "good_bin_mm" in result.stderr
    assert (CONFIG.read_text(), list(RELEASES.iterdir())) == before


def test_the_release_tells_good_capsules_from_bad_ones_for_the_camera_to_show():
    inspector = Inspector(read_recipe(CHECK / "samples/capsules.recipe"))
    for kind, folder in ("good", "good"), ("bad", "foreign"):
        captures = map(read_image, find_images(CHECK / "samples/capsules/test" / folder))
        judged = ((capture, inspector.inspect([capture])) for capture in captures)
        chosen = [
            capture for capture, verdict in judged if verdict.passed == (kind == "good") and not verdict.unverified
        ]
        assert len(chosen) >= VIEWS
        for number in range(VIEWS):
            write_image(CHECK / f"{kind}-{number}", chosen[number])
    show("good")
