import cv2
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from models.marking import RECOGNISED, WRONG, mark
from models.verdict import Finding, Sighting, Verdict
from models.wording import describe

BLANK = np.zeros((90, 120, 3), np.uint8)


def square(x, y):
    return (x, y), (x + 10, y), (x + 10, y + 10), (x, y + 10)


def test_a_finding_is_described_by_its_reason_and_the_names_of_its_items():
    assert describe(Finding("print_missing"), {}) == "Print missing"
    assert describe(Finding("cannot_confirm", ("01", "02")), {"01": "Blåbær"}) == "Cannot confirm: Blåbær (01), 02"


def test_a_small_picture_is_enlarged_and_outlined_in_place():
    verdict = Verdict(2, (Finding("spot", outline=square(20, 40)),), (Sighting("A", 1, square(90, 40)),))
    marked = mark(BLANK, verdict, {})
    assert marked.shape == (540, 720, 3) and not BLANK.any()
    assert tuple(marked[273, 123]) == WRONG and tuple(marked[273, 543]) == RECOGNISED
    assert not marked[255:290, 135:170].any(), "the defect itself stays visible"


def test_a_view_shows_its_own_outlines_and_the_findings_that_have_no_place():
    elsewhere = Verdict(2, (Finding("spot", outline=square(20, 40), view=1),), (Sighting("A", 1, square(9, 9), 1),))
    assert not mark(BLANK, elsewhere, {}).any()
    assert mark(BLANK, elsewhere, {}, view=1).any()
    assert mark(BLANK, Verdict.uninspected("no_order"), {}, view=1)[:50].any()


def test_each_letter_of_a_name_is_drawn_as_itself():
    verdict = Verdict(2, (Finding("missing", ("1",)),))
    assert len({mark(BLANK, verdict, {"1": letter}).tobytes() for letter in "æøåµЖ½?錠"}) == 8


def test_the_labels_of_neighbours_do_not_hide_each_other():
    def lettering(count):
        sightings = tuple(Sighting("Paracetamol", 1, square(40 + 11 * place, 40)) for place in range(count))
        return cv2.inRange(mark(BLANK, Verdict(0, (), sightings), {}), (200, 200, 200), (255, 255, 255)).sum()

    assert lettering(4) > 3.7 * lettering(1)


@settings(max_examples=25)
@given(st.lists(st.tuples(st.integers(-50, 200), st.integers(-50, 200)), max_size=4).map(tuple), st.text())
def test_any_outline_and_name_can_be_drawn(outline, name):
    verdict = Verdict(2, (Finding("extra", ("1",), outline),), (Sighting("2", 0.5, outline),))
    assert mark(BLANK, verdict, {"1": name, "2": name}).any()
