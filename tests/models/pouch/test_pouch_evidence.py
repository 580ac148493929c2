from collections import Counter

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.pouch.ensemble import VOTING_PIXELS, histogram
from models.pouch.marks import Marks
from models.pouch.reconcile import Evidence, reconcile
from models.pouch.silhouette import AREA, ASYMMETRY, ELONGATION, area, cuts, find_clumps, opened, shape_of
from models.pouch.spectrum import body, colour_of, sample
from tests.models.pouch.pharmacy import LOOKALIKE, TABLET, inspector, pouch


@pytest.fixture(scope="module")
def tablet():
    """Its appearance, the log spectra of its box, and which of them are its own."""
    model = inspector().model
    scene = model.backdrop.level(pouch(TABLET))[0]
    (piece,) = model.pieces(scene)
    return piece.best.appearance, *body(scene, piece.outline)


def scores(appearance, spectra):
    model = inspector().model
    return model.votes.scores(model.svms, appearance, spectra)


def test_shuffling_pixels_changes_no_spectral_evidence(tablet):
    appearance, spectra, inside = tablet
    pixels = spectra[inside]
    shuffled = np.random.default_rng(0).permutation(pixels)
    np.testing.assert_allclose(colour_of(shuffled), colour_of(pixels), atol=1e-6)
    np.testing.assert_array_equal(sample(shuffled, VOTING_PIXELS), sample(pixels, VOTING_PIXELS))
    np.testing.assert_allclose(
        histogram(scores(appearance, shuffled)), histogram(scores(appearance, pixels)), atol=1e-5
    )


@pytest.mark.parametrize("kept", [0.5, 0.25])
def test_cutting_part_of_a_tablet_away_changes_its_count_but_not_its_identity(tablet, kept):
    appearance, spectra, inside = tablet
    model, pixels = inspector().model, spectra[inside]
    rest = pixels[: int(kept * len(pixels))]
    count = (scores(appearance, rest) >= 1).sum() / (scores(appearance, pixels) >= 1).sum()
    assert count == pytest.approx(kept, abs=0.06)
    assert model.votes.agreement(appearance, scores(appearance, rest)) > 0.8
    assert model.stock.colour_distances(colour_of(rest)).argmin() == appearance


def test_the_votes_alone_refuse_a_lookalike_and_a_spectrum_never_seen(tablet):
    _, spectra, inside = tablet
    model = inspector().model
    lookalike = model.stock.items.tolist().index(LOOKALIKE.item)
    for pixels in (spectra[inside], spectra[inside] + np.float32([2, -2, 2, -2, 2, -2])):
        assert model.votes.misfit(lookalike, scores(lookalike, pixels)) >= 1


def drawn(*ellipses):
    """Each is x, y, two radii and the degrees that it spans."""
    fine = np.zeros((400, 400), np.uint8)
    for x, y, length, width, degrees in ellipses:
        cv2.ellipse(fine, (4 * x, 4 * y), (4 * length, 4 * width), 20, 0, degrees, 255, cv2.FILLED)
    (clump,) = find_clumps(cv2.resize(fine, (100, 100), interpolation=cv2.INTER_AREA) / np.float32(255), 10)
    return clump


def test_asymmetry_tells_a_half_from_an_oval_of_its_size():
    half, oval = shape_of(drawn((50, 50, 20, 20, 180)).outline), shape_of(drawn((50, 50, 20, 10, 360)).outline)
    assert np.exp([half[AREA], oval[AREA]]) == pytest.approx(200 * np.pi, rel=0.04)
    assert np.exp(oval[ELONGATION]) == pytest.approx(2, rel=0.03)
    assert oval[ASYMMETRY] < 0.05
    assert half[ASYMMETRY] == pytest.approx(1.2, abs=0.1)


def test_overlapping_discs_are_cut_through_their_neck():
    parts = next(cuts(drawn((35, 50, 18, 18, 360), (61, 50, 11, 11, 360)).outline, 10))
    assert sorted(map(area, parts)) == pytest.approx([np.pi * 11**2, np.pi * 18**2], rel=0.08)


def test_a_ring_of_tablets_is_opened_so_that_its_gap_is_no_tablet():
    ring = drawn(*[(x, y, 14, 14, 360) for x in (37, 64) for y in (37, 64)])
    assert area(opened(ring.outline, ring.gaps)) == pytest.approx(4 * np.pi * 14**2, rel=0.04)
    assert area(ring.outline) > 1.05 * 4 * np.pi * 14**2


def test_a_crumb_on_a_pale_ground_is_a_mark_unless_it_is_a_tablets_own_shadow():
    scene, marks = np.full((60, 60, 3), 0.7, np.float32), Marks(np.full((60, 60), 0.015, np.float32))
    assert marks.crumb(scene, []) is None
    scene[20:23, 40:43] = 0.5
    depth, box = marks.crumb(scene, [])
    assert depth > 1
    assert box.mean(axis=0).tolist() == [41, 21]
    assert marks.crumb(scene, [np.float32([(20, 10), (36, 10), (36, 30), (20, 30)])]) is None


MEASURES = st.sampled_from([0.2, 0.2, 0.2, 0.99, 1.0])
PORTIONS = st.tuples(st.sampled_from("AB"), st.sampled_from([1, 0.5]))
PIECES = st.builds(
    lambda portion, colour, shape, small, doubt, rival: Evidence((), *portion, colour, shape, small, doubt, rival),
    PORTIONS, MEASURES, MEASURES, st.booleans(), MEASURES, PORTIONS,
)  # fmt: skip


@given(
    st.lists(PIECES, max_size=4),
    st.dictionaries(st.sampled_from("AB"), st.sampled_from([0.5, 1, 1.5, 2]), min_size=1),
    st.booleans(),
)
def test_a_pouch_passes_exactly_when_its_sure_pieces_are_the_order(pieces, order, as_packed):
    packed = Counter()
    for piece in pieces:
        packed[piece.item] += piece.share
    order = dict(packed) if as_packed and pieces else order
    sure = all(max(piece.colour_misfit, piece.shape_misfit, piece.doubt) < 1 for piece in pieces)
    halves = Counter(piece.item for piece in pieces if piece.share == 0.5)
    verdict = reconcile(pieces, order)
    assert verdict.passed == (sure and packed == order and max(halves.values(), default=0) < 2)
    assert (verdict.score >= 1) == bool(verdict.findings)
