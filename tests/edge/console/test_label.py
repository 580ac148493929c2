import pytest

from edge.services.label_choice import store_choice, stored_choice
from tests.edge.console.floor import POUCHES
from tests.waiting import wait_until


@pytest.mark.parametrize("person", ["touch"], indirect=True)
def test_a_pharmacist_chooses_the_field_once_and_the_line_goes_by_it(floor, person, monkeypatch):
    station, records = floor.reset("pouches").station, floor.records
    orders = b"pouch,item,quantity\n1/2027-01-04,dot,2\n0/2027-01-04,,0\n2/2027-01-04,Dot,2\n"
    taken = floor.visitor("pharmacist").post("/api/orders?file=a.csv", content=orders).json()
    assert "Dot (did you mean dot?)" in taken["message"]
    station.start_setup("pouches", "test")
    assert floor.visitor("engineer").get("/label").status_code == 403
    monkeypatch.setattr(floor.setup, "_shoot", lambda *_: None)  # the pouch stays in view, as if the belt stopped
    floor.send("1|270104", holding=2)
    try:
        person.log_in("pharmacist")
        person.go("Set-up", "Label")
        person.sees("Names no order", screen="label")
        person.press("Choose the field")
        person.page.select_option("dialog[open] [name=pouch]", "DataMatrix:1/2")
        person.page.select_option("dialog[open] [name=restart]", "ymd")
        person.press("Save")
        person.sees("If numbers restart", screen="label-choice")
        person.page.select_option("dialog[open] [name=within]", "DataMatrix:2/2")
        person.press("Save")
        person.sees("This label is pouch 1/2027-01-04.", screen="label-chosen")
        assert str(stored_choice(records.database)) == "DataMatrix:1/2,ymd=DataMatrix:2/2"
        assert ("pharmacist", "choose label field") in floor.trail()

        station.end_setup("test")
        station.start_batch("L1", "test")
        for number, holding in ((0, 0), (1, 2)):  # an empty header pouch, and a full one
            floor.scan(f"{number}/2027-01-04", holding, label=f"{number}|270104")
            assert floor.scans_of(f"{number}/2027-01-04")[0].fate == "passed"
    finally:
        store_choice(records, None, "test", "")


def test_a_pouchs_picture_needs_a_pharmacy_role_although_no_order_names_a_patient(floor):
    floor.reset("pouches").station.start_batch("L2", "test")
    [pouch], orders = floor.orders(1)
    floor.records.orders.add(orders, "a.csv", "test")
    floor.scan(pouch, holding=1)
    picture, batch = f"/api/parts/{floor.scans_of(pouch)[0].part}/found.jpg", floor.records.batches.current().id
    technician, operator = floor.visitor("technician"), floor.visitor("operator")
    assert (technician.get(picture).status_code, operator.get(picture).status_code) == (200, 403)
    assert "data:image/jpeg" not in operator.get("/").text + technician.get(f"/api/batches/{batch}/report.html").text


def test_a_lone_code_is_kept_only_if_it_could_be_the_number_of_an_order_to_come(floor):
    records = floor.reset("pouches").records
    floor.station.start_batch("L3", "test")
    records.orders.add(b"pouch,item,quantity\n551011,dot,2\n", "a.csv", "test")
    for waiting, label in enumerate(("551102", "181512", "55101815", "Ada 55"), 1):
        floor.send(label, holding=2)
        wait_until(lambda waiting=waiting: records.reviews.waiting() == waiting)
    queue = records.reviews.queue()
    assert [(each.pouch, records.stored.get(each.part).pouch) for each in queue] == [
        ("551102",) * 2,
        *[(None,) * 2] * 3,
    ]
    assert {records.stored.get(each.part).reasons for each in queue} == {("no_order",)}


def test_a_recipe_that_lacks_an_item_on_order_is_deployed_only_anyway(floor):
    floor.reset("pouches").records.orders.add(b"pouch,item,quantity\nU1,024503,1\n", "u.csv", "test")
    engineer, recipe = floor.visitor("engineer"), POUCHES.to_bytes()
    assert "024503" in engineer.post("/api/recipes?name=pouches", content=recipe).json()["error"]
    assert engineer.post("/api/recipes?name=pouches&anyway=true", content=recipe).json()["in_use"]
