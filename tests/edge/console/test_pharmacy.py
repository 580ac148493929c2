"""A pharmacy's day in Chromium, from its packer's own file to a complaint, and who may see its patients."""

import csv
import re
import time
from contextlib import ExitStack

import numpy as np
import pytest
import zxingcpp
from playwright.sync_api import expect

from edge.config.sections import read_config
from edge.simulation.line import with_port
from hw.images import write_image
from hw.sim.wire import spare_port
from tests.edge.console.browser import at_both_sizes
from tests.edge.console.floor import Floor, quick_hashing
from tests.line.plant import Plant
from tests.models import dots
from tests.waiting import wait_until

SHAPE = (96, 192, 3)
LAYOUT = """
[[order_files]]
names = "*.txt"
format = "headerless"
delimiter = "|"
width = 9
date_order = "dmy"
columns = { pouch = 1, item = 2, quantity = 3, lot = 4, patient = 5, ward = 7, dose_time = [8, 9] }
"""
PACKERS_FILE = """\
{0}0||0||Lovelace, Ada|1815-12-10|East||
{0}1|dot|2|AB-12|Lovelace, Ada|1815-12-10|East|04/01/2027|08:00
{0}2|dot|2|AB-12|Lovelace, Ada|1815-12-10|East|04/01/2027|20:00
{0}3|dot|2|AB-13|Lovelace, Ada|1815-12-10|East|05/01/2027|08:00
"""


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pharmacy")
    write_image(folder / "strips" / "good" / "a", dots.capture(shape=SHAPE))
    sections = {
        "station": {"automatic_lot": None, "orders": "orders"},
        "simulation": {"feeds": {"strips": {"photographs": "strips"}}},
        "console": {"port": spare_port()},
    }
    with ExitStack() as stack:
        stack.enter_context(quick_hashing())
        plant = stack.enter_context(Plant(folder, **sections))
        plant.file.write_text(plant.file.read_text(encoding="utf-8") + LAYOUT, encoding="utf-8")
        plant.config = with_port(read_config(plant.file), plant.line.port)
        floor = Floor(plant, stack.enter_context(plant.station()), stack)
        floor.station.deploy(dots.recipe(needs_order=True, shape=SHAPE), "strips", "test")
        floor.station.start_batch("P1", "test")
        yield floor


@pytest.fixture
def floor(running):
    return running


def send(floor, pouch, holding):
    """Its label has its number, and the patient's own code beside it. Returns whether it reached the good bin."""
    capture, scans = dots.capture(dots=holding, shape=SHAPE), len(floor.scans_of(pouch))
    capture[2:] = 255
    for left, text in (10, pouch), (110, "PATIENT 4711"):
        code = zxingcpp.create_barcode(text, zxingcpp.BarcodeFormat.DataMatrix, force_square=True)
        printed = np.asarray(zxingcpp.write_barcode_to_image(code, scale=3))
        capture[10 : 10 + len(printed), left : left + len(printed)] = printed[..., None]
    np.save(file := floor.plant.folder / f"{pouch}-{scans}.npy", capture)
    floor.plant.wait_for_purge()
    part = floor.plant.send_by_hand(file)
    wait_until(lambda: len(parts := floor.scans_of(pouch)) > scans and parts[0].pictures)
    return part in floor.plant.good_bin


def become(person, name):
    person.page.context.clear_cookies()
    person.log_in(name)
    person.sees(name, "nav.rail")


def scan_by_hand(person, text):
    with person.page.expect_navigation():
        person.reader_types(*text, "Enter")


def decide(person, button, reason=""):
    expect(person.page.get_by_role("button", name=button)).to_be_enabled()
    person.fill("Reason or note", reason)
    person.press(button)


