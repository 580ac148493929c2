"""Finding pouches by what their orders say, the results that go back, and erasing patients in time."""

import csv
from datetime import timedelta

import pytest

from edge.orders.search import Query
from edge.records import clock
from models.refusal import Refusal
from tests.edge.desk import BAD, Desk

ORDERS = """pouch,item,quantity,patient,ward,dose_time,lot,born
1,a,1,"Lovelace, Ada",Ward 3,2027-01-04 08:00,AB-12,1815-12-10
1,b,1,"Lovelace, Ada",Ward 3,2027-01-04 08:00,77,1815-12-10
2,a,1,"Lovelace, Ada",Ward 3,2027-01-04 20:00,AB-13,1815-12-10
3,a,1,Søren Åkesson,Rose Home,2027-01-05 08:00,AB-12,1901-01-01
"""


@pytest.fixture
def desk(tmp_path):
    with Desk(tmp_path, needs_order=True, station={"orders": "orders"}, records={"patient_data_days": 30}) as desk:
        desk.records.orders.add(ORDERS.encode(), "Lovelace.csv", "user")
        yield desk


def found(desk, **query):
    return "".join(pouch.pouch for pouch in desk.records.pharmacy.search.find(Query(**query)))


def on_disk(desk, text):
    return [
        path.name
        for path in desk.file.parent.rglob("*")
        if path.is_file() and text.lower() in (path.name.encode() + path.read_bytes()).lower()
    ]


def results(desk):
    desk.records.tidy()
    files = list(desk.config.station.orders.glob("results/*"))
    return [row for file in files for row in csv.DictReader(file.read_text(encoding="utf-8").splitlines())]


@pytest.mark.parametrize(
    ("query", "pouches"),
    [
        ({"patient": "ada LOVELACE"}, "21"),
        ({"patient": "lovelace", "dose_time": "8:00"}, "1"),
        ({"patient": "soren akesson"}, "3"),
        ({"dose_time": "2027-01-04"}, "21"),
        ({"dose_time": "2027-01-05T08:00"}, "3"),
        ({"ward": "rose"}, "3"),
        ({"lot": " ab-12"}, "31"),
        ({"lot": "77", "ward": "rose"}, ""),
        ({"pouch": "2"}, "2"),
        ({"pouch": "2", "lot": "77"}, ""),
        ({"patient": "%"}, ""),
    ],
)
def test_pouches_are_found_by_patient_ward_dose_time_and_lot(desk, query, pouches):
    assert found(desk, **query) == pouches


def test_a_dose_date_that_could_be_two_is_found_as_either_and_refused_as_a_search(desk):
    orders = b"pouch,item,quantity,dose_time\n4,a,1,03/02/2027 08:00\n5,a,1,24/02/2027 08:00\n"
    desk.records.orders.add(orders, "days.csv", "user")
    days = "2027-02-03 08:00", "2027-03-02", "2027-02-24", "24.02.2027"
    assert [found(desk, dose_time=day) for day in days] == ["4", "4", "5", "5"]
    with pytest.raises(Refusal, match="could be two"):
        found(desk, dose_time="03/02/2027")


def test_a_replacement_for_another_patient_is_reviewed_and_found_under_that_patient_alone(desk):
    desk.scan("2")
    desk.records.orders.add(b"pouch,item,quantity,patient,action\n2,a,1,Babbage,replace\n", "change.csv", "user")
    assert (desk.pouch("2").state, found(desk, patient="babbage"), found(desk, patient="ada")) == ("review", "2", "1")


def test_results_go_back_at_release_and_again_after_a_correction(desk):
    desk.scan("1")
    desk.scan("2", BAD)
    desk.decide("2", "discard", why="=Crushed")
    assert results(desk) == []
    desk.scan("3")
    rows = results(desk)
    assert [(row["pouch"], row["state"], row["strip_state"]) for row in rows] == [
        ("1", "passed", "released"),
        ("2", "discarded", "released"),
        ("3", "passed", "released"),
    ]
    assert (rows[1]["decided_by"], rows[1]["reason"]) == ("pharmacist", "'=Crushed")
    desk.decide("2", "repair")
    assert {row["strip_state"] for row in results(desk)} == {"on_hold"}


def test_only_what_is_mapped_is_kept_and_it_is_erased_in_time_with_the_chain_and_counts_intact(desk, monkeypatch):
    pictures = [desk.photograph(desk.scan(pouch)[0], kind="pouch") for pouch in "123"]
    seal, today = desk.records.audit.seal(), clock.now()
    assert (on_disk(desk, b"1815-12"), "ovelace" in str(desk.records.audit.page())) == ([], False)
    for days, kept in (30, True), (31, False):
        monkeypatch.setattr(clock, "now", lambda days=days: today + timedelta(days))
        for _ in range(3):
            desk.records.tidy()
        assert [bool(on_disk(desk, text)) for text in (b"Lovelace", b"Rose Home", b"2027-01-05")] == [kept] * 3
        assert (bool(found(desk, patient="ada")), pictures[0].exists()) == (kept, kept)
    assert (found(desk, lot="AB-12"), desk.strip(), desk.counts.passed) == ("31", (False, {"passed": 3}), 3)
    assert desk.records.audit.verify(seal).problem is None


def test_the_same_doses_sent_again_after_some_have_passed_are_no_dispute(desk):
    desk.scan("1")
    assert desk.records.orders.add(ORDERS.encode(), "again.csv", "user").summary == "Strip 1: 3 unchanged."
    next_week = ORDERS.replace("2027-01-04", "2027-01-11").encode()
    assert desk.records.orders.add(next_week, "next.csv", "user").summary.startswith("Strip 3: 2 with a number in use.")
