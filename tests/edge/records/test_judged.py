"""Which captures people's marks and decisions turn into lessons."""

from edge.reports.judged import judged_layout
from hw.images import write_image
from models.verdict import Finding, Verdict
from tests.edge.desk import BAD, GOOD
from tests.models import dots

DOUBTFUL = Verdict(1.2, (Finding("cannot_confirm"),))
SHORT = Verdict(2.0, (Finding("missing", ("dot",), severity="critical"),))


def test_the_latest_mark_stands_and_only_the_views_that_show_a_defect_are_bad(desk):
    cracked = Verdict(2.0, (Finding("crack", view=1, severity="critical"),))
    good, bad, slip, unmarked = parts = desk.send(BAD, cracked, BAD, BAD)
    for part in parts:
        second_view = desk.photograph(part).with_suffix("").with_name(f"{part.rpartition('-')[2]}-1")
        desk.records.captures.add(part, write_image(second_view, dots.capture()), "reject", False)
    for part, mark in (good, "bad"), (good, "good"), (good, "good"), (bad, "bad"), (slip, "good"), (slip, None):
        desk.records.marks.set(part, mark, "operator")
    assert [entry.action for entry in desk.records.audit.page()].count("mark reject") == 5
    expected = {f"good/{good}-0.png", f"good/{good}-1.png", f"crack/{bad}-1.png"}
    assert set(judged_layout(desk.records, "dots").files) == expected
    assert not judged_layout(desk.records, "another product").files
    desk.records.captures.prune(0)
    assert set(judged_layout(desk.records, "dots").files) == expected and not desk.records.captures.of(unmarked)


def test_a_decision_is_a_lesson_only_where_it_says_what_the_pouch_held(pharmacy):
    stories = {
        "confirmed": (DOUBTFUL, "accept"),
        "overruled": (SHORT, "accept"),
        "falsely found": (SHORT, "accept"),
        "repaired": (SHORT, "repair"),
        "escaped": (GOOD, "discard"),
        "cancelled": (DOUBTFUL, "discard"),
        "undecided": (DOUBTFUL, None),
    }
    pharmacy.order(*(f"{pouch},dot,2," for pouch in stories))
    parts = {}
    for pouch, (verdict, decision) in stories.items():
        parts[pouch], _ = pharmacy.scan(pouch, verdict)
        pharmacy.photograph(parts[pouch])
        if pouch == "cancelled":
            pharmacy.order("cancelled,,,cancel")
        if decision:
            pharmacy.decide(pouch, decision)
    pharmacy.records.marks.set(parts["falsely found"], "good", "pharmacist")
    layout = judged_layout(pharmacy.records, "dots")
    truth = {"confirmed": "none", "falsely found": "none", "repaired": "missing", "escaped": "bad"}
    assert set(layout.truth.splitlines()[1:]) == {f"{parts[pouch]}-0,{error}" for pouch, error in truth.items()}
    assert (len(layout.files), layout.orders.count(",dot,2"), layout.overruling) == (4, 4, 1)