@at_both_sizes(usual="touch")
def test_a_strip_goes_from_the_packers_file_to_its_results_and_a_complaint_is_answered(person, floor):
    stem, orders = {"touch": "70", "desktop": "80"}[person.size], floor.station.config.station.orders
    header, right, short, doubtful = (f"{stem}{place}" for place in range(4))
    rows = PACKERS_FILE.format(stem).splitlines(keepends=True)
    with (orders / f"Lovelace {stem}.txt").open("w", buffering=1) as file:
        file.writelines(rows[:-1])
        time.sleep(1.5)  # the packer is slow, and its file must not be read meanwhile
        assert not floor.records.orders.known([header])
        file.write(rows[-1])
    wait_until(lambda: floor.records.orders.known([doubtful]))
    bins = [send(floor, *each) for each in ((header, 0), (right, 2), (doubtful, 9), (short, 1))]
    assert bins == [True, True, False, False]

    become(person, "technician")
    person.go("Pouches")
    person.sees(doubtful, ".order")
    person.sees("Cannot confirm", ".order", "doubt")  # which the table of counts does not say
    scan_by_hand(person, short)
    person.sees("Lovelace, Ada · East · 2027-01-04 20:00", ".order", "technician")
    expect(person.page.get_by_role("button", name="Accept")).to_have_count(0)
    decide(person, "Repair")
    person.sees(doubtful, ".order")
    assert send(floor, short, 2)

    become(person, "pharmacist")
    person.go("Pouches")
    decide(person, "Discard")
    person.sees("needs sign-off", ".order", "sign-off")
    decide(person, "Sign off")
    person.sees("Nothing to review")
    scan_by_hand(person, doubtful)
    person.sees("Discarded", "#pouch-state", "correct")
    decide(person, "Accept")
    person.sees("Give a reason")
    decide(person, "Accept", "I tapped the wrong button")
    person.sees("Accepted", "#pouch-state")
    person.go(re.compile(r"Strip \d"))
    person.sees("Released", ".tools", "released")
    person.press("Send out")
    person.press("It has left")
    person.sees("Left", ".tools")

    def results():
        texts = (file.read_text(encoding="utf-8").splitlines() for file in orders.glob("results/strip-*.csv"))
        found = [row for text in texts for row in csv.DictReader(text) if row["pouch"].startswith(stem)]
        return [(row["pouch"], row["state"], row["reason"]) for row in found if row["strip_state"] == "left"]

    assert wait_until(results) == [
        (header, "passed", ""),
        (right, "passed", ""),
        (short, "accepted", ""),
        (doubtful, "accepted", "I tapped the wrong button"),
    ]

    person.go("Find")
    person.fill("Patient", "ada lovelace")
    person.fill("Dose date and time", "2027-01-04 20:00")
    person.press("Find")
    person.sees(short, "table", "complaint")
    expect(person.page.locator("tbody").get_by_text(right)).to_have_count(0)
    person.go(short)
    happened = ["Ordered", "Scanned", "Sent for repair", "Scanned", "Accepted", "Its strip left"]
    expect(person.page.locator(".history b")).to_have_text(happened)
    expect(person.page.locator(".history img")).to_have_count(2)
    person.sees_picture(".history img")
    person.sees("Missing", ".history", "history")
    expect(person.page.get_by_role("button", name="Discard")).to_have_count(0)


def test_only_pharmacy_staff_see_a_patient_or_a_pouchs_picture(floor):
    technician, orders = floor.visitor("technician"), PACKERS_FILE.format("90").replace("Lovelace", "Hopper")
    strip = floor.visitor("pharmacist").post("/api/orders?file=Hopper.txt", content=orders).json()["strip"]
    send(floor, "901", 1)
    [pouch] = technician.get("/api/pouches?patient=hopper&dose_time=2027-01-04+08:00").json()["items"]
    picture = f"/api/parts/{pouch['part']}/found.jpg"
    pages = ["/strips", f"/strips/{strip}", "/orders", "/pouches?pouch=901", f"/pouches/{pouch['id']}"]
    answers = [f"/api{page}" for page in [*pages, "/reviews", f"/strips/{strip}/pouches"]]
    assert all("Hopper" in technician.get(address).text for address in [*pages, *answers])
    assert (technician.get(picture).status_code, "data:image" in technician.get("/").text) == (200, True)
    batch = floor.records.batches.current().id
    others = [
        "/",
        "/rejects",
        "/api/audit.csv",
        f"/api/strips/{strip}/results.csv",
        f"/api/batches/{batch}/report.html",
    ]
    capture = wait_until(lambda: floor.records.stored.get(pouch["part"]).files)[0].relative_to(floor.records.folder)
    for role in "operator", "engineer", "read-only":
        visitor = floor.visitor(role)
        for address in *pages, *answers, *others:
            text = visitor.get(address).raise_for_status().text
            assert [word for word in ("Hopper", "East", "data:image/jpeg") if word in text] == [], address
        for address in picture, f"/api/files/{capture}", "/api/pouches?patient=hopper", "/api/pouches.csv?lot=AB-12":
            assert visitor.get(address).status_code == 403
    recall = list(csv.DictReader(technician.get("/api/pouches.csv?lot=ab-13&patient=hopper").text[1:].splitlines()))
    assert [(row["pouch"], row["patient"], row["lot"]) for row in recall] == [("903", "Hopper, Ada", "AB-13")]
    technician.post(f"/api/reviews/{pouch['revision']}", data={"pouch": "901", "decision": "repair"}).raise_for_status()


def test_set_up_shows_what_lies_under_the_camera_only_to_pharmacy_staff(floor):
    pharmacist, engineer, operator = map(floor.visitor, ("pharmacist", "engineer", "operator"))
    pharmacist.post("/api/orders?file=a.txt", content=PACKERS_FILE.format("80")).raise_for_status()
    operator.post("/api/batch/end").raise_for_status()
    engineer.post("/api/setup/start", data={"product": "anything"}).raise_for_status()
    engineer.post("/api/setup/collect", data={"label": "good"}).raise_for_status()
    floor.send("801", holding=2)
    wait_until(floor.setup.counts)
    for page in "/setup", "/":
        wait_until(lambda page=page: "data:image/jpeg" in pharmacist.get(page).text)
    for visitor, page in (engineer, "/setup"), (engineer, "/calibration"), (engineer, "/"), (operator, "/"):
        text = visitor.get(page).raise_for_status().text
        assert ("data:image/jpeg" in text, "needs a pharmacy role" in text) == (False, True), page
    assert "Sharpness" in engineer.get("/setup").text
    [file] = pharmacist.get("/api/teaching").json()["files"]
    for address in "/api/teaching", f"/api/files/{file['place']}":
        assert (pharmacist.get(address).status_code, engineer.get(address).status_code) == (200, 403)
