"""Marks in the console, `pull --judged`, and what the audit trail says of the next version."""

import shlex

import pytest

from hw.images import find_images
from models.recipe import read_recipe
from models.refusal import Refusal
from tests.edge.console.floor import CAPSULES, POUCHES, open_floor
from tests.models import dots
from tests.tools.remote.test_stations import pillsight
from tests.waiting import wait_until
from tools.evaluate.truth import read_truth


@pytest.fixture(scope="module")
def floor(tmp_path_factory):
    with open_floor(tmp_path_factory.mktemp("floor")) as floor:
        yield floor


def scanned(floor, pouch):
    wait_until(lambda: floor.scans_of(pouch)[0].files)
    return floor.scans_of(pouch)[0].part


def test_a_marked_reject_is_pulled_with_its_recipe_and_follows_a_corrected_mark(floor, tmp_path):
    batch = floor.reset().station.start_batch("L1", "test").id
    assert "Nothing is there to learn from" in pillsight("pull", tmp_path, "--from", floor.url, "--judged")
    floor.plant.run(4)
    wait_until(lambda: any(part.files for part in floor.records.stored.rejects(batch=batch)))
    part = next(part for part in floor.records.stored.rejects(batch=batch) if part.files).part
    assert floor.visitor("read-only").post(f"/api/parts/{part}/mark", data={"mark": "good"}).status_code == 403
    operator = floor.visitor("operator")
    for mark in "good", "bad":
        operator.post(f"/api/parts/{part}/mark", data={"mark": mark}).raise_for_status()
        said = pillsight("pull", tmp_path, "--from", floor.url, "--judged")
        assert [file.parent.name for file in find_images(tmp_path)] == [mark]
    assert "Marked bad by operator" in operator.get("/rejects", params={"part": part}).text
    learn = next(shlex.split(line) for line in said.splitlines() if "pillsight learn" in line)
    assert learn[2:4] == [str(tmp_path / "running.recipe"), str(tmp_path)]
    assert read_recipe(tmp_path / "running.recipe").version == CAPSULES.version


def test_only_a_pharmacist_marks_or_pulls_pouches(floor, tmp_path):
    floor.reset("pouches").station.start_batch("P1", "test")
    (doubtful, short), orders = floor.orders(2)
    named = orders.replace(b"quantity", b"quantity,patient").replace(b",2\n", b",2,Patient\n")
    floor.records.orders.add(named, "orders.csv", "test")
    floor.scan(doubtful, 9)
    floor.scan(short, 1)
    parts = [scanned(floor, doubtful), scanned(floor, short)]
    for review in floor.records.reviews.queue():
        floor.records.reviews.decide(review.revision, "accept", "pharmacist", "The prescriber agreed")
    refused = floor.visitor("technician").post(f"/api/parts/{parts[1]}/mark", data={"mark": "good"})
    assert "Only a pharmacist" in refused.text
    with pytest.raises(Refusal, match="pharmacy role"):
        pillsight("pull", tmp_path, "--from", floor.url, "--judged")
    said = pillsight("pull", tmp_path, "--from", floor.url, "--judged", user="pharmacist")
    assert "Left out 1 that were accepted against a finding" in said and "--truth" in said
    assert read_truth(tmp_path / "truth.csv") == {f"{parts[0]}-0": None}


def test_the_audit_trail_says_what_a_new_version_changes_from_the_products_last(floor):
    floor.reset()
    new = dots.with_spot_limit(dots.recipe(needs_order=True, name="Generic"), 130)
    floor.station.deploy(new, "pouches", "engineer")
    first, *changes = next(each for each in floor.records.audit.page() if each.action == "change recipe").new.split(
        "\n"
    )
    assert first == f"pouches {new.version}"
    assert {"Items: Generic (dot): none → stocked", "Limits: Spot limit: none → 130"} < set(changes)
    assert f"Teaching: Model: {POUCHES.model_hash} → {new.model_hash}" in changes
