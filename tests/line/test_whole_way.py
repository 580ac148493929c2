"""From a station with no recipe to a batch and back, through commands, HTTP and MQTT alone."""

import os
import re
import subprocess
import sys

import httpx
from typer.testing import CliRunner

from hw.images import find_images
from hw.sim.wire import spare_port
from tests.edge.console.floor import PASSWORD
from tests.line.plant import Plant
from tests.mosquitto import Broker, Subscriber
from tests.waiting import wait_until
from tools import cli

TEACHING_PARTS, UNSEEN_PARTS, BATCH_PARTS = 27, 3, 12


def command(program, *words, folder):
    main = {"pillsight": "tools.cli", "pillsight-station": "edge.cli"}[program]
    line = [sys.executable, "-c", f"from {main} import main; main()", *map(str, words)]
    done = subprocess.run(line, cwd=folder, env=os.environ | {"PILLSIGHT_PASSWORD": PASSWORD}, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode()


def in_this_process(*words):
    """For the commands that need the teaching libraries, which are loaded here already."""
    done = CliRunner().invoke(cli.app, list(map(str, words)), catch_exceptions=False)
    assert done.exit_code == 0, done.output


def test_capture_pull_teach_evaluate_deploy_run_a_batch_and_roll_back(tmp_path, monkeypatch):
    monkeypatch.setattr("tools.teach.part.certificate.TRIALS", 2)
    monkeypatch.chdir(tmp_path)
    port = spare_port()
    url = f"http://127.0.0.1:{port}"

    def pillsight(*words):
        return command("pillsight", *words, folder=tmp_path)

    with (
        Broker(tmp_path) as broker,
        Subscriber(broker) as plant_system,
        Plant(
            tmp_path,
            station={"recipe": None, "automatic_lot": None},
            gate={"distance_mm": 500, "good_bin_mm": 820},
            pins={"trigger": {"pin": 25}},
            product={"waive_unseen_print": True},
            simulation={"feed": {"parts": "capsules", "parts_per_s": 10, "defect_rate": 0}},
            mqtt={"broker": f"mqtt://127.0.0.1:{broker.port}", "statistics_s": 0.2},
            console={"port": port},
        ) as plant,
        httpx.Client(base_url=url, verify=False, trust_env=False, timeout=60) as console,
    ):

        def act(path, **form):
            return console.post(f"/api/{path}", data=form).raise_for_status().json()

        command("pillsight-station", "user", "add", plant.file, "qa", folder=tmp_path)
        plant.start()
        act("login", name="qa", password=PASSWORD)
        act("setup/start", product="size-1")
        act("setup/collect", label="good")
        plant.run(TEACHING_PARTS)
        wait_until(lambda: f"<b>{TEACHING_PARTS}</b>" in console.get("/teaching").text)
        act("setup/end")
        assert not plant.good_bin

        assert f"good: {TEACHING_PARTS}" in pillsight("pull", "taught", "--from", url, "--user", "qa")
        (unseen := tmp_path / "unseen" / "good").mkdir(parents=True)
        for path in find_images(tmp_path / "taught" / "good")[:UNSEEN_PARTS]:
            path.rename(unseen / path.name)
        in_this_process("teach", "capsule", "taught/good", "--out", "size-1.recipe", "--print-only")
        in_this_process("evaluate", "size-1.recipe", "unseen", "--report", "report.html")
        assert "<html" in (tmp_path / "report.html").read_text(encoding="utf-8")
        deployed = pillsight("deploy", "size-1.recipe", "--to", url, "--user", "qa")
        first = re.search(r"now runs size-1, version (\w+)", deployed)[1]

        act("batch/start", lot="A-1")
        plant.run(BATCH_PARTS)
        act("batch/end")
        [ended] = wait_until(lambda: [each for each in plant_system.of("events/batch") if each["change"] == "ended"])
        counts = ended["batch"]["counts"]
        assert (ended["batch"]["lot"], ended["recipe"]["version"]) == ("A-1", first)
        assert (counts["seen"], counts["passed"]) == (BATCH_PARTS, len(plant.good_bin))
        assert counts["passed"] > BATCH_PARTS / 2

        in_this_process("tune", "size-1.recipe", "--false-reject-rate", 0.1, "--out", "strict.recipe")
        act_on = ["--user", "qa", "--why", "A trial"]
        assert first not in pillsight("deploy", "strict.recipe", "--name", "size-1", "--to", url, *act_on)
        assert first in pillsight("rollback", "--on", url, *act_on)
        wait_until(lambda: len(plant_system.of("events/recipe")) == 3)
        assert [each["recipe"]["version"] == first for each in plant_system.of("events/recipe")] == [True, False, True]
        assert plant.stop() == 0
