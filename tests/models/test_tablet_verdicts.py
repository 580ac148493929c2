"""What recipes taught from simulated single tablets say of others."""

import math

import cv2
import numpy as np
import pytest

from hw.sim.tablets import DEFECTS, TabletProduct
from models.face.characters import has_characters
from models.face.registration import Imprint
from models.inspector import Inspector
from models.recipe import parse_recipe
from tests.models.parts import TABLET, at_rate, captures, tablet_recipe, taught
from tools.teach.part.limits import limits_of, with_limits
from tools.teach.part.sizing import measure_part

REASONS = {
    "chip": {"chip"},
    "speck": {"spot"},
    "crack": {"crack_or_hole"},
    "wrong_imprint": {"print_wrong"},
    "mixup": {"wrong_product", "wrong_dimensions", "print_wrong"},
    "foreign_beside": {"foreign_object"},
}


@pytest.fixture(scope="module")
def inspector():
    return Inspector(parse_recipe(tablet_recipe().to_bytes()))


def verdicts(inspector, count, defect=None, product=TABLET):
    return [inspector.inspect([each]) for each in captures(count, defect, 2, product)]


def test_good_tablets_pass_at_any_turn_and_a_blank_face_is_unverified(inspector):
    inspector.prove()
    passed = [verdict for verdict in verdicts(inspector, 40) if verdict.passed]
    assert len(passed) >= 39
    assert 10 < sum(verdict.unverified for verdict in passed) < 30
    assert all(verdict.unverified == (verdict.print_verified == 0) for verdict in passed)


def test_a_view_of_the_other_face_verifies_a_blank_one(inspector):
    rng = np.random.default_rng(3)
    assert not any(inspector.inspect(TABLET.specimen(rng, views=2).captures).unverified for _ in range(6))


@pytest.mark.parametrize("defect", DEFECTS)
def test_every_defect_is_rejected_and_named(inspector, defect):
    found = verdicts(inspector, 6, defect)
    assert not any(verdict.passed for verdict in found)
    assert sum(verdict.reasons[0] in REASONS[defect] for verdict in found) >= 5


def test_a_six_for_a_five_is_critical(inspector):
    """The simulated digits differ in one thin debossed stroke."""
    assert {verdict.reasons for verdict in verdicts(inspector, 16, "wrong_imprint")} == {("print_wrong",)}


@pytest.mark.parametrize("degrees", [0, 4, 45])
def test_a_score_line_is_no_imprint_however_it_lies(degrees):
    y, x = np.mgrid[-40:40, -64:64].astype(np.float32)
    across = y * math.cos(math.radians(degrees)) + x * math.sin(math.radians(degrees))
    weights = (np.hypot(x, y) < 27).astype(np.float32)
    assert not has_characters(Imprint(-1.6 * np.cos(across) * np.exp(-(across**2) / 16) * weights, weights, 1)).any()


def test_a_size_limit_passes_specks_and_nothing_critical(inspector):
    loosest = limits_of(at_rate(inspector.recipe, 0.0001)).model_copy(update={"sizes_px": {"major": 20, "minor": 90}})
    loose = Inspector(with_limits(inspector.recipe, loosest))
    assert sum(verdict.passed for verdict in verdicts(loose, 6, "speck")) >= 4
    for defect in ("crack", "wrong_imprint", "mixup", "foreign_beside"):
        assert {verdict.severity for verdict in verdicts(loose, 4, defect)} == {"critical"}


@pytest.mark.parametrize("seed", [0, 2], ids=["round", "five-sided"])
def test_other_shapes_teach_and_another_strength_among_them_is_not_learned(seed):
    product = TabletProduct(seed)
    teaching = taught([*captures(35, seed=1, product=product), *captures(5, "wrong_imprint", 1, product)])
    assert {int(path.stem) for path in teaching.set_aside} >= set(range(35, 40))
    inspector = Inspector(teaching.recipe)
    assert sum(verdict.passed and not verdict.unverified for verdict in verdicts(inspector, 20, product=product)) >= 18
    others = verdicts(inspector, 20, "wrong_imprint", product)
    assert not any(verdict.passed for verdict in others)
    assert sum(verdict.reasons == ("print_wrong",) for verdict in others) >= 18  # the faintest stroke reads as a spot
    assert not any(verdict.passed for verdict in verdicts(inspector, 4, "chip", product))


def test_a_pocket_round_the_tablet_is_not_learned_as_the_part():
    pocketed = [cv2.circle(each, (240, 180), 150, (160, 160, 160), 5) for each in captures(9, product=TABLET)]
    size, _ = measure_part(pocketed)
    assert (size.length, size.radius) == pytest.approx((161, 46), rel=0.08)


def test_an_empty_belt_is_not_inspected_and_has_no_expected_picture(inspector):
    empty = TABLET.empty(np.random.default_rng(0))
    assert inspector.inspect([empty]).reasons == ("no_tablet",)
    assert inspector.model.expected(empty, None) == {}


def test_the_expected_picture_has_no_speck(inspector):
    (capture,) = captures(1, "speck", product=TABLET)
    differences = inspector.model.expected(capture, None)[""].astype(int) - capture
    assert np.abs(differences).mean() < 2
    assert (differences.min(axis=2) > 80).sum() > 10
