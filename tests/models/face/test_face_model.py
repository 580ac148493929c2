from dataclasses import replace

import cv2
import numpy as np
import pytest

from hw.sim.punches import engrave
from models.face.comparison import FaceComparer
from models.face.outline import cut, lowest_turn, outline_of, rotation, shape_of, sizes, turn_costs
from models.face.relief import relief_of
from models.pouch.lines import break_misfit, rim_misfit
from tools.teach.faces import SeenFace, as_seen, average_face, comparison_graph

COMPARER = FaceComparer(comparison_graph())
CIRCLE = np.exp(1j * np.linspace(0, 2 * np.pi, 90, endpoint=False)).astype(np.complex64).view(np.float32).reshape(-1, 2)
ROUND, OBLONG = (30, 30), (75, 28)


def seen(text, radii, degrees, depth=0.08, shift=0, scratched=False, hide=False, scored=False, line=None):
    """A white tablet with that text pressed into it, and perhaps a faint line through some points."""
    strokes = np.zeros((180, 180), np.uint8)
    engrave(strokes, text, 2)
    strokes = np.roll(strokes, shift + 25 * scored, axis=1)
    strokes[:, 89:91] |= np.uint8(255 * scored)
    if line is not None:
        cv2.polylines(strokes, [np.int32(line)], False, 130, 2)
    scratch = cv2.line(np.zeros((180, 180), np.uint8), (82, 50), (97, 130), 1, 3) * scratched
    face = np.float32(0.9 * (1 - depth * strokes / 255) * (1 - 0.3 * scratch))
    turn = cv2.getRotationMatrix2D((90, 90), degrees, 1)
    picture = cv2.GaussianBlur(cv2.warpAffine(face, turn, (180, 180)), (0, 0), 0.6)
    picture += np.random.default_rng(degrees).normal(0, 0.004, picture.shape).astype(np.float32)
    outline = ((CIRCLE * radii) @ turn[:, :2].T + 90).astype(np.float32)
    hidden = cv2.warpAffine(cv2.dilate(scratch, None, iterations=3), turn, (180, 180)) if hide else None
    return SeenFace(relief_of(picture, outline, np.eye(2, dtype=np.float32), hidden), shape_of(outline))


def taught(text, radii, **look):
    return average_face([seen(text, radii, degrees, **look) for degrees in (10, 130, 250)], COMPARER)


def fits(tablet, face):
    return tablet.against(face, COMPARER).misfit() < 1


@pytest.mark.parametrize("radii", [ROUND, OBLONG])
def test_a_face_is_known_at_any_turn_and_depth_of_imprint_and_no_other_is(radii):
    face = taught("A25", radii)
    for degrees in range(5, 360, 47):
        assert fits(seen("A25", radii, degrees), face)
        assert fits(seen("A25", radii, degrees, depth=0.2, shift=3), face)
        assert not fits(seen("A70", radii, degrees), face)
        assert not fits(seen("", radii, degrees), face)
        assert not fits(seen("A25", radii, degrees), taught("", radii))


@pytest.mark.parametrize(("text", "other"), [("50", "60"), ("60", "50"), ("125", "126")])
def test_a_single_stroke_tells_one_strength_from_another(text, other):
    face = taught(text, ROUND)
    for degrees in range(5, 360, 47):
        assert fits(seen(text, ROUND, degrees), face)
        wrong = seen(other, ROUND, degrees)
        assert COMPARER.compare_thoroughly(wrong.relief, wrong.rings, wrong.shape, face).misfit() >= 1


def test_print_that_has_moved_against_the_score_line_fits_in_two_layers():
    face, moved = taught("2", OBLONG, scored=True), seen("2", OBLONG, 40, scored=True, shift=6)
    assert not fits(moved, face)
    assert COMPARER.compare_thoroughly(moved.relief, moved.rings, moved.shape, face).misfit() < 0.5


