"""What a taught recipe says of simulated capsules, and of a rig that has gone wrong."""

import cv2
import numpy as np
import pytest

from hw.sim.capsules import DEFECTS, PRINT_DEFECTS
from models.inspector import Inspector
from models.recipe import Recipe
from tests.models.parts import PRODUCT, at_rate, captures, full_recipe, print_only_recipe
from tools.teach.part.limits import limits_of, with_limits

NAMES = {
    **dict.fromkeys(("print_missing", "print_spot", "print_size"), ("print_wrong",)),
    **dict.fromkeys(("crack", "poke"), ("crack_or_hole",)),
    "print_blurred": {"print_blurred", "print_wrong"},  # as far as it is illegible
    "scratch": {"scratch", "crack_or_hole"},  # a bold one looks like a crack
    "wrong_colour": {"wrong_colour", "wrong_shade"},
    "squeeze": {"misshapen"},
    "foreign": {"wrong_product"},
}


@pytest.fixture(scope="module")
def full():
    return Inspector(full_recipe())


@pytest.fixture(scope="module")
def printing():
    return Inspector(print_only_recipe())


def lit(capture, gain):
    return cv2.convertScaleAbs(capture, alpha=gain)


def rolled(inspector, views, defect=None, count=4):
    rng = np.random.default_rng(2)
    return [inspector.inspect(PRODUCT.specimen(rng, defect, views).captures) for _ in range(count)]


@pytest.mark.parametrize("gain", [0.9, 1, 1.1])
def test_good_capsules_pass_at_any_roll_and_under_lamp_drift(full, gain):
    verdicts = [full.inspect([lit(capture, gain)]) for capture in captures(40, seed=2)]
    assert sum(not verdict.passed for verdict in verdicts) <= 2
    assert np.median([verdict.light for verdict in verdicts]) == pytest.approx(gain, abs=0.02)


@pytest.mark.parametrize("defect", DEFECTS)
def test_every_defect_is_rejected_and_outlined_and_three_in_four_are_named(full, defect):
    verdicts, names = rolled(full, 3, defect, 12), set(NAMES.get(defect, {defect}))
    assert all(verdict.score >= 1 and verdict.findings for verdict in verdicts)
    findings = [finding for verdict in verdicts for finding in verdict.findings]
    assert all(len(finding.outline) >= 3 and finding.severity and finding.size_px > 0 for finding in findings)
    assert sum(not names.isdisjoint(verdict.reasons) for verdict in verdicts) >= (12 if defect == "poke" else 9)


@pytest.mark.parametrize("defect", PRINT_DEFECTS)
def test_a_print_only_recipe_rejects_every_misprint(printing, defect):
    assert not any(verdict.passed for verdict in rolled(printing, 3, defect))


@pytest.mark.parametrize("turns", range(4))
def test_a_spot_is_outlined_where_it_lies_and_in_its_own_view(printing, turns):
    clean, spotted = captures(2, seed=10 + turns)
    where = cv2.moments((spotted[..., 0] > 170).astype(np.uint8))
    spot = round(where["m10"] / where["m00"]), round(where["m01"] / where["m00"]) + 34
    verdict = printing.inspect([clean, cv2.circle(spotted, spot, 5, (200, 20, 20), -1)])
    assert {finding.view for finding in verdict.findings} == {1}
    assert any(cv2.pointPolygonTest(np.array(each.outline), spot, False) > 0 for each in verdict.findings)


def test_one_view_may_leave_the_print_unverified_but_three_never_do(printing):
    single = [verdict for verdict in rolled(printing, 1, count=30) if verdict.passed]
    assert 4 < sum(verdict.unverified for verdict in single) < 20
    assert all(verdict.print_verified < 0.2 for verdict in single if verdict.unverified)
    assert all(not verdict.unverified and verdict.print_verified > 0.95 for verdict in rolled(printing, 3, count=8))


def test_three_views_of_one_bare_side_do_not_verify_the_print(printing):
    one_print = next(each for each in captures(30) if 0.45 < printing.inspect([each]).print_verified < 0.55)
    assert not printing.inspect([one_print]).unverified
    assert printing.inspect([one_print] * 3).unverified


