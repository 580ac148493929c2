import json
import random

import pytest

from edge.contracts.outcome import NoOrder
from edge.orders import book
from edge.records.database import CannotRecord
from edge.reports.batch_record import read_batch_record
from models.refusal import Refusal
from tests.edge.desk import BAD, GOOD


def decide(desk, decision, review=None):
    review = review or desk.records.reviews.queue()[0]
    return desk.records.reviews.decide(review.id, review.part.part, review.pouch, decision, "pharmacist", "looked")


def strip(desk, number=1):
    found = desk.records.strips.get(number)
    return found.on_hold, found.pouches


def test_an_order_serves_one_pouch(pharmacy):
    pharmacy.order("024503,æ,1.5", "024503,b,1")
    assert pharmacy.records.orders.peek("024503") == {"æ": 1.5, "b": 1}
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
    assert strip(pharmacy) == (True, {"passed": 1, "review": 1, "waiting": 1})
    decide(pharmacy, "accept")
    [unseen] = strips.pouches(1, "waiting")
    assert (unseen.pouch, strips.held(), strips.held_of_batch(pharmacy.batch)) == ("3", 1, [1])
    assert [strips.decide_unseen(unseen.id, "3", "discard", "pharmacist") for _ in range(2)] == [True, False]
    assert strip(pharmacy) == (False, {"passed": 1, "accepted": 1, "discarded": 1})
    assert strips.page(on_hold=True) == []


def test_an_unseen_pouch_cannot_be_accepted_on_an_order_that_has_since_been_replaced(pharmacy):
    pharmacy.order("1,a,1")
    [shown] = pharmacy.records.strips.pouches(1, "waiting")
    pharmacy.order("1,b,1,replace")
    with pytest.raises(Refusal, match="since it was shown"):
        pharmacy.records.strips.decide_unseen(shown.id, "1", "accept", "pharmacist")


def test_a_decision_names_its_pouch_is_audited_ignores_a_double_tap_and_leaves_the_verdict(pharmacy):
    pharmacy.order("1,a,1", "2,a,1")
    (first, _), (second, _) = pharmacy.scan("1", BAD), pharmacy.scan("2", BAD)
    reviews, review = pharmacy.records.reviews, pharmacy.records.reviews.queue()[0]
    for part, pouch in (second, "1"), (first, "2"):
        with pytest.raises(Refusal, match="since it was shown"):
            reviews.decide(review.id, part, pouch, "accept", "pharmacist")
    assert [decide(pharmacy, "accept", review) for _ in range(2)] == [True, False]
    with pytest.raises(Refusal, match="already decided to accept"):
        decide(pharmacy, "discard", review)
    assert [each.pouch for each in reviews.queue()] == ["2"]
    [entry] = [each for each in pharmacy.records.audit.page() if each.user == "pharmacist"]
    assert (entry.action, entry.old, entry.new) == (f"review part {first}, pouch 1", "rejected, spot", "accept")
    assert (reviews.get(review.id).part.fate, reviews.get(review.id).part.verdict) == ("rejected", BAD)


def test_a_repaired_pouch_is_scanned_again_and_counts_once(pharmacy):
    pharmacy.order("1,a,1")
    pharmacy.scan("1", BAD)
    decide(pharmacy, "repair")
    assert strip(pharmacy) == (True, {"repair": 1})
    assert pharmacy.scan("1")[1] == {"a": 1}
    assert strip(pharmacy) == (False, {"passed": 1})
    assert pharmacy.counts.seen - pharmacy.counts.rescans == 1


def test_a_second_pouch_with_a_used_number_holds_its_strip_until_a_person_decides(pharmacy):
    pharmacy.order("1,a,1")
    pharmacy.scan("1")
    pharmacy.scan("1")
    assert strip(pharmacy) == (True, {"passed": 1})
    decide(pharmacy, "discard")
    assert strip(pharmacy) == (False, {"passed": 1})
    pharmacy.scan("1")
    decide(pharmacy, "repair")
    assert pharmacy.scan("1")[1] == {"a": 1}


def test_a_pouch_whose_barcode_was_not_read_goes_to_review_and_its_order_stays_unseen(pharmacy):
    pharmacy.order("1,a,1")
    pharmacy.send(None)
    assert pharmacy.records.reviews.queue()[0].pouch is None
    decide(pharmacy, "accept")
    assert strip(pharmacy) == (True, {"waiting": 1})


