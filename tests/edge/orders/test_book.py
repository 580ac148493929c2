import pytest

from edge.orders import files
from edge.orders.parsing import OrderChange
from edge.reports.batch_record import read_batch_record
from models.refusal import Refusal
from tests.edge.desk import BAD, GOOD


def test_an_order_serves_one_pouch(pharmacy):
    pharmacy.order("024503,æ,1.5", "024503,b,1")
    assert pharmacy.records.orders.peek("024503") == {"æ": 1.5, "b": 1}
    assert pharmacy.records.orders.known(["24503", "024503"]) == {"024503"}
    assert pharmacy.records.orders.items_on_order() == {"æ", "b"}
    assert [pharmacy.scan(pouch)[1] for pouch in ("24503", "024503", "024503")] == [
        "no_order",
        {"æ": 1.5, "b": 1},
        "pouch_reused",
    ]


def test_a_strip_is_on_hold_until_each_pouch_has_passed_or_been_decided(pharmacy):
    strips = pharmacy.records.strips
    pharmacy.order("1,a,1", "2,a,1", "3,a,1")
    pharmacy.scan("1")
    pharmacy.scan("2", BAD)
    assert pharmacy.strip() == (True, {"passed": 1, "review": 1, "waiting": 1})
    pharmacy.decide("2", "accept")
    assert (strips.held(), strips.held_of_batch(pharmacy.batch)) == (1, [1])
    pharmacy.decide("3", "discard")
    assert pharmacy.strip() == (False, {"passed": 1, "accepted": 1, "discarded": 1})
    assert strips.page(on_hold=True) == []


def test_an_order_can_be_sent_again_replaced_or_cancelled_and_stays_with_its_strip(pharmacy):
    pharmacy.order("1,a,1", "2,a,1", "3,a,1", "3,b,1")
    changes = pharmacy.order("1,b,2,replace", "2,,,cancel", "3,b,1", "3,a,1", "9,,,cancel")
    assert changes.summary == "Not ordered here: 1 cancelled. Strip 1: 1 cancelled, 1 unchanged, 1 replaced."
    assert [(each.id, each.pouches) for each in pharmacy.records.strips.page()] == [(1, {"waiting": 2, "cancelled": 1})]
    assert [pharmacy.scan(pouch)[1] for pouch in "123"] == [{"b": 2}, "order_cancelled", {"a": 1, "b": 1}]
    assert pharmacy.records.orders.peek("2") is None
    with pytest.raises(Refusal, match="order is cancelled"):
        pharmacy.decide("2", "accept")


def test_a_file_that_is_sent_again_or_extended_releases_nothing_unchecked(pharmacy):
    pharmacy.order("1,a,1", "2,a,1")
    again, extended = pharmacy.order("1,a,1", "2,a,1"), pharmacy.order("1,a,1", "2,a,1", "3,a,1")
    assert (again.strip, again.summary) == (None, "Strip 1: 2 unchanged.")
    assert extended.summary == "Strip 3: 1 new. Strip 1: 2 unchanged."
    for pouch in "312":
        assert [each.on_hold for each in pharmacy.records.strips.page()] == [True, True]
        pharmacy.scan(pouch)
    assert [each.on_hold for each in pharmacy.records.strips.page()] == [False, False]


@pytest.mark.parametrize("rows", [["1,a,1", "1,,,cancel", "1,a,1"], ["1,,,cancel", "1,a,1"]])
def test_a_file_that_comes_late_or_twice_does_not_revive_a_cancelled_order(pharmacy, rows):
    for row in rows:
        pharmacy.order(row)
    assert pharmacy.scan("1")[1] == "order_conflict"


@pytest.mark.parametrize(
    ("row", "cause", "order"), [("1,b,1,replace", "order_replaced", {"b": 1}), ("1,,,cancel", "order_cancelled", None)]
)
@pytest.mark.parametrize("when", ["in flight", "passed", "in review"])
def test_a_pouch_whose_order_changes_after_its_claim_is_reviewed_against_the_new_order(
    pharmacy, when, row, cause, order
):
    pharmacy.order("1,a,1")
    part = pharmacy.see()
    judged = {"pouch": "1", "order": pharmacy.records.orders.claim("1", part)}
    if when != "in flight":
        pharmacy.finish(part, GOOD if when == "passed" else BAD, **judged)
    stale = pharmacy.pouch("1")
    pharmacy.order(row)
    if when == "in flight":
        pharmacy.finish(part, **judged)
    [review] = pharmacy.records.reviews.queue()
    assert (review.cause, review.items, review.part, pharmacy.strip()) == (cause, order, part, (True, {"review": 1}))
    with pytest.raises(Refusal, match="has changed"):
        pharmacy.records.reviews.decide(stale.revision, "discard", "pharmacist", "looked")


