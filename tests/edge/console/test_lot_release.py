"""A lot in Chromium, from its first challenge test to its signed release, among long names and full lists."""

import shutil
import subprocess

import pytest
from playwright.sync_api import expect

from edge.access.roles import Role
from edge.simulation.operator import SimulatedOperator
from models.inspector import with_references
from models.recipe import Recipe
from tests.edge.console.browser import at_both_sizes
from tests.edge.console.floor import CAPSULES, PASSWORD, open_floor
from tests.models import dots
from tests.waiting import wait_until

LOT = "2027/B4 <i>Amoxicillin</i> & clavulanic acid 875-125 mg for export 000123"
QA, BOTH = "Margrethe Vestergaard-Abildgaard of Quality", "Engineer and QA"
EARLIER_LOTS = 55


@pytest.fixture
def floor(tmp_path):
    with open_floor(tmp_path) as floor:
        floor.reset()
        with floor.records.database.transaction():
            for number in range(EARLIER_LOTS):
                floor.records.batches.start(f"Earlier {number}", "dots", CAPSULES.version, "operator")
                floor.records.batches.end("operator")
        yield floor


def become(person, name):
    person.open("about:blank")  # a live page would notice the lost login, and leave by itself
    person.page.context.clear_cookies()
    person.log_in(name)
    person.sees(name, "nav.rail")


def confirm(person, button):
    person.press(button)
    expect(person.page.locator("dialog[open]")).to_have_count(0)


def sign(person, button, reason="", password=PASSWORD, screen=None):
    if not person.page.locator("dialog[open]").count():
        person.press(button)
    person.page.locator("dialog[open] [name=why]").fill(reason)
    person.fill("Your password", password)
    person.sees("Signed by", screen=screen)
    person.press("Sign")


def challenge(person, floor, announced):
    """The simulated operator feeds as many bad parts as are announced."""
    person.press("Challenge test")
    person.fill("Number of bad parts", str(announced))
    confirm(person, "Start")
    wait_until(lambda: (test := floor.records.challenges.current()) and test.caught == announced)


def end_challenge(person):
    person.press("End challenge test")
    confirm(person, "End test")


