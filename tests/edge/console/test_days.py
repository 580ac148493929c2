"""Each person's day in Chromium, by touch on the 7-inch screen and by mouse and keys on a desktop."""

from playwright.sync_api import expect

from edge.access.roles import Role
from hw.images import find_images
from tests.edge.console.browser import at_both_sizes
from tests.edge.console.floor import CAPSULES, PASSWORD
from tests.models import dots
from tests.waiting import wait_until


@at_both_sizes(usual="touch")
def test_an_operator_runs_a_batch(person, floor):
    floor.reset("pouches")
    person.log_in("operator")
    person.sees("No batch", "#banner", "idle")
    expect(person.page.get_by_role("link", name="Set-up")).to_have_count(0)
    person.press("Recipe: pouches")
    person.sees("Choose a recipe", screen="choose")
    person.press("dots")
    person.sees("Recipe: dots")
    person.press("Start batch")
    if person.size == "touch":
        person.use(person.page.get_by_label("Lot number"))
        for key in "A", "9", "Erase", "7", "Done":
            person.use(person.page.get_by_role("button", name=key, exact=True))
    else:
        person.page.keyboard.type("A7")
    person.press("Start")
    person.sees("Lot A7", "#banner")
    floor.plant.run(4)
    person.sees("75.0", "#tiles")
    person.sees_picture("#part img")
    person.sees("Spot", "#reasons", "running")

    floor.station.alarms.begin("sensor_blocked")
    person.sees("Fault", "#banner")
    person.sees("Free the jam", screen="fault")
    person.press("Clear alarm")
    person.press("Clear")
    person.sees("Running", "#banner")
    assert ("operator", "clear alarm") in floor.trail()

    floor.plant.wait_for_purge()
    person.press("Challenge test")
    person.fill("Number of bad parts", "2")
    person.press("Start")
    wait_until(lambda: (test := floor.records.challenges.current()) and test.caught == 2)
    person.sees("Challenge test", "#banner", "challenge")
    person.press("End challenge test")
    person.press("End test")
    person.sees("The challenge test was passed.")
    person.sees("Running", "#banner")
    person.press("End batch")
    person.press("End")
    person.sees("No batch", "#banner")

    person.go("Rejects")
    person.sees_picture(".found img")
    person.sees_picture(".expected img")
    person.sees("Spot", ".about", "rejects")
    person.go("Records", "Alarms")
    person.sees("The part sensor is blocked.", screen="alarms")


@at_both_sizes(usual="desktop")
def test_a_pharmacist_clears_a_strip(person, floor):
    floor.reset("pouches").station.start_batch("P1", "test")
    (short, doubtful, unseen), orders = floor.orders(3)
    person.log_in("pharmacist")
    person.go("Pouches")
    person.sees("Nothing to review", screen="review-empty")
    person.go("Strips")
    person.press("Upload orders")
    for content, outcome in (orders.replace(b",2", b",1,5", 1), "line 2"), (orders, "On hold"):
        person.page.get_by_label("Orders file").set_input_files(
            {"name": "ward 3.csv", "mimeType": "", "buffer": content}
        )
        person.press("Upload")
        person.sees(outcome, "dialog[open]" if outcome == "line 2" else ".tools .tag", f"orders-{outcome}")
    strip = person.page.url

    person.go("Review")
    floor.scan(short, holding=1)
    floor.scan(doubtful, holding=9)
    person.sees(short, ".order")
    person.sees_picture(".found img")
    expect(person.page.get_by_role("button", name="Repair")).to_be_enabled()
    person.sees("Blåbær <b>5 mg</b>", ".differs", "review")
    if person.size == "touch":
        place = person.page.get_by_role("button", name="Repair").bounding_box()
        for _ in range(2):
            person.page.touchscreen.tap(place["x"] + 20, place["y"] + 20)
    else:
        person.reader_types(*"d4a7")  # which decides nothing
        person.page.wait_for_timeout(1100)
        person.page.keyboard.press("r")
        expect(person.page.get_by_role("button", name="Repair")).to_be_focused()
        person.page.keyboard.press("Enter")
    person.sees(doubtful, ".order")
    person.press("Accept")
    person.sees("Nothing to review")
    decided = [(review.pouch, review.kind, review.user) for review in floor.records.reviews.decided(limit=2)]
    assert decided == [(doubtful, "accept", "pharmacist"), (short, "repair", "pharmacist")]

    floor.scan(short, holding=2)
    person.open(strip)
    person.sees(unseen, "table", "strip")
    person.press("Tick all")
    person.press("Discard ticked")
    person.sees("Released", ".tools")
    assert floor.records.strips.page(limit=1)[0].pouches == {"passed": 1, "accepted": 1, "discarded": 1}

    floor.records.orders.add(f"pouch,item,quantity\n{short},dot,1.5".encode(), "again.csv", "test")
    person.go("Strips")
    person.sees("two orders", screen="strips")
    person.go("Settle")
    person.sees("1½ ×", screen="disputes")
    person.press("Keep the newer")
    person.press("Keep it")
    person.sees("No pouch number has two orders")
    person.go("Decided")
    person.sees(doubtful, screen="decided")


