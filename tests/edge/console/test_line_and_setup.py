"""The line's and set-up's pages say what is so, over HTTP."""

import html
import itertools
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from edge.console.pages.rejects import PARTS_A_PAGE
from edge.contracts.activity import Activity, Seen
from edge.contracts.outcome import Outcome
from edge.contracts.reasons import explain
from edge.records import clock
from edge.records.database import PAGE
from hw.images import write_image
from models.refusal import Refusal
from tests.edge.console.floor import CAPSULES
from tests.line.plant import Plant
from tests.models import dots
from tests.waiting import wait_until

NUMBERS = itertools.count()


def link(page, text):
    found = re.search(rf'href="([^"]*)">(?:<svg.*?</svg>)?{text}', page)
    return found and html.unescape(found[1])


def basis_of(page):
    return {"basis": re.search(r'name="basis" value="(\w+)"', page.text)[1]}


def reject(floor, reason, parts):
    batch = floor.records.batches.current()
    activity = Activity("batch", batch.recipe_version, batch.id)
    names = [f"made{batch.number}-{next(NUMBERS)}" for _ in range(parts)]
    outcomes = [Outcome(name, activity, clock.now(), "rejected", (reason,)) for name in names]
    floor.records.parts.record([Seen(name, activity) for name in names] + outcomes)
    return names


def test_of_two_forms_opened_on_the_same_facts_only_one_acts(floor):
    engineers = [floor.visitor("engineer") for _ in range(2)]
    shown = basis_of(engineers[0].get("/setup"))
    with ThreadPoolExecutor() as pool:
        sent = [
            pool.submit(each.post, "/api/setup/start", data=shown | {"product": product})
            for each, product in zip(engineers, ("one", "two"), strict=True)
        ]
    assert sorted(each.result().status_code for each in sent) == [200, 409]
    assert "in set-up for" in engineers[0].post("/api/setup/start", data={"product": "three"}).json()["error"]


def test_a_strip_is_not_sent_out_from_a_page_that_did_not_show_its_discarded_pouch(floor):
    _, orders = floor.orders(1)
    strip, technician = floor.records.orders.add(orders, "orders.csv", "test").strip, floor.visitor("technician")
    pages = []
    for decision in "accept", "discard":
        floor.records.reviews.decide(floor.records.strips.pouches(strip)[0].revision, decision, "pharmacist", "Looked")
        pages.append(technician.get(f"/strips/{strip}"))
    answers = [technician.post(f"/api/strips/{strip}/leave", data=basis_of(page)) for page in pages]
    assert [answer.status_code for answer in answers] == [409, 200]


def test_a_lot_in_another_letter_case_is_the_same_lot(floor):
    operator = floor.visitor("operator")
    for typed in "Cäse-7", " CÄSE-7 ":
        assert operator.post("/api/batch/start", data={"lot": typed}).json()["batch"]["lot"] == "Cäse-7"
        operator.post("/api/batch/end")
    asked = operator.post("/api/batch/start", data=basis_of(operator.get("/")) | {"lot": "cäse-7"})
    assert "Lot Cäse-7 has run before" in asked.json()["error"]
    assert len(operator.get("/api/lot?lot=cäse-7").json()["batches"]) == 2
    assert len(operator.get("/api/batches?lot=cäse-7").json()["items"]) == 2


@pytest.mark.parametrize(
    ("address", "error"),
    [
        ("challenge/start?parts=2.5", "Parts cannot be “2.5”. Give a whole number, such as 5."),
        ("challenge/start?parts=-1", "Parts cannot be “-1”. Give at least 0."),
        ("challenge/start?parts=", "Parts is missing. Fill it in."),
        ("setup/calibrate?field_width_mm=wide", "Field width cannot be “wide”. Give a number, such as 12.5."),
        ("setup/calibrate?field_width_mm=0", "Field width cannot be “0”. Give more than 0."),
        ("setup/reference?kind=grey", "Kind cannot be “grey”. Give 'dark' or 'white'."),
    ],
)
def test_a_bad_value_is_put_in_plain_words_with_its_field(floor, address, error):
    answer = floor.visitor("engineer").post(f"/api/{address}").json()
    assert answer == {"error": error, "field": re.search(r"\?(\w+)", address)[1]}