def test_an_order_can_be_sent_again_replaced_or_cancelled_and_stays_with_its_strip(pharmacy):
    pharmacy.order("1,a,1", "2,a,1", "3,a,1", "3,b,1")
    pharmacy.order("1,b,2,replace", "2,,,cancel", "3,b,1", "3,a,1")
    assert (strip(pharmacy), strip(pharmacy, 2)) == ((True, {"waiting": 2, "cancelled": 1}), (False, {}))
    assert [pharmacy.scan(pouch)[1] for pouch in "123"] == [{"b": 2}, "order_cancelled", {"a": 1, "b": 1}]
    assert pharmacy.records.orders.peek("2") is None
    with pytest.raises(Refusal, match="order is cancelled"):
        decide(pharmacy, "accept")


@pytest.mark.parametrize("files", [["1,a,1", "1,,,cancel", "1,a,1"], ["1,,,cancel", "1,a,1"]])
def test_a_file_that_comes_late_or_twice_does_not_revive_a_cancelled_order(pharmacy, files):
    for row in files:
        pharmacy.order(row)
    assert pharmacy.scan("1")[1] == "order_conflict"


@pytest.mark.parametrize(
    ("row", "changed", "order"), [("1,b,1,replace", "order_replaced", {"b": 1}), ("1,,,cancel", "order_cancelled", {})]
)
@pytest.mark.parametrize("when", ["in flight", "passed", "in review"])
def test_a_pouch_whose_order_changes_after_its_claim_is_reviewed_against_the_new_order(
    pharmacy, when, row, changed, order
):
    pharmacy.order("1,a,1")
    part = pharmacy.see()
    judged = {"pouch": "1", "order": pharmacy.records.orders.claim("1", part)}
    if when != "in flight":
        pharmacy.finish(part, GOOD if when == "passed" else BAD, **judged)
    stale = pharmacy.records.reviews.queue()
    pharmacy.order(row)
    if when == "in flight":
        pharmacy.finish(part, **judged)
    [review] = pharmacy.records.reviews.queue()
    assert (review.changed, review.order, review.part.order, strip(pharmacy)[0]) == (changed, order, {"a": 1}, True)
    for shown in stale:
        with pytest.raises(Refusal, match="has changed"):
            decide(pharmacy, "accept", shown)


@pytest.mark.parametrize(("keep", "items"), [("newer", {"b": 1}), ("earlier", {"a": 1})])
def test_two_orders_for_one_number_reject_until_a_person_settles_them(pharmacy, keep, items):
    pharmacy.order("1,a,1")
    pharmacy.order("1,b,1")
    assert pharmacy.scan("1")[1] == "order_conflict"
    with pytest.raises(Refusal, match="Settle"):
        decide(pharmacy, "accept")
    [dispute] = pharmacy.records.strips.disputes()
    assert (dispute.earlier.items, dispute.newer.items) == ({"a": 1}, {"b": 1})
    assert [pharmacy.records.strips.settle(dispute.newer.id, "1", keep, "ada") for _ in range(2)] == [True, False]
    assert pharmacy.records.reviews.queue()[0].order == items
    decide(pharmacy, "repair")
    assert (pharmacy.scan("1")[1], pharmacy.records.strips.held()) == (items, 0)


def test_a_file_of_used_numbers_is_settled_at_once_and_leaves_the_earlier_pouches_alone(pharmacy):
    pharmacy.order("1,a,1", "2,a,1")
    for pouch in "12":
        pharmacy.scan(pouch)
    second = pharmacy.order("1,a,1", "2,b,1")
    pharmacy.order("2,c,1,replace")
    assert pharmacy.records.orders.claim("1", "part") == NoOrder("pouch_reused")
    pharmacy.records.strips.settle_strip(second, "newer", "pharmacist")
    assert [pharmacy.scan(pouch)[1] for pouch in "12"] == [{"a": 1}, {"c": 1}]
    assert strip(pharmacy) == strip(pharmacy, second) == (False, {"passed": 2})


def test_a_cancellation_during_a_dispute_reaches_the_passed_pouch_if_its_order_is_kept(pharmacy):
    pharmacy.order("1,a,1")
    pharmacy.scan("1")
    again = pharmacy.order("1,a,1")
    pharmacy.order("1,,,cancel")
    pharmacy.records.strips.settle_strip(again, "earlier", "pharmacist")
    assert [review.changed for review in pharmacy.records.reviews.queue()] == ["order_cancelled"]
    assert strip(pharmacy) == (True, {"review": 1})


def test_a_long_file_of_changes_reaches_every_order(pharmacy):
    pharmacy.order(*(f"{pouch},a,1" for pouch in range(120)))
    pharmacy.order(*(f"{pouch},,,cancel" for pouch in range(120)))
    assert strip(pharmacy) == (False, {"cancelled": 120})


