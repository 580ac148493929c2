import pytest

from edge.reports.batch_report import batch_report
from models.refusal import Refusal
from models.verdict import Finding, Verdict
from tests.edge.desk import BAD, GOOD

EXTRA = Verdict(2.0, (Finding("extra", ("b",)),))
UNSURE = Verdict(1.2, (Finding("cannot_confirm", ("a",)),))


@pytest.fixture
def pharmacy(pharmacy):
    pharmacy.order("1,a,1")
    return pharmacy


def test_a_decision_is_audited_ignores_a_double_tap_and_leaves_the_verdict(pharmacy):
    part, _ = pharmacy.scan("1", EXTRA)
    reviews, shown = pharmacy.records.reviews, pharmacy.pouch("1")
    assert [reviews.decide(shown.revision, "discard", "ada") for _ in range(2)] == [True, False]
    entry = pharmacy.records.audit.page()[0]
    assert (entry.action, entry.old, entry.new) == ("decide pouch 1", f"review, extra, {part}", "discard")
    assert (reviews.decided()[0].entry, pharmacy.records.stored.get(part).verdict) == (entry.id, EXTRA)


@pytest.mark.parametrize("second", [("accept", "bo", ""), ("accept", "ada", "a note"), ("discard", "ada", "")])
def test_a_second_decision_on_what_was_shown_is_told_that_it_was_not_recorded(pharmacy, second):
    shown = pharmacy.pouch("1")
    pharmacy.records.reviews.decide(shown.revision, "accept", "ada")
    with pytest.raises(Refusal, match=r"ada has already decided .* not recorded"):
        pharmacy.records.reviews.decide(shown.revision, *second)


def test_an_unseen_pouch_cannot_be_accepted_on_an_order_that_has_since_been_replaced(pharmacy):
    shown = pharmacy.pouch("1")
    pharmacy.order("1,b,1,replace")
    with pytest.raises(Refusal, match="since it was shown"):
        pharmacy.records.reviews.decide(shown.revision, "accept", "pharmacist")


def test_a_pouch_that_was_accepted_unseen_and_then_cancelled_can_only_be_discarded(pharmacy):
    pharmacy.decide("1", "accept")
    pharmacy.order("1,,,cancel")
    with pytest.raises(Refusal, match="order is cancelled"):
        pharmacy.decide("1", "accept")
    assert pharmacy.strip() == (True, {"review": 1})


def test_accepting_a_pouch_that_was_found_wrong_needs_a_reason_and_heads_the_report(pharmacy):
    pharmacy.order("2,a,1")
    pharmacy.scan("1", EXTRA)
    pharmacy.scan("2", UNSURE)
    pharmacy.decide("2", "accept", why="")
    pharmacy.decide("1", "repair")
    with pytest.raises(Refusal, match=r"overrules the station: extra\. Give a reason"):
        pharmacy.decide("1", "accept", why=" ")
    pharmacy.decide("1", "accept", why="Took the extra out")
    assert [each.pouch for each in pharmacy.records.reviews.overruled_in(pharmacy.batch)] == ["1"]
    page = batch_report(pharmacy.records, pharmacy.batch)
    assert "Took the extra out" in page[: page.index("<h2>Counts")]


def test_a_repaired_pouch_is_scanned_again_and_counts_once(pharmacy):
    pharmacy.scan("1", BAD)
    pharmacy.decide("1", "repair")
    assert pharmacy.strip() == (True, {"repair": 1})
    assert (pharmacy.scan("1")[1], pharmacy.strip()) == ({"a": 1}, (False, {"passed": 1}))
    assert pharmacy.counts.seen - pharmacy.counts.rescans == 1


def test_a_technician_repairs_and_a_pharmacist_signs_off(pharmacy):
    pharmacy.scan("1", EXTRA)
    with pytest.raises(Refusal, match="Only a pharmacist"):
        pharmacy.decide("1", "accept", pharmacist=False)
    pharmacy.decide("1", "repair", pharmacist=False)
    pharmacy.scan("1")
    assert (pharmacy.pouch("1").cause, pharmacy.strip()) == ("repaired", (True, {"review": 1}))
    pharmacy.decide("1", "accept", why="")
    assert pharmacy.strip() == (False, {"accepted": 1})
    assert pharmacy.records.reviews.overruled_in(pharmacy.batch) == []


@pytest.mark.parametrize(
    ("first", "second", "state"),
    [(None, "discard", "discarded"), ("accept", "discard", "discarded"), ("discard", "accept", "accepted"),
     (None, "duplicate", "passed"), ("discard", "duplicate", "discarded"), (None, "repair", "repair")],
)  # fmt: skip
def test_a_pouch_that_is_sent_through_again_has_the_fate_of_the_later_decision(pharmacy, first, second, state):
    part, _ = pharmacy.scan("1", BAD if first else GOOD)
    if first:
        pharmacy.decide("1", first)
    assert (pharmacy.scan("1")[1], pharmacy.strip()) == ("pouch_reused", (True, {"review": 1}))
    pharmacy.decide("1", second)
    assert pharmacy.strip() == (state == "repair", {state: 1})
    assert (pharmacy.pouch("1").part == part) == (second == "duplicate")


def test_a_decision_is_corrected_with_a_reason_until_the_strip_has_left(pharmacy):
    strips = pharmacy.records.strips
    with pytest.raises(Refusal, match="on hold"):
        strips.leave(1, "technician")
    pharmacy.decide("1", "discard")
    with pytest.raises(Refusal, match="Give a reason"):
        pharmacy.decide("1", "accept", why="")
    pharmacy.decide("1", "accept", why="The wrong button")
    assert [each.kind for each in pharmacy.records.reviews.decided()] == ["accept", "discard"]
    assert pharmacy.records.audit.page()[0].action == "correct decision on pouch 1"
    assert [strips.leave(1, "technician") for _ in range(2)] == [True, False]
    with pytest.raises(Refusal, match="has left"):
        pharmacy.decide("1", "discard")
    pharmacy.order("1,,,cancel")
    assert strips.get(1).state == "on_hold"


def test_a_pouch_whose_barcode_was_not_read_goes_to_review_and_its_order_stays_unseen(pharmacy):
    pharmacy.send(None)
    [unread] = pharmacy.records.reviews.queue()
    pharmacy.records.reviews.decide(unread.revision, "accept", "pharmacist")
    assert (unread.pouch, pharmacy.strip()) == (None, (True, {"waiting": 1}))