@pytest.mark.parametrize(
    ("line", "gap", "snapped"),
    [
        pytest.param(((112, 60), (118, 120)), 0.5, True, id="from rim to rim"),
        pytest.param(((112, 60), (118, 120)), -0.5, False, id="with no room for a gap"),
        pytest.param(((112, 60), (115, 88)), 0.5, False, id="a crease that ends halfway"),
        pytest.param(((112, 60), (115, 88)), 2.5, True, id="halfway, on a tablet that is plainly too long"),
        pytest.param(((89, 60), (89, 120)), 2.5, False, id="its own score line"),
    ],
)
def test_a_faint_untaught_line_is_a_break_by_how_far_it_runs_and_how_long_the_tablet_is(line, gap, snapped):
    face = taught("", OBLONG, scored=True)
    for degrees in range(5, 360, 47):
        tablet = seen("", OBLONG, degrees, scored=True, line=line, depth=0.15)
        assert (break_misfit(tablet.against(face, COMPARER), gap) >= 1) == snapped


@pytest.mark.parametrize(
    ("line", "on_top"),
    [
        pytest.param(cv2.ellipse2Poly((130, 90), (17, 17), 0, 0, 360, 10), True, id="a round tablet"),
        pytest.param(cv2.ellipse2Poly((130, 90), (20, 14), 70, 0, 360, 10), True, id="an oval one"),
        pytest.param(((110, 70), (150, 105)), False, id="a crease"),
        pytest.param(None, False, id="nothing"),
    ],
)
def test_a_faint_untaught_ring_is_a_tablet_on_top(line, on_top):
    face = taught("A25", OBLONG)
    for degrees in range(5, 360, 47):
        tablet = seen("A25", OBLONG, degrees, line=line, depth=0.15)
        assert (rim_misfit(tablet.against(face, COMPARER)) >= 1) == on_top


def test_blank_faces_are_alike():
    assert fits(seen("", ROUND, 77), taught("", ROUND))
    assert fits(as_seen(taught("A25", OBLONG)), taught("A25", OBLONG))


def test_a_line_across_a_face_is_a_mismatch_unless_it_is_known_to_lie_on_the_film():
    face = taught("A25", OBLONG)
    assert not fits(seen("A25", OBLONG, 40, scratched=True), face)
    assert fits(behind := seen("A25", OBLONG, 40, scratched=True, hide=True), face)
    assert 0.7 < behind.against(face, COMPARER).shown < 0.95


def test_what_teaching_never_saw_of_a_face_does_not_count_as_compared():
    whole, holed = taught("A25", OBLONG), taught("A25", OBLONG, scratched=True, hide=True)
    tablet = seen("A25", OBLONG, 40)
    assert tablet.against(whole, COMPARER).shown == pytest.approx(1, abs=0.05)
    assert 0.7 < tablet.against(holed, COMPARER).shown < 0.93


def test_the_turn_of_a_thin_imprint_is_found_although_the_outline_puts_its_centre_wrongly():
    face = taught("7", ROUND, depth=0.03)
    for degrees in range(5, 360, 23):
        tablet = seen("7", ROUND, degrees, depth=0.03)
        off = replace(tablet, shape=replace(tablet.shape, centre=tablet.shape.centre + np.float32([3.2, -1.8])))
        assert fits(off, face)


def test_an_outline_gives_its_place_size_and_turn():
    oval = CIRCLE * np.float32([30, 24])
    shape, moved = shape_of(oval), shape_of(oval @ rotation(0.7).T + np.float32([50, -20]))
    assert moved.centre == pytest.approx([50, -20], abs=0.05)
    assert sizes(moved.harmonics) == pytest.approx([30, 24], abs=0.2)
    costs = turn_costs(moved.harmonics, shape.harmonics[None], np.full((1, 3), 0.3))[0]
    assert lowest_turn(costs) % np.pi == pytest.approx(0.7, abs=0.01)
    assert cv2.contourArea(outline_of(shape.harmonics)) == pytest.approx(np.pi * 30 * 24, rel=0.01)


def test_form_tells_a_half_from_an_oval_of_its_length_and_width():
    half = shape_of(cut(CIRCLE * 20, np.array([0, 1]), 0)).harmonics
    oval = half * (np.arange(len(half)) < 3)
    as_half, as_oval = turn_costs(half, np.array([half, oval]), np.full((2, 3), 0.3)).min(axis=1)
    assert as_half < 0.01
    assert as_oval > 50