def test_an_empty_belt_and_two_capsules_are_not_inspected(printing):
    (capsule,) = captures(1)
    assert printing.inspect([PRODUCT.empty(np.random.default_rng(0))]).reasons == ("no_capsule",)
    for apart in (160, 118):  # and touching
        verdict = printing.inspect([np.maximum(np.roll(capsule, apart // 2, 0), np.roll(capsule, -apart // 2, 0))])
        assert (verdict.score, verdict.reasons, verdict.rig_at_fault) == (None, ("two_parts",), False)


def beside(capture, other, left, top):
    """With the part of another capture moved there, as far as it fits."""
    moved = cv2.warpAffine(other, np.float32([[1, 0, left], [0, 1, top]]), (480, 360))
    return np.where(moved.max(axis=2, keepdims=True) > 70, moved, capture)


@pytest.mark.parametrize("top", [-215, 200])
def test_a_second_capsule_that_the_frame_cuts_is_critical(printing, top):
    for capture, other in zip(captures(3), captures(3, seed=5), strict=True):
        verdict = printing.inspect([beside(capture, other, 0, top)])
        assert (verdict.passed, verdict.severity) == (False, "critical")


def test_a_small_tablet_beside_the_capsule_is_outlined(printing):
    (capture,) = captures(1)
    (finding,) = printing.inspect([cv2.circle(capture, (90, 315), 24, (200, 170, 60), -1)]).findings
    assert (finding.reason, finding.severity) == ("foreign_object", "critical")
    assert cv2.pointPolygonTest(np.array(finding.outline), (90, 315), False) > 0


@pytest.mark.parametrize("degrees", [0, 45, 90, 135])
def test_a_tablet_nearly_as_dark_as_the_belt_is_found_however_bold_the_capsule(printing, degrees):
    recipe, (capture,) = printing.recipe, captures(1)
    rig = recipe.manifest.settings["rig"] | {"edge_level": 60}
    bold = recipe.manifest.model_copy(update={"settings": recipe.manifest.settings | {"rig": rig}})
    capture += cv2.ellipse(np.zeros_like(capture), ((90, 315), (64, 40), degrees), (18, 18, 18), -1)
    assert Inspector(Recipe(bold, recipe.members)).inspect([capture]).reasons == ("foreign_object",)


def test_dust_on_the_belt_and_a_warmer_lamp_are_no_defects(full):
    rng, rejected = np.random.default_rng(0), 0
    for capture in captures(20, seed=3):
        dust = np.zeros(capture.shape[:2], np.uint8)
        for x, y in rng.integers((480, 360), size=(150, 2)).tolist():
            cv2.circle(dust, (x, y), 1, 1, -1)
        on_belt = cv2.erode((cv2.blur(capture, (9, 9)).max(axis=2) < 45).view(np.uint8), np.ones((3, 3)))
        capture[dust & on_belt > 0] = 190
        rejected += not full.inspect([cv2.transform(capture, np.diag([1.06, 1, 0.9]))]).passed
    assert rejected <= 1


def test_a_shade_of_shell_is_called_that_and_not_a_misprint(full):
    for capture in captures(4, seed=3):
        body = capture[..., 0] > 110
        capture[body] = capture[body] * (1, 0.95, 0.82)
        verdict = full.inspect([capture])
        assert (verdict.reasons, verdict.severity) == (("wrong_shade",), "major")


@pytest.mark.parametrize("defect", ["print_wrong", "print_missing", "crack", "wrong_length", "foreign"])
def test_no_tuning_passes_a_critical_defect(full, defect):
    loosest = limits_of(at_rate(full.recipe, 0.0001)).model_copy(update={"sizes_px": {"major": 30, "minor": 120}})
    verdicts = rolled(Inspector(with_limits(full.recipe, loosest)), 3, defect)
    assert [verdict.severity for verdict in verdicts] == ["critical"] * 4


def test_only_the_appearance_model_knows_another_strength_for_a_wrong_print(full, monkeypatch):
    assert {verdict.reasons[0] for verdict in rolled(full, 3, "print_wrong")} == {"print_wrong"}
    for detector in full.model.detectors._prints:
        monkeypatch.setattr(detector, "_appearance", lambda seen, variance, rows: (seen, 0 * variance[..., None]))
    assert not any("print_wrong" in verdict.reasons for verdict in rolled(full, 3, "print_wrong"))


def test_a_rail_beside_the_lane_and_lint_are_not_parts(printing):
    (capsule,) = captures(1, seed=4)
    cv2.polylines(capsule, [np.array([(0, 60), (250, 15), (479, 50)])], False, (200, 200, 200), 3)
    cv2.circle(capsule, (100, 320), 9, (220, 220, 220), 2)
    assert printing.inspect([capsule]).passed


def test_a_capsule_that_is_partly_out_of_the_frame_never_passes(printing):
    move = np.float32([[1, 0, 130], [0, 1, 0]])
    assert not any(printing.inspect([cv2.warpAffine(each, move, (480, 360))]).passed for each in captures(4))


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda capture: lit(capture, 0), "lamp_too_dim"),
        (lambda capture: lit(capture, 0.4), "lamp_too_dim"),
        (lambda capture: lit(capture, 3), "lamp_too_bright"),
        (lambda capture: cv2.GaussianBlur(capture, (0, 0), 1.5), "lens_blurred"),
        (lambda capture: cv2.GaussianBlur(capture, (0, 0), 6), "lens_blurred"),
        (lambda capture: cv2.GaussianBlur(capture, (0, 0), 15), "lens_blurred"),
        (lambda capture: cv2.blur(capture, (15, 1)), "lens_blurred"),
    ],
)
def test_a_failing_lamp_or_lens_passes_nothing_and_blames_the_rig(printing, spoil, reason):
    for capture in captures(3):
        verdict = printing.inspect([spoil(capture)])
        assert (verdict.passed, verdict.reasons, verdict.rig_at_fault) == (False, (reason,), True)


@pytest.mark.parametrize("rate", [0.001, 0.2])
def test_at_any_threshold_a_part_has_a_reason_exactly_when_it_scores_one(rate):
    inspector = Inspector(at_rate(print_only_recipe(), rate))
    verdicts = [inspector.inspect([each]) for each in [*captures(20), *captures(8, "scratch"), *captures(4, "spot")]]
    assert {(verdict.score >= 1, bool(verdict.findings)) for verdict in verdicts} == {(True, True), (False, False)}


def test_the_expected_picture_is_a_good_capsule_lying_and_lit_as_this_one(printing):
    for capture in captures(4, "print_missing"):
        expected = printing.model.expected(capture, None)[""]
        assert np.abs(expected.astype(int) - capture).mean() < 1.5
        assert (np.abs(expected.astype(int) - capture).max(axis=2) > 90).sum() > 20
    assert printing.model.expected(PRODUCT.empty(np.random.default_rng(0)), None) == {}
