"""Judge, learn, compare and approve, as the manual tells it: on a station with its people, and in the demo."""

import json
import re
import shlex
import subprocess
import sys
import time

import httpx
import numpy as np
import pytest
from typer.testing import CliRunner

from edge.access.roles import Role
from hw.sim.capsules import CapsuleProduct
from hw.sim.line import LinePart
from hw.sim.wire import spare_port
from models.recipe import read_recipe
from tests.edge.console.browser import SIZES, Person, on_screen
from tests.edge.console.floor import PASSWORD, open_floor
from tests.models.parts import captures, print_only_recipe
from tests.waiting import wait_until
from tools import cli
from tools.teach.sources import scratch_files

MARKS = 8
NEW_LOT = CapsuleProduct().of_another_shade()


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with open_floor(tmp_path_factory.mktemp("floor"), {"capsules": {"parts": "capsules"}}) as floor:
        yield floor


@pytest.fixture(autouse=True)
def few_trials(monkeypatch):
    monkeypatch.setattr("tools.teach.part.certificate.TRIALS", 2)


def pillsight(*words):
    result = CliRunner().invoke(
        cli.app, list(map(str, words)), env={"PILLSIGHT_PASSWORD": PASSWORD}, catch_exceptions=False
    )
    assert result.exit_code == 0, result.output
    return result.stdout


def off_shade(client):
    parts = client.get("/api/parts", params={"limit": 100, "rejects_only": True}).json()["items"]
    return [part["part"] for part in parts if "wrong_shade" in part["reasons"]]


def go_round_the_loop(person, parts, folder, become):
    url = person.url
    for part in parts[-MARKS:]:
        person.page.goto(f"{url}/rejects?part={part}")
        person.press("Was good")
        person.sees("Marked good by", screen="marked")

    advice = pillsight("pull", folder / "judged", "--judged", "--from", url, "--user", "engineer")
    learn, new = shlex.split(re.search("pillsight (learn .*) --out", advice)[1]), folder / "capsules.recipe"
    said = pillsight(*learn, "--out", new)
    assert "Learned a new shade" in said, said

    scratch_files(folder / "week" / "good", captures(5, seed=7, product=NEW_LOT))
    scratch_files(folder / "week" / "print_wrong", captures(2, "print_wrong", product=NEW_LOT))
    passed = json.loads(pillsight("compare", learn[1], new, folder / "week", "--json"))["newly_passed"]
    assert len(passed) >= 4 and {each["truth"] for each in passed} == {"good"}

    assert "must approve" in pillsight("deploy", new, "--to", url, "--user", "engineer", "--why", "A new lot of shells")
    version = read_recipe(new).version
    become("qa")
    person.page.goto(dossier := f"{url}/approval?name=capsules&version={version}")
    person.sees("Limits: Learned shades")
    person.sees("What it catches", screen="learned-dossier")
    person.press("Approve")
    if person.page.get_by_label("Your password").count():
        person.fill("Your password", PASSWORD)
    person.press("Sign")
    person.sees("is approved")
    become("engineer")
    person.page.goto(dossier)
    person.press("Use")
    person.press("Switch")
    person.sees(f"now runs capsules, version {version}")
    person.page.goto(f"{url}/audit?action=change recipe")
    person.sees("Limits: Learned shades: none → 1", screen="learned-audit")


@on_screen("touch")
def test_capsules_of_a_new_shade_are_marked_learned_compared_approved_and_passed(person, floor, tmp_path):
    def become(name):
        person.page.goto("about:blank")  # a live page would go to the login by itself
        person.page.context.clear_cookies()
        person.log_in(name)
        person.page.wait_for_url(f"{floor.url}/")

    def send(capture):
        landed = len(floor.plant.landed)
        np.save(file := tmp_path / f"{landed}.npy", capture)
        floor.plant.wait_for_purge()
        with floor.plant.line.hands_on() as line:
            line.by_hand.append(LinePart("good", False, 15, 50, (file,)))
        return wait_until(lambda: floor.plant.landed[landed:])[0][1]

    floor.station.deploy(print_only_recipe(), "capsules", "test")
    floor.station.start_batch("L1", "test")
    floor.users.add("qa", [Role.QA], PASSWORD, "test")
    assert not any(map(send, captures(MARKS + 4, seed=2, product=NEW_LOT)))
    become("operator")
    go_round_the_loop(person, off_shade(floor.visitor("operator")), tmp_path, become)
    assert any(map(send, captures(4, seed=3, product=NEW_LOT)))


@pytest.mark.slow
def test_the_demo_goes_round_the_loop_too(browser, tmp_path):
    url = f"http://127.0.0.1:{(port := spare_port())}"
    command = [sys.executable, "-m", "tools", "demo", "--new-shade", "--port", str(port)]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as demo,
        httpx.Client(base_url=url, trust_env=False, timeout=60) as client,
    ):
        try:
            assert any(line.startswith("Console:") for line in demo.stdout)
            assert any("To run tablets" in line for line in demo.stdout)
            person = Person(browser.new_context(viewport=SIZES["desktop"]).new_page(), url, "desktop")
            person.page.goto(f"{url}/recipes")
            person.sees("has not been used yet", screen="demo-recipes")
            wait_until(lambda: time.sleep(1) or len(off_shade(client)) > MARKS)
            client.post("/api/approvals/on").raise_for_status()
            go_round_the_loop(person, off_shade(client), tmp_path, lambda name: None)
        finally:
            demo.terminate()
