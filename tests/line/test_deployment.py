"""A station that is killed during a deployment comes back with a whole recipe, old or new."""

import itertools
import os
import subprocess
import sys
from contextlib import suppress

import pytest

from hw.sim.wire import spare_port
from models.recipe import read_recipe
from models.refusal import Refusal
from tests.line.plant import Plant
from tests.models import dots
from tests.waiting import wait_until
from tools.remote.client import logged_in


def connect(plant):
    return logged_in(f"http://127.0.0.1:{plant.config.console.port}", "demo", str, None)


def start_doomed(plant, step):
    """Returns the version that it runs, having seen that version pass good parts and reject a bad one."""
    command = [sys.executable, "-m", "tests.line.doomed", str(step), "run", plant.file]
    with plant.log.open("wb") as log:
        plant.process = subprocess.Popen(command, stdout=log, stderr=log, env=os.environ | dots.ENVIRONMENT)
    wait_until(lambda: "is running" in plant.log.read_text() or plant.process.poll() is not None)
    with connect(plant) as station:
        if alarms := [code for code in station.get("/api/status")["alarms"] if code != "no_priority"]:
            assert alarms == ["unchecked_stop"]
            station.post("/api/alarms/clear", shown=alarms[0])
        if not plant.landed:
            station.post("/api/batch/start", lot="L1")
        assert station.get("/api/status")["mode"] == "batch"
        passed = len(plant.good_bin)
        plant.run(4)
        assert [part.defective for part in plant.good_bin[passed:]] == [False] * 3
        version = station.get("/api/status")["recipe"]["version"]
    with plant.records() as records:
        assert records.batches.current().recipe_version == version
        assert [batch.lot for batch in records.batches.page()] == ["L1"] * len(records.recipes.history())
        assert records.audit.verify().problem is None
    for file in plant.folder.glob("data/recipes/*.recipe"):
        assert read_recipe(file).version == file.stem
    return version


def deployments(folder, steps):
    """Whether it runs the "old" or the "new" recipe after a kill at each step, until a deployment has no such step."""
    with Plant(folder, station={"automatic_lot": None}, console={"port": spare_port(), "demo": True}) as plant:
        old = start_doomed(plant, steps[0])
        for step, following in itertools.pairwise([*steps, "never"]):
            new = dots.recipe(name=f"step {step}")
            with suppress(Refusal), connect(plant) as station:
                station.upload("/api/recipes", new.to_bytes(), name="dots")
                return
            plant.process.wait(60)
            now = start_doomed(plant, following)
            yield {old: "old", new.version: "new"}[now]
            old = now


def test_a_kill_while_the_file_is_written_or_the_switch_is_recorded_leaves_a_whole_recipe(tmp_path):
    assert list(deployments(tmp_path, ["fsync", "end", "activate", "_switch"])) == ["old", "old", "old", "new"]


@pytest.mark.slow
def test_a_kill_at_every_step_leaves_the_old_recipe_up_to_one_point_and_the_new_one_after_it(tmp_path):
    outcomes = list(deployments(tmp_path, range(1, 200)))
    assert [recipe for recipe, _ in itertools.groupby(outcomes)] == ["old", "new"]
    assert len(outcomes) < 199