def test_rejects_page_both_ways_with_no_empty_page_and_explain_a_code(floor):
    batch, operator = floor.station.start_batch("PAGED", "test"), floor.visitor("operator")
    made = reject(floor, "late", PARTS_A_PAGE)
    first = operator.get(f"/rejects?batch={batch.id}").text
    assert (link(first, "Older"), link(first, "Newer")) == (None, None)
    for told in "lot PAGED", f"Part {made[-1]}", "did not reach the gate in time", "slow the feed":
        assert told in first

    made += reject(floor, "no_frame", PARTS_A_PAGE)
    older = operator.get("/rejects" + link(operator.get(f"/rejects?batch={batch.id}").text, "Older")).text
    assert f"Part {made[PARTS_A_PAGE - 1]}" in older
    assert link(older, "Older") is None
    newer = operator.get("/rejects" + link(older, "Newer")).text
    assert f"Part {made[-1]}" in newer
    assert link(newer, "Newer") is None


def test_every_reason_of_the_gates_manual_has_a_meaning_and_a_remedy():
    manual = (Path(__file__).parents[3] / "docs" / "gate.md").read_text("utf-8")
    table = manual.partition("| Reason |")[2].partition("\n\n")[0]
    reasons = set(re.findall(r"`(\w+)`", "".join(row.split("|")[1] for row in table.splitlines()[1:])))
    assert len(reasons) > 20
    assert {reason for reason in reasons if not explain(reason)} == {"setup", "challenge"}


def test_more_never_leads_to_an_empty_list(floor):
    operator = floor.visitor("operator")
    for _ in range(2 * PAGE - len(floor.records.challenges.page())):
        floor.records.challenges.start(1, "test")
        floor.records.challenges.cancel("test", "Filling the list")
    rows, query = [], ""
    while query is not None:
        page = operator.get(f"/challenges{query}").text
        rows.append(page.count("<tr>") - 1)
        query = link(page, "More")
    assert sum(rows) == 2 * PAGE
    assert min(rows) > 0


def test_a_failed_test_shows_its_figures_and_parts_and_cannot_be_cancelled_away(floor):
    operator = floor.visitor("operator")
    operator.post("/api/challenge/start", data={"parts": 1})
    wait_until(lambda: floor.records.challenges.current().caught == 1)
    test = floor.records.challenges.current()
    floor.records.challenges.count(test.id, seen=1)
    assert "cannot be cancelled" in operator.post("/api/challenge/cancel", data={"why": "Oops"}).json()["error"]
    assert not operator.post("/api/challenge/end").json()["passed"]
    tiles = re.findall(r"<h2>([^<]*)</h2><b>(\d+)", operator.get("/").text)
    assert tiles == [("Failed test: to feed", "1"), ("Seen", "2"), ("Caught", "1"), ("Not caught", "1")]
    assert "Caught</span>" in operator.get(link(operator.get("/challenges").text, "Parts")).text

    floor.station.clear_alarms("test", "Held")
    floor.records.challenges.start(1, "test")
    operator.post("/api/challenge/cancel", data={"why": "Mistyped"}).raise_for_status()
    assert floor.records.challenges.retest_due()


def test_a_mistyped_test_is_cancelled_and_its_bad_parts_stay_out_of_the_batch(floor):
    operator, batch = floor.visitor("operator"), floor.station.start_batch("AFTER", "test")
    floor.plant.wait_for_purge()
    operator.post("/api/challenge/start", data={"parts": 500})
    operator.post("/api/challenge/cancel", data={"why": "Meant 5"}).raise_for_status()
    assert floor.records.challenges.latest().result == "cancelled"
    assert ("operator", "cancel challenge test") in floor.trail()
    assert not floor.station.alarms.faults
    floor.plant.run(4)
    wait_until(floor.plant.belt_is_empty)
    assert floor.records.parts.totals(batch.id).batch.seen == 4
    assert "tests that did not pass" not in operator.get(f"/api/batches/{batch.id}/report.html").text


