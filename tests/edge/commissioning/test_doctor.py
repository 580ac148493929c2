import json
import re
import zipfile
from contextlib import ExitStack, nullcontext
from pathlib import Path
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from edge.cli import app
from tests.edge.desk import BAD, GOOD, Desk
from tests.edge.mqtt.publishing import desk_for, publishing
from tests.hw.headers import HEADER_CHIP, JETSON_LABEL, FakeGpiod
from tests.hw.lenses import FakeAravis, FakePicamera2
from tests.mosquitto import Broker, Subscriber
from tests.waiting import wait_until

EXAMPLES = Path(__file__).parents[3] / "examples"


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    """An empty board, on which a test lays the kernel's files."""
    (root := tmp_path / "root").mkdir()
    monkeypatch.setattr("hw.board.ROOT", root)
    monkeypatch.setattr("hw.pins.chips.DEVICES", root)
    monkeypatch.setattr("edge.commands.commissioning.INSTALLED_CONFIG", root / "station.toml")
    monkeypatch.setattr("edge.commissioning.doctor.computer.WAKINGS", 10)
    monkeypatch.setattr("edge.commissioning.doctor.devices.WATCHED_S", 0.3)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    return root


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


def lay(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")


def doctor(*arguments):
    result = CliRunner().invoke(app, ["doctor", *map(str, arguments)], catch_exceptions=False)
    with zipfile.ZipFile(result.output.split()[-1]) as bundle:
        members = {name: bundle.read(name).decode() for name in bundle.namelist()}
    assert result.exit_code == ("CHANGE" in result.output)
    assert "The check failed" not in result.output
    return result.output, members


def example(folder, name, *changes):
    text = (EXAMPLES / f"{name}.toml").read_text(encoding="utf-8").replace("/var/lib/pillsight", "data")
    for old, new in changes:
        assert old in text
        text = text.replace(old, new)
    (path := folder / "station.toml").write_text(text, encoding="utf-8")
    return path


def header(monkeypatch, stack, label=None, lines=54, held=()):
    chips = FakeGpiod(monkeypatch, stack)
    chips.labels[HEADER_CHIP] = label or chips.labels[HEADER_CHIP]

    def chip(path):
        info = SimpleNamespace(label=chips.labels[int(path.rpartition("gpiochip")[2])], num_lines=lines)
        line = lambda offset: SimpleNamespace(used=offset in held, consumer="spi0 CS0")  # noqa: E731
        return nullcontext(SimpleNamespace(get_info=lambda: info, get_line_info=line))

    monkeypatch.setattr("gpiod.Chip", chip)
    monkeypatch.setattr("gpiod.request_lines", None)  # no pin may be claimed


def test_without_a_configuration_the_board_alone_is_examined():
    report, members = doctor()
    subjects = {line.split()[1].rstrip(":") for line in report.splitlines()[:-1]}
    assert subjects == {"configuration", "system", "pins", "camera", "clocks", "priority", "disk", "heat"}
    assert members["report.txt"] in report
    assert "numpy==" in members["packages.txt"]


def test_a_hot_underfed_pi_with_a_pin_in_use_is_told_what_to_change(tmp_path, root, monkeypatch, stack):
    lay(root, {
        "proc/device-tree/model": "Raspberry Pi 5 Model B Rev 1.0\0",
        "sys/class/thermal/thermal_zone0/temp": 81500,
        "sys/module/pinctrl_rp1/parameters/persist_gpio_outputs": "Y",
        "sys/devices/system/cpu/cpufreq/policy0/scaling_governor": "powersave",
        "sys/class/video4linux/video0/name": "rp1-cfe-csi2_ch0",
        "bin/vcgencmd": "#!/bin/sh\necho throttled=0x50000",
    })  # fmt: skip
    (root / "bin/vcgencmd").chmod(0o755)
    monkeypatch.setenv("PATH", str(root / "bin"))
    monkeypatch.setattr("hw.board.device_of", lambda folder: "mmcblk0p2")
    header(monkeypatch, stack, held=[12])
    lens = FakePicamera2(monkeypatch, stack, tmp_path)
    lens.sensor_format = "SBGGR10_CSI2P"
    report, _ = doctor(example(tmp_path, "capsule-line", ("[1456, 1088]", "[320, 180]")))
    for expected in (
        r"ok +system: Raspberry Pi 5 Model B Rev 1.0 with",
        r"ok +pins: .*gpiochip15 pinctrl-rp1",
        r"CHANGE +pins: Pin 12 \(reject_sensor\) is held by spi0 CS0",
        r"CHANGE +pins: A killed station's outputs would stay on",
        r"ok +camera: V4L2 devices: video0 rp1-cfe",
        r"ok +camera: Cameras for picamera2: imx296",
        r"CHANGE +camera: Only 0 whole frames came",
        r"advice +priority: .*powersave",
        r"advice +disk: That is an SD card",
        r"advice +heat: The processor is at 82 °C",
        r"advice +heat: Since boot, the supply was too low and it was throttled",
    ):
        assert re.search(expected, report), report
    assert lens.tuning["rpi.contrast"]["ce_enable"] == 0


def test_a_jetson_s_missing_resistors_pins_and_current_are_named_and_its_camera_is_timed(
    tmp_path, root, monkeypatch, stack
):
    lay(root, {"sys/class/hwmon/hwmon3/oc3_event_cnt": 379})
    lay(root / "sys/devices/system/cpu", {"online": "0-3", "present": "0-5"})
    header(monkeypatch, stack, JETSON_LABEL, lines=140)
    FakeAravis(monkeypatch, stack, tmp_path)
    changes = ("external_pulls = true", ""), ("device = 0", 'device = "Fake_1"'), ("[1280, 960]", "[320, 180]")
    report, _ = doctor(example(tmp_path, "pouch-station", *changes, ("triggered = true", "")))
    for expected in (
        r"CHANGE +configuration: pins.trigger has no effect",
        r"CHANGE +pins: sensor has pin 144, but tegra234-gpio has only 140",
        r"CHANGE +pins: A Jetson cannot pull its inputs",
        r"advice +system: Some cores are switched off",
        r"ok +camera: Cameras for genicam: Fake_1",
        r"camera: It gives [\d.]+ frames/s",
        r"camera: Frames arrive within",
        r"advice +heat: Since boot, it drew too much current",
    ):
        assert re.search(expected, report), report


def test_a_running_station_keeps_its_connection_and_is_told_of_its_broker_s_limits(tmp_path):
    with (
        Broker(tmp_path, "allow_anonymous true\nretain_available false\nmax_packet_size 20000") as broker,
        desk_for(broker, tmp_path, sparkplug_group="Packaging", sparkplug_host="scada") as desk,
        Subscriber(broker) as plant,
        publishing(desk) as publisher,
    ):
        wait_until(lambda: not publisher.warnings)
        report, _ = doctor(desk.file)
        assert all(json.loads(payload)["online"] for topic, payload in plant.received if topic.endswith("status"))
    for expected in (
        r"ok +records: The station is running",
        r"recipes: .*dots needs [\d.]+ ms",
        r"ok +broker: .* with MQTT 5",
        r"advice +broker: It keeps no retained",
        r"advice +broker: It limits packets to 20000",
        r"advice +broker: The Sparkplug host scada has not said",
    ):
        assert re.search(expected, report), report


def test_the_bundle_holds_counts_and_alarms_and_no_patient_data_person_or_secret(tmp_path):
    with Broker(tmp_path, "allow_anonymous false") as broker:
        mqtt = {"broker": broker.url, "user": "line-user", "password": "hunter2"}
        camera = {"pipeline": "rtspsrc location=rtsp://admin:letmein@127.0.0.1/"}
        with Desk(tmp_path, needs_order=True, mqtt=mqtt, camera=camera) as desk:
            desk.order("POUCH-7731,024503,1")
            desk.scan("POUCH-7731", BAD)
            desk.send(GOOD)
            desk.records.alarms.begin("cover_open")
            desk.records.alarms.end("cover_open", "ada", "Mrs Smith's pouch jammed")
            desk.records.alarms.begin("sensor_blocked")
        report, members = doctor(desk.file, "--bundle", tmp_path / "report.zip")
    assert re.search("CHANGE +broker: .*Check the user and the password", report)
    assert re.search("CHANGE +records: The alarm sensor_blocked is on", report)
    stored, settings = json.loads(members["records.json"]), json.loads(members["configuration.json"])
    assert (stored["totals"]["batch"]["seen"], stored["alarms"][-1]["code"]) == (2, "cover_open")
    assert (settings["gate"]["wiring"], settings["mqtt"]["keepalive_s"]) == ("accept", 10)
    everything = "".join(members.values())
    for private in "POUCH-7731", "024503", "Smith", '"ada"', "hunter2", "line-user", "letmein":
        assert private not in everything


def test_a_broken_configuration_is_explained_and_the_board_is_still_examined(tmp_path):
    report, members = doctor(example(tmp_path, "capsule-line", ("[belt]", '[belt]\npasword = "hunter2"')))
    assert re.search(r"CHANGE +configuration: .*belt\.pasword is not a setting", report)
    assert "system:" in report
    assert "hunter2" not in "".join(members.values())