@at_both_sizes(usual="touch")
def test_a_lot_with_a_failed_test_and_a_new_recipe_is_released_on_one_record(person, floor, tmp_path):
    records, plant = floor.records, floor.plant
    become(person, "operator")
    person.press("Start batch")
    person.fill("Lot number", LOT)
    confirm(person, "Start")
    person.sees("Running", "#banner")
    plant.run(4)
    floor.users.add(QA, [Role.QA], PASSWORD, "test")
    floor.users.add(BOTH, [Role.ENGINEER, Role.QA], PASSWORD, "test")

    challenge(person, floor, 1)
    SimulatedOperator(plant.config).feed_challenge_parts(1)  # one too many
    wait_until(lambda: records.challenges.current().seen == 2)
    end_challenge(person)
    person.press("Clear alarm")
    person.page.locator("dialog[open] [name=why]").fill("One part too many was fed")
    confirm(person, "Clear")
    wait_until(lambda: not floor.station.alarms.faults and plant.output("heartbeat"))
    challenge(person, floor, 1)
    end_challenge(person)
    person.sees("Running", "#banner")

    limits = {"limits": {"spots": 4.25, "length": 0.03}, "threshold": 1.8}
    manifest = CAPSULES.manifest.model_copy(update={"settings": limits})
    looser = dots.taught_by("teacher", with_references(Recipe(manifest, {}), [(dots.capture(), None)]))
    become(person, BOTH)
    person.go("Set-up", "Recipes")
    person.press("Upload recipe")
    person.page.get_by_label("Recipe file").set_input_files(
        {"name": "dots.recipe", "mimeType": "", "buffer": looser.to_bytes()}
    )
    person.fill("Reason", "A new shade of gelatin")
    person.sees("waits for QA", screen="upload")
    confirm(person, "Check and send to QA")
    person.sees("awaits QA's approval", screen="recipes-waiting")
    person.go(looser.version)
    sign(person, "Approve")
    person.sees("cannot approve it")
    assert records.recipes.active().version == CAPSULES.version

    become(person, QA)
    person.go("Records", "Approvals")
    person.sees("Awaits approval", screen="approvals")
    person.go(looser.version)
    person.sees("none → 1.8", screen="dossier")
    sign(person, "Approve", "Evaluated on 300 parts", screen="approve")
    person.sees("is approved")

    become(person, "engineer")
    person.go("Records", "Approvals", looser.version)
    person.press("Use")
    person.sees("ends the running batch", screen="use")
    confirm(person, "Switch")
    person.sees("now runs")
    plant.run(4)
    person.go("Line")
    person.press("End batch")
    confirm(person, "End")
    wait_until(lambda: records.batches.current() is None)

    become(person, QA)
    person.go("Records")
    person.sees("2 batches", screen="lots")
    person.fill("Lot number", "b4")
    with person.page.expect_navigation():
        person.press("Find")
    expect(person.page.locator("tbody tr")).to_have_count(1)
    person.go("Amoxicillin")
    record = person.page.frame_locator("iframe")
    expect(record.locator(".attention")).to_contain_text("failed during the lot")
    person.sees("Awaits QA", screen="lot")
    sign(person, "Release", "The failure was a feeding slip", password="not the password", screen="release")
    person.sees("nothing was signed")
    sign(person, "Release")
    person.sees("Say why")
    sign(person, "Release", "The failure was a feeding slip")
    person.sees("Released", ".subject", screen="released")

    events = [
        "run by operator: 1 expected, 2 seen",
        f"to dots {looser.version}, by engineer",
        "Reason: A new shade of gelatin",
        f"Approve recipe: signed by {QA}",
        f"Release lot: signed by {QA}",
        "One part too many was fed",
        "8 seen = 6 passed + 2 rejected",
        f"End of the record of lot {LOT}",
    ]
    for event in events:
        expect(record.locator("body")).to_contain_text(event)
    expect(record.get_by_role("row").filter(has_text="During")).to_contain_text(["FAILED", "Passed"])
    expect(record.get_by_role("row").filter(has_text="upload recipe")).to_contain_text(BOTH)

    frame = person.page.frames[1]
    frame.evaluate("() => { window.print = () => (document.title = 'printed') }")
    person.press("Print")
    assert frame.title() == "printed"
    address = frame.url

    person.go("Audit trail")
    person.press("Verify")
    person.sees("all that was signed", screen="audit-full")
    person.page.get_by_label("Person").select_option(QA)
    person.fill("Day", person.page.locator("td time").first.inner_text()[:10])
    person.fill("Action", "SIGN:")
    with person.page.expect_navigation():
        person.press("Find")
    expect(person.page.locator("tbody tr")).to_contain_text(["release lot", "approve recipe"])
    expect(person.page.locator("tbody tr")).to_have_count(2)
    person.sees("SHA-256", screen="audit-filtered")
    person.go("Batches")
    person.sees("Earlier 54", screen="batches-full")
    person.go("Amoxicillin")
    person.sees("Whole lot", screen="batch")

    if not shutil.which("pdftotext"):
        pytest.skip("All but the printing passed: pdftotext is not installed")
    person.open(address)
    person.page.pdf(path=tmp_path / "lot.pdf", format="A4")
    printed = subprocess.run(
        ["pdftotext", "-raw", tmp_path / "lot.pdf", "-"], capture_output=True, text=True, check=True
    ).stdout
    shown = person.page.locator("body").inner_text()
    pages = printed.split("\f")[:-1]
    assert len(pages) > 1
    assert all(f"Page {number} of {len(pages)}" in page and LOT in page for number, page in enumerate(pages, 1))
    assert [event for event in events if "".join(event.split()) not in "".join(printed.split())] == []
    assert [word for word in shown.lower().split() if word not in "".join(printed.lower().split())] == []
