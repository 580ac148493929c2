import pytest

from edge.contracts.outcome import NoOrder
from models.refusal import Refusal


def settle(desk, keep, user="ada", dispute=None):
    dispute = dispute or desk.records.disputes.page()[-1]
    return desk.records.disputes.settle(dispute.revision, dispute.newer.pouch, keep, user)


@pytest.mark.parametrize(("keep", "items"), [("newer", {"b": 1}), ("earlier", {"a": 1})])
def test_two_orders_for_one_number_reject_until_a_person_settles_them(pharmacy, keep, items):
    pharmacy.order("1,a,1")
    pharmacy.order("1,b,1")
    assert pharmacy.strip(1) == pharmacy.strip(2) == (True, {"conflict": 1})
    assert pharmacy.scan("1")[1] == "order_conflict"
    with pytest.raises(Refusal, match="Settle"):
        pharmacy.records.reviews.decide(pharmacy.records.reviews.queue()[0].revision, "accept", "ada")
    [dispute] = pharmacy.records.disputes.page()
    assert (dispute.earlier.items, dispute.newer.items) == ({"a": 1}, {"b": 1})
    assert [settle(pharmacy, keep, dispute=dispute) for _ in range(2)] == [True, False]
    entry = pharmacy.records.audit.page()[0]
    assert (entry.old, entry.new) == ('{"a": 1.0}', '{"%s": 1.0}' % next(iter(items)))  # noqa: UP031
    with pytest.raises(Refusal, match="ada has already settled"):
        settle(pharmacy, "newer", "bo", dispute)
    assert [each.items for each in pharmacy.records.reviews.queue()] == [items]
    pharmacy.decide("1", "repair")
    assert (pharmacy.scan("1")[1], pharmacy.records.strips.held()) == (items, 0)


def test_a_dispute_that_has_changed_since_it_was_shown_is_not_called_settled(pharmacy):
    pharmacy.order("1,a,1")
    pharmacy.order("1,b,1")
    [shown] = pharmacy.records.disputes.page()
    pharmacy.order("1,c,1,replace")
    with pytest.raises(Refusal, match="has changed since"):
        settle(pharmacy, "newer", dispute=shown)


def test_of_three_orders_the_remaining_two_keep_their_sequence(pharmacy):
    for item in "abc":
        pharmacy.order(f"1,{item},1")
    settle(pharmacy, "newer")
    [left] = pharmacy.records.disputes.page()
    assert (left.earlier.items, left.newer.items) == ({"b": 1}, {"c": 1})
    settle(pharmacy, "earlier")
    assert pharmacy.scan("1")[1] == {"b": 1}


def test_a_file_of_used_numbers_is_settled_at_once_and_leaves_the_earlier_pouches_alone(pharmacy):
    pharmacy.order("1,a,1", "2,a,1")
    for pouch in "12":
        pharmacy.scan(pouch)
    second = pharmacy.order("1,a,1", "2,b,1").strip
    assert pharmacy.strip() == (False, {"passed": 2})
    pharmacy.order("2,c,1,replace")
    assert pharmacy.records.orders.claim("1", "part") == NoOrder("pouch_reused")
    assert pharmacy.records.disputes.settle_strip(second, "newer", "ada") == 2
    with pytest.raises(Refusal, match="settled already"):
        pharmacy.records.disputes.settle_strip(second, "earlier", "bo")
    assert [pharmacy.scan(pouch)[1] for pouch in "12"] == [{"a": 1}, {"c": 1}]
    assert pharmacy.strip() == pharmacy.strip(second) == (False, {"passed": 2})


def test_a_cancellation_during_a_dispute_holds_the_passed_pouch_and_reaches_it_if_its_order_is_kept(pharmacy):
    pharmacy.order("1,a,1")
    pharmacy.scan("1")
    again = pharmacy.order("1,a,1").strip
    pharmacy.order("1,,,cancel")
    assert pharmacy.strip() == (True, {"conflict": 1})
    pharmacy.records.disputes.settle_strip(again, "earlier", "ada")
    assert [review.cause for review in pharmacy.records.reviews.queue()] == ["order_cancelled"]
    assert [(each.user, each.action) for each in pharmacy.records.audit.page(limit=1)] == [
        ("user", "cancel order of pouch 1")
    ]