def test_claimed_pouches_go_to_review_after_a_kill_and_only_those_seen_are_counted(pharmacy):
    pharmacy.order("1,a,1", "2,a,1")
    pharmacy.records.orders.claim("1", pharmacy.see())
    pharmacy.records.orders.claim("2", pharmacy.new_part())
    pharmacy.kill_and_restart()
    assert [(each.pouch, each.part.fate) for each in pharmacy.records.reviews.queue()] == [
        ("1", "unknown"),
        ("2", "unknown"),
    ]
    assert (pharmacy.counts.seen, pharmacy.scan("2")[1]) == (1, "pouch_reused")
    assert read_batch_record(pharmacy.records, pharmacy.batch).reconciled


def test_a_claim_that_comes_after_the_gate_gave_up_names_the_pouch_in_its_review(pharmacy):
    pharmacy.order("1,a,1")
    [part] = pharmacy.send(None)
    pharmacy.records.orders.claim("1", part)
    assert [(each.pouch, each.order) for each in pharmacy.records.reviews.queue()] == [("1", {"a": 1})]


@pytest.mark.parametrize("steps", range(1, 7))
def test_a_file_that_is_interrupted_at_any_step_counts_wholly_or_not_at_all(pharmacy, monkeypatch, steps):
    left = iter(range(steps - 1))

    def stop():
        if next(left, None) is None:
            raise KeyboardInterrupt

    monkeypatch.setattr(book, "CHANGES_AT_ONCE", 2)
    monkeypatch.setattr(pharmacy.records.database, "give_way", stop)
    with pytest.raises(KeyboardInterrupt):
        pharmacy.order(*(f"{pouch},a,1" for pouch in range(6)))
    pharmacy.kill_and_restart()
    whole = steps > 3
    assert pharmacy.records.strips.held() == whole
    assert pharmacy.records.orders.peek("5") == ({"a": 1} if whole else None)
    pharmacy.records.tidy()
    assert [each.pouches for each in pharmacy.records.strips.page()] == [{"waiting": 6}] * whole
    assert not pharmacy.records.database.query("SELECT * FROM order_changes")


def test_a_file_with_one_bad_row_or_none_adds_nothing(pharmacy):
    for rows in (["1,a,1", "2,a,many"], []):
        with pytest.raises(Refusal):
            pharmacy.order(*rows)
    assert (pharmacy.records.strips.page(), pharmacy.records.orders.peek("1")) == ([], None)


@pytest.mark.parametrize("seed", range(6))
def test_whatever_happens_a_released_pouch_was_cleared_against_its_present_order(pharmacy, seed):
    chance, cleared = random.Random(seed), {}
    for _ in range(200):
        records, pouch, step = pharmacy.records, chance.choice("123456"), chance.random()
        if step < 0.25:
            pharmacy.order(f"{pouch},{chance.choice('ab')},1,{chance.choice(['', '', 'replace', 'cancel'])}")
        elif step < 0.5:
            verdict = chance.choice([GOOD, BAD])
            part, order = pharmacy.scan(pouch, verdict)
            if verdict.passed and not isinstance(order, str):
                cleared[part] = order
        elif step < 0.8 and (queue := records.reviews.queue()):
            review, decision = chance.choice(queue), chance.choice(["accept", "repair", "discard"])
            try:
                if decide(pharmacy, decision, review) and decision == "accept":
                    cleared[review.part.part] = review.order
            except Refusal as refusal:
                assert not isinstance(refusal, CannotRecord)
                assert decide(pharmacy, "discard", review)
        elif disputes := records.strips.disputes():
            newer = chance.choice(disputes).newer
            assert records.strips.settle(newer.id, newer.pouch, chance.choice(["newer", "earlier"]), "pharmacist")
        book = records.database.query("SELECT * FROM orders")
        assert sorted(row["pouch"] for row in book if row["current"]) == sorted({row["pouch"] for row in book})
        in_review = {row[0] for row in records.database.query("SELECT order_id FROM reviews WHERE decision IS NULL")}
        for row in book:
            assert (row["state"] == "review") == (row["id"] in in_review)
            assert row["current"] or row["state"] not in ("waiting", "repair")
            if row["state"] in ("passed", "accepted"):
                assert cleared[row["part"]] == json.loads(row["items"])
    assert cleared


def test_an_order_that_comes_after_its_pouch_is_shown_in_review_and_serves_that_pouch_alone(desk):
    desk.scan("1")
    desk.order("1,a,1")
    assert desk.records.reviews.queue()[0].order == {"a": 1}
    assert decide(desk, "accept")
    assert desk.scan("1")[1] == "pouch_reused"


def test_a_pouch_whose_cancellation_comes_late_cannot_be_accepted(desk):
    desk.scan("1")
    desk.order("1,,,cancel")
    with pytest.raises(Refusal):
        decide(desk, "accept")
