"""What every page does, in Chromium: with two people at once, an outage, a slip of the finger or a barcode reader."""

import pytest
from playwright.sync_api import expect

from tests.edge.console.browser import on_screen
from tests.edge.console.floor import PASSWORD
from tests.waiting import wait_until


@on_screen("touch")
def test_an_open_page_follows_the_station_and_keeps_what_is_being_typed(person, floor):
    floor.station.start_batch("LIVE-1", "test")
    person.log_in("operator")
    person.go("Rejects")
    floor.plant.run(4)
    person.sees("Lot LIVE-1", ".facts")
    looked_at = person.page.locator(".facts").inner_text()
    person.use(person.page.locator(".found img"))
    parts = person.page.locator(".film a").count()
    floor.plant.run(4)
    expect(person.page.locator(".film a")).to_have_count(parts + 1)
    expect(person.page.locator(".found img")).to_have_class("zoomed")
    assert person.page.locator(".facts").inner_text() == looked_at

    floor.station.alarms.begin("sensor_blocked")
    person.open(f"{floor.url}/alarms")
    person.sees("Active", "table")
    floor.station.clear_alarms("somebody", "Swept")
    person.sees("somebody: Swept", "table")
    expect(person.page.get_by_text("Free the jam")).to_have_count(0)


@on_screen("touch")
def test_a_dialog_opens_clean_and_acts_only_on_what_it_showed(person, floor):
    person.log_in("operator")
    person.press("Challenge test")
    person.fill("Number of bad parts", "2.5")
    person.press("Start")
    person.sees("Parts cannot be “2.5”. Give a whole number", "dialog", "bad-value")
    person.press("Cancel")
    person.press("Challenge test")
    expect(person.page.get_by_label("Number of bad parts")).not_to_have_value("2.5")
    expect(person.page.locator("dialog .error")).to_be_empty()
    person.press("Cancel")

    floor.station.start_batch("FIRST", "test")
    person.press("End batch")
    floor.station.end_batch("somebody")
    floor.station.start_batch("SECOND", "somebody")
    person.sees("Lot SECOND", "#banner")
    person.sees("End the batch of lot FIRST?", "dialog")
    person.press("End")
    person.sees("has changed since this was shown", "dialog", "stale")
    assert floor.records.batches.current().lot == "SECOND"
    person.press("Cancel")

    floor.station.end_batch("somebody")
    person.press("Start batch")
    person.fill("Lot number", "FIRST")
    person.press("Start")
    person.sees("Lot FIRST has run before", "dialog", "lot-again")
    person.page.keyboard.press("Enter")
    person.press("Add a batch to this lot")
    person.sees("Lot FIRST", "#banner")


@on_screen("touch")
def test_a_kiosk_comes_back_by_itself_after_an_outage_with_the_lot_that_was_being_typed(person, floor):
    person.log_in("operator")
    person.sees("No batch", "#banner")
    person.page.evaluate("navigator.serviceWorker.ready.then(() => true)")
    person.open(f"{floor.url}/alarms")
    floor.fall_silent()
    try:
        person.press("Line", "link")  # too soon for the page to know
        person.sees("No answer")
        assert person.page.url == f"{floor.url}/"
    finally:
        floor.serve()
    person.sees("because the station was restarted", screen="restarted")
    person.log_in("operator", here=True)

    person.press("Start batch")
    person.fill("Lot number", "HALF-TYPED")
    floor.fall_silent()
    try:
        person.sees("The station is not answering")
        expect(person.page.get_by_text("Yield")).to_be_hidden()
        expect(person.page.locator(".rail")).to_have_attribute("inert", "")
    finally:
        floor.serve()
    person.sees("Log in")
    person.log_in("operator", here=True)
    expect(person.page.get_by_label("Lot number")).to_have_value("HALF-TYPED")


@on_screen("desktop")
def test_a_page_left_open_does_not_keep_its_login_and_returns_to_the_same_search(person, floor):
    search = f"{floor.url}/batches?lot=B+4%2F%C3%A6"
    with floor.idling_for(seconds=3):
        person.open(search)
        person.log_in("operator", here=True)
        expect(person.page).to_have_url(search)
        person.sees("because it was left idle")
        person.log_in("operator", here=True)
        expect(person.page).to_have_url(search)