def test_an_automatic_lot_that_a_person_ends_stays_ended_and_keeps_its_product(tmp_path):
    with Plant(tmp_path) as plant, plant.station() as station:
        wait_until(station.records.batches.current)
        with pytest.raises(Refusal, match="A batch of dots is running"):
            station.deploy(dots.recipe(name="other"), "other", "engineer")
        station.end_batch("operator")
        station.do_housekeeping()
        assert station.records.batches.current() is None
        station.deploy(dots.recipe(name="other"), "other", "engineer")
        assert station.start_batch("L1", "operator").automatic


def test_a_simulated_line_can_be_calibrated_and_captured_while_it_feeds(floor):
    engineer = floor.visitor("engineer")
    floor.station.start_setup("fed", "test")
    floor.plant.feed(float("inf"))
    try:
        wait_until(lambda: floor.station.control.in_flight)
        for action in "reference?kind=dark", "reference?kind=white", "calibrate", "capture?label=good":
            assert "error" not in engineer.post(f"/api/setup/{action}").json()
        wait_until(lambda: floor.station.control.in_flight)
    finally:
        floor.plant.feed(0)
    assert floor.setup.counts() == {"good": 1}


def test_references_do_not_outlast_their_setup(floor):
    floor.station.start_setup("again", "test")
    for kind in "dark", "white":
        floor.setup.take_reference(kind)
    floor.station.end_setup("test")
    floor.station.start_setup("again", "test")
    floor.setup.take_reference("dark")
    assert floor.setup.references_taken == {"dark"}
    assert "first" in floor.visitor("engineer").post("/api/setup/calibrate").json()["error"]


def test_labels_ignore_letter_case_count_parts_and_say_what_was_discarded(floor):
    engineer = floor.visitor("engineer")
    floor.station.start_setup("labelled", "test")
    for view in range(3):
        write_image(floor.setup.teaching / "labelled" / "good" / f"run-1-{view}", dots.capture())
    for label in "Good", "ab1", "AB1":
        told = engineer.post("/api/setup/capture", data={"label": label}).json()["message"]
    assert told == "Captured. ab1 now has 2 parts."
    assert list(floor.setup.counts().items()) == [("ab1", 2), ("good", 2)]
    assert "2 parts" in engineer.post("/api/setup/discard", data={"label": "GOOD"}).json()["message"]
    assert "nothing was discarded" in engineer.post("/api/setup/discard", data={"label": "good"}).json()["error"]


def test_the_live_view_gives_way_to_the_cause_when_frames_stop(floor, monkeypatch):
    floor.station.start_setup("viewed", "test")
    wait_until(lambda: floor.setup.live_view().live)
    with monkeypatch.context() as patched:
        patched.setattr("edge.services.setup.LIVE_S", 0.2)
        patched.setattr(floor.plant.line, "on_frame", lambda frame: [])
        wait_until(lambda: "gave no frame" in floor.setup.live_view().obstacle)
        assert "data:image" not in floor.visitor("engineer").get("/setup").text
    wait_until(lambda: floor.setup.live_view().live)
    floor.station.alarms.begin("cover_open")
    assert "cover was opened" in floor.setup.live_view().obstacle


def test_a_refused_recipe_leaves_setup_collecting_and_a_good_one_ends_it_on_record(floor):
    engineer = floor.visitor("engineer")
    floor.station.start_setup("dots", "test")
    floor.setup.collect("good")
    assert engineer.post("/api/recipes?name=dots", content=dots.recipe(shape=(9, 9, 3)).to_bytes()).is_error
    floor.plant.run(2)
    wait_until(lambda: floor.setup.counts() == {"good": 2})
    assert "Set-up has ended" in engineer.post("/api/recipes?name=dots", content=CAPSULES.to_bytes()).json()["message"]
    assert ("engineer", "end set-up") in floor.trail()[:2]
    assert (floor.station.mode, floor.setup.collecting) == ("idle", None)