def test_a_long_file_of_changes_reaches_every_order(pharmacy):
    pharmacy.order(*(f"{pouch},a,1" for pouch in range(120)))
    pharmacy.order(*(f"{pouch},,,cancel" for pouch in range(120)))
    assert pharmacy.strip() == (False, {"cancelled": 120})


def test_an_empty_pouch_has_an_order_and_an_unreadable_one_is_held_until_it_is_sent_again(pharmacy):
    changes = {"1": OrderChange("new", {}), "2": OrderChange("new", {}, problem="The quantity is no number.")}
    pharmacy.records.orders.files.take(changes, "orders.csv", "user")
    assert pharmacy.scan("1")[1] == {}
    assert (pharmacy.records.orders.peek("2"), pharmacy.strip()) == (None, (True, {"passed": 1, "unreadable": 1}))
    pharmacy.order("2,a,1")
    assert (pharmacy.scan("2")[1], pharmacy.strip()) == ({"a": 1}, (False, {"passed": 2}))


def test_claimed_pouches_go_to_review_after_a_kill_and_only_those_seen_are_counted(pharmacy):
    pharmacy.order("1,a,1", "2,a,1")
    pharmacy.records.orders.claim("1", pharmacy.see())
    pharmacy.records.orders.claim("2", pharmacy.new_part())
    pharmacy.kill_and_restart()
    records = pharmacy.records
    fates = [(each.pouch, records.stored.get(each.part).fate) for each in records.reviews.queue()]
    assert fates == [("1", "unknown"), ("2", "unknown")]
    assert (pharmacy.counts.seen, pharmacy.scan("2")[1]) == (1, "pouch_reused")
    assert read_batch_record(records, pharmacy.batch).reconciled


def test_a_claim_that_comes_after_the_gate_gave_up_names_the_pouch_in_its_review(pharmacy):
    pharmacy.order("1,a,1")
    [part] = pharmacy.send(None)
    pharmacy.records.orders.claim("1", part)
    assert [(each.pouch, each.items) for each in pharmacy.records.reviews.queue()] == [("1", {"a": 1})]


@pytest.mark.parametrize("steps", range(1, 7))
def test_a_file_that_is_interrupted_at_any_step_counts_wholly_or_not_at_all(pharmacy, monkeypatch, steps):
    left = iter(range(steps - 1))

    def stop():
        if next(left, None) is None:
            raise KeyboardInterrupt

    monkeypatch.setattr(files, "CHANGES_AT_ONCE", 2)
    monkeypatch.setattr(pharmacy.records.database, "give_way", stop)
    with pytest.raises(KeyboardInterrupt):
        pharmacy.order(*(f"{pouch},a,1" for pouch in range(6)))
    pharmacy.kill_and_restart()
    whole = steps > 3
    assert pharmacy.records.strips.held() == whole
    assert pharmacy.records.orders.known("5") == ({"5"} if whole else set())
    assert pharmacy.records.orders.peek("5") == ({"a": 1} if whole else None)
    pharmacy.records.tidy()
    assert [each.pouches for each in pharmacy.records.strips.page()] == [{"waiting": 6}] * whole
    assert not pharmacy.records.database.query("SELECT * FROM order_changes")


def test_a_file_that_was_overtaken_does_not_overrule_the_later_one(pharmacy):
    pharmacy.order("1,a,1")
    ticket = pharmacy.records.orders.files.ticket()
    pharmacy.order("1,,,cancel")
    pharmacy.records.orders.add(b"pouch,item,quantity,action\n1,b,1,replace\n", "huge.csv", "user", ticket=ticket)
    assert pharmacy.scan("1")[1] == "order_conflict"


def test_a_file_with_no_orders_adds_nothing(pharmacy):
    with pytest.raises(Refusal):
        pharmacy.order()
    assert pharmacy.records.orders.files.page() == []


def test_an_order_that_comes_after_its_pouch_is_shown_in_review_and_serves_that_pouch_alone(desk):
    part, _ = desk.scan("1")
    desk.order("1,a,1")
    assert [(each.items, each.part) for each in desk.records.reviews.queue()] == [({"a": 1}, part)]
    assert desk.decide("1", "accept")
    assert desk.scan("1")[1] == "pouch_reused"


def test_a_pouch_that_came_before_its_order_can_be_sent_through_again(desk):
    desk.scan("1")
    desk.order("1,a,1")
    assert (desk.scan("1")[1], desk.strip()) == ({"a": 1}, (True, {"review": 1}))


def test_a_pouch_whose_cancellation_comes_late_cannot_be_accepted(desk):
    desk.scan("1")
    desk.order("1,,,cancel")
    with pytest.raises(Refusal, match="cancelled"):
        desk.decide("1", "accept")