@on_screen("touch")
def test_a_barcode_reader_fills_a_lot_finds_a_pouch_and_presses_no_button(person, floor):
    def scan(code):
        person.page.keyboard.type(f"{code}\n")

    floor.reset("pouches")
    person.log_in("pharmacist")
    person.press("Start batch")
    scan("Scanned/7")
    person.sees("Lot Scanned/7", "#banner")
    person.page.get_by_role("button", name="End batch").focus()
    scan("0123456")
    expect(person.page.locator("dialog")).to_have_count(0)

    [pouch], orders = floor.orders(1)
    floor.records.orders.add(orders, "orders.csv", "test")
    floor.scan(pouch, holding=1)
    for with_keyboard in True, False:
        person.open(f"{floor.url}/strips")
        if with_keyboard:
            person.use(person.page.get_by_role("search").get_by_role("textbox").first)
            expect(person.page.locator(".keyboard")).to_be_visible()
        with person.page.expect_navigation():
            scan(pouch)
        assert pouch in person.page.url


@on_screen("desktop")
@pytest.mark.parametrize(("note", "key_ms"), [("a cracked tablet\n", 190), ("ad\n", 0)])
def test_keys_that_were_not_meant_as_a_decision_decide_nothing(person, floor, note, key_ms):
    floor.reset("pouches").station.start_batch("KEYS", "test")
    [pouch], orders = floor.orders(1)
    floor.records.orders.add(orders, "orders.csv", "test")
    floor.scan(pouch, holding=1)
    person.log_in("pharmacist")
    person.go("Pouches")
    expect(person.page.get_by_role("button", name="Accept")).to_be_enabled()
    posted = []
    person.page.on("request", lambda sent: sent.method == "POST" and posted.append(sent.url))
    person.page.keyboard.type(note, delay=key_ms)
    if key_ms:
        expect(person.page.locator("main [name=why]")).to_have_value(note.strip())
    person.page.wait_for_timeout(300)
    assert posted == []


@on_screen("touch")
def test_a_wrong_password_field_is_named_and_the_others_are_kept(person, floor):
    person.log_in("operator")
    person.go("operator")
    person.press("Change password")
    for label, password in ("Present", "not this one"), ("New password", PASSWORD), ("again", PASSWORD):
        person.fill(label, password)
    person.press("Change")
    person.sees("The present password is wrong.", "dialog", "password-wrong")
    expect(person.page.get_by_label("again")).to_have_value(PASSWORD)
    person.fill("Present", PASSWORD)
    person.press("Change")
    person.sees("The new password is the present one.", "dialog")
    person.press("Cancel")
    person.press("Change password")
    expect(person.page.get_by_label("Present")).to_have_value("")


@on_screen("touch")
def test_a_double_tap_on_collect_starts_it_and_does_not_stop_it(person, floor):
    floor.station.start_setup("tapped", "test")
    person.log_in("engineer")
    person.go("Set-up", "Teach")
    place = person.page.get_by_role("button", name="Collect").bounding_box()
    for _ in range(2):
        person.page.touchscreen.tap(place["x"] + 20, place["y"] + 20)
        wait_until(lambda: floor.setup.collecting == "good")
    person.sees("Collecting every part as", screen="collecting")
    expect(person.page.get_by_label("Label")).to_be_hidden()
    expect(person.page.locator("[aria-busy=true]")).to_have_count(0)
    assert floor.setup.collecting == "good"


@on_screen("desktop")
def test_an_ended_batchs_report_follows_the_decisions_on_its_pouches(person, floor):
    batch = floor.reset("pouches").station.start_batch("R1", "test")
    [pouch], orders = floor.orders(1)
    floor.records.orders.add(orders, "a.csv", "test")
    floor.scan(pouch, holding=1)
    floor.station.end_batch("test")
    person.open(f"{floor.url}/batches/{batch.id}")
    person.log_in("operator", here=True)
    attention = person.page.frame_locator("iframe").locator(".attention")
    expect(attention).to_contain_text("Pouches that await review: 1")
    floor.records.reviews.decide(floor.records.reviews.queue()[0].revision, "accept", "pharmacist", "Counted by eye")
    expect(attention).to_contain_text(f"Pouch {pouch} was accepted by pharmacist against the finding")