@at_both_sizes(usual="desktop")
def test_a_qa_engineer_teaches_deploys_and_reads_the_report(person, floor, tmp_path):
    product = f"new {person.size}"
    person.log_in("engineer")
    person.go("Set-up", "Teach")
    person.fill("Product", product)
    person.sees("Set a product up", screen="setup-start")
    person.press("Start set-up")
    person.press("Collect")
    person.sees("Stop")
    floor.plant.run(3)
    person.sees("3", "#captures", "teach")
    person.press("Stop")
    person.fill("Label", "024503")
    person.press("Capture")
    person.sees("024503", "#captures")
    assert floor.setup.collecting is None
    person.press("Discard")
    person.use(person.page.get_by_label("024503"))
    person.sees("Discard all captures", screen="discard")
    person.press("Discard all")
    person.sees("are discarded")
    assert len(find_images(floor.setup.teaching / product)) == 3
    person.press("End set-up")
    person.sees("No batch", "#banner")

    floor.station.start_batch("Q1", "test")
    floor.plant.run(4)
    better, file = dots.recipe(name=product), tmp_path / "dots.recipe"
    person.go("Set-up", "Recipes")
    person.press("Upload recipe")
    for content, outcome in (
        (better.to_bytes()[:-9], "cut off"),
        (better.to_bytes(), f"In use: version {better.version}"),
    ):
        file.write_bytes(content)
        person.page.get_by_label("Recipe file").set_input_files(file)
        person.press("Check and switch")
        person.sees(outcome, screen=f"recipes-{outcome[:6]}")
    person.press("Roll back")
    person.press("Roll back")
    person.sees(f"In use: version {CAPSULES.version}")

    person.go("Records", "Batches")
    person.sees("75.0", screen="batches")
    person.go("Q1")
    expect(person.page.frame_locator("iframe").get_by_role("heading", name="Q1")).to_be_visible()
    person.sees("Lot Q1", screen="report")
    with person.page.expect_download() as download:
        person.press("CSV", "link")
    assert "Q1" in download.value.path().read_text(encoding="utf-8")
    person.go("Audit trail")
    person.press("Verify")
    person.sees("entries are intact", screen="audit")


@at_both_sizes(usual="touch")
def test_a_plant_engineer_commissions_the_station_and_is_told_when_it_is_gone(person, floor):
    floor.users.add(name := f"plant {person.size}", [Role.ENGINEER, Role.TECHNICIAN], PASSWORD, "test")
    person.log_in(name, "a wrong password")
    person.sees("password is wrong", screen="login")
    person.log_in(name)
    person.go(name)
    person.press("Change password")
    for label, password in ("Present", PASSWORD), ("New password", "of my own"), ("again", "of my own"):
        person.fill(label, password)
    person.sees("Change your password", screen="password")
    person.press("Change")
    person.sees("Your password is changed.", screen="account")
    assert floor.users.verify(name, "of my own")

    person.go("Set-up")
    person.press("dots")
    person.press("Start set-up")
    person.sees("Sharpness")
    floor.plant.run(1)
    expect(person.page.locator("#readings b").last).not_to_contain_text("–")
    person.sees_picture("#view img")
    person.sees("gate.distance_mm", screen="camera")
    person.go("Calibrate")
    for taken, kind in enumerate(("dark", "white"), 1):
        person.press(f"Take the {kind} reference")
        expect(person.page.get_by_text("Taken")).to_have_count(taken)
    person.press("Calibrate")
    person.press("Save")
    person.sees("The camera is calibrated for dots.", screen="calibrate")
    person.press("Undo")
    person.press("Undo")
    person.sees("Not calibrated")

    person.go("Line")
    person.sees("Yield")
    floor.fall_silent()
    try:
        person.sees("The station is not answering", screen="silent")
        expect(person.page.get_by_text("Yield")).to_be_hidden()
    finally:
        floor.serve()
    person.sees("Log in")
