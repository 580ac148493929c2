from collections import Counter

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.face.outline import ANGLES, cut, shape_of, sizes
from models.pouch.colour import clean_spectra, cleft, colour_of, sample, tones_of
from models.pouch.parting import cuts
from models.pouch.pieces import Piece
from models.pouch.poses import HALF, KINDS, poses_of
from models.pouch.reconcile import Evidence, reconcile
from models.pouch.regions import Region, area, find_regions
from models.pouch.shortlist import shortlist
from models.pouch.svms import VOTING_PIXELS, histogram
from tests.models.pouch.pharmacy import LOOKALIKE, TABLET, inspector, pouch


@pytest.fixture(scope="module")
def tablet():
    """Its appearance, the log spectra of its box, and which of them are its own."""
    model = inspector().model
    (part,) = model.parts(model.frame(pouch(TABLET)))
    return part.shortlist[0].appearance, part.piece.spectra, part.piece.inside


def scores(appearance, spectra):
    model = inspector().model
    return model.votes.scores(model.svms, appearance, spectra)


def test_shuffling_pixels_changes_no_spectral_evidence(tablet):
    appearance, spectra, inside = tablet
    pixels = spectra[inside]
    shuffled = np.random.default_rng(0).permutation(pixels)
    np.testing.assert_allclose(tones_of(shuffled), tones_of(pixels), atol=1e-6)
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
    assert model.stock.colour_distances(colour_of(tones_of(rest))).argmin() == appearance


def test_the_votes_alone_refuse_a_lookalike_and_a_spectrum_never_seen(tablet):
    _, spectra, inside = tablet
    model = inspector().model
    lookalike = model.stock.items.tolist().index(LOOKALIKE.item)
    for pixels in (spectra[inside], spectra[inside] + np.float32([2, -2, 2, -2, 2, -2])):
        assert model.votes.misfit(lookalike, scores(lookalike, pixels)) >= 1


def test_every_signature_can_refuse_a_piece():
    assert inspector().model.votes.least_agreements.min() > 0.1


def discs(*discs, visible=True, seam_row=None):
    """The regions of a scene in which the network found these discs, each x, y and radius."""
    fine = np.zeros((400, 400), np.uint8)
    for x, y, radius in discs:
        cv2.circle(fine, (4 * x, 4 * y), 4 * radius, 255, cv2.FILLED)
    cover = cv2.resize(fine, (100, 100), interpolation=cv2.INTER_AREA) / np.float32(255)
    seams = np.zeros_like(cover)
    if seam_row:
        seams[seam_row - 1 : seam_row + 1] = 1
    return find_regions(0.1 + 0.5 * visible * cover[..., None], cover, 10, seams)


def test_touching_discs_are_parted_at_their_neck():
    large, small = discs((35, 50, 18), (63, 50, 11))
    assert [area(large.outline), area(small.outline)] == pytest.approx([np.pi * 18**2, np.pi * 11**2], rel=0.05)
    assert 5 < large.contact < 20


def test_what_a_neighbour_hides_of_an_outline_is_restored():
    _, small = discs((35, 50, 18), (61, 50, 12))
    assert small.outline[:, 0].min() > 50.5
    assert small.restored()[:, 0].min() == pytest.approx(61 - 12, abs=1)


def test_the_gap_in_a_ring_of_tablets_is_no_tablet():
    ring = discs(*[(x, y, 14) for x in (37, 64) for y in (37, 64)])
    assert [area(each.outline) for each in ring] == pytest.approx(4 * [np.pi * 14**2], rel=0.04)


def test_capsules_that_lie_side_by_side_have_no_neck_and_are_cut_between_their_notches():
    (clump,) = discs(*[(x, y, 10) for x in range(30, 71) for y in (40, 60)])
    assert [area(each.outline) for each in next(cuts(clump, 10))] == pytest.approx(2 * [800 + 100 * np.pi], rel=0.05)


def test_a_seam_parts_capsules_that_lie_side_by_side_but_not_a_tablet_at_its_score_line():
    assert len(discs(*[(x, y, 10) for x in range(30, 71) for y in (40, 60)], seam_row=50)) == 2
    assert len(discs((50, 50, 18), seam_row=50)) == 1


def test_a_capsule_keeps_both_colours_when_print_hides_most_of_one():
    spectra = np.repeat(np.float32([[-2, -2, -1], [-0.5, -0.5, -0.5]]), 30, axis=0)[None].repeat(20, axis=0)
    body = np.ones(spectra.shape[:2], bool)
    bare = body.copy()
    bare[:, 3:28] = False
    low, _, high = tones_of(clean_spectra(spectra, body, bare))[:, 0]
    assert (low, high) == pytest.approx((-5 / 3, -0.5), abs=1e-3)


@pytest.mark.parametrize(("line", "share"), [([-0.2, -0.2, -0.2], 0.3), ([-0.9, -1.3, -1.7], 0)])
def test_a_line_of_the_ground_s_hue_is_a_cleft_and_a_score_line_is_not(line, share):
    own, ground = np.float32([[-0.4, -0.8, -1.2]]), np.float32([-0.1, -0.1, -0.1])
    spectra, body = np.tile(own, (20, 40, 1)), np.ones((20, 40), bool)
    spectra[:, 13:15] = line
    assert cleft(spectra, body, body, own, ground) == pytest.approx(share)


def test_a_dark_gap_in_a_white_tablet_is_a_cleft_even_where_it_was_taken_for_print():
    own, ground = np.full((1, 3), -0.1, np.float32), np.full(3, -1.5, np.float32)
    spectra, body = np.tile(own, (20, 40, 1)), np.ones((20, 40), bool)
    spectra[:, 13:15] = -1.2
    assert cleft(spectra, body & (np.abs(np.arange(40) - 14) > 4), body, own, ground) == pytest.approx(0.3)


@pytest.mark.parametrize(("half_length", "lengthwise"), [(22, True), (50, False)])
def test_only_a_nearly_round_tablet_may_be_halved_along_its_length(half_length, lengthwise):
    oval = np.column_stack([half_length * np.cos(ANGLES), 20 * np.sin(ANGLES)]).astype(np.float32)
    halves = poses_of(shape_of(oval).harmonics)[0][KINDS == HALF]
    assert (sizes(halves)[:, 1].min() < 13) == lengthwise


def test_parts_of_one_tablet_fit_nothing_where_no_seam_lies_between_them():
    model = inspector().model
    frame = model.frame(pouch(TABLET))
    (whole,) = model.parts(frame)
    outline = whole.region.outline
    along = np.linalg.svd(outline - outline.mean(axis=0))[2][0]
    first, second = (cut(outline, side * along, side * (outline @ along).mean()) for side in (1, -1))
    alone, against = (
        Piece.of(frame, model.slant, Region.among(first, others)) for others in ([], [Region.among(second, []).outline])
    )
    assert shortlist(alone, model.stock, model.faces)[0].outline_misfit < 1
    assert min(each.outline_misfit for each in shortlist(against, model.stock, model.faces)) >= 1


def test_what_the_network_imagines_on_bare_ground_is_no_piece():
    assert discs((35, 50, 18), visible=False) == []


MEASURES = st.sampled_from([0.2, 0.2, 0.2, 0.2, 0.99, 1.0])
PORTIONS = st.tuples(st.sampled_from("AB"), st.sampled_from([1, 0.5]))
PIECES = st.builds(
    lambda portion, misfits, small, doubt, rival: Evidence((), *portion, *misfits, small, doubt, rival),
    PORTIONS, st.tuples(MEASURES, MEASURES, MEASURES), st.booleans(), MEASURES, PORTIONS,
)  # fmt: skip


@given(
    st.lists(PIECES, max_size=4),
    st.dictionaries(st.sampled_from("AB"), st.sampled_from([0.25, 0.5, 1, 1.5, 1.75, 2])),
    st.booleans(),
)
def test_a_pouch_passes_exactly_when_its_sure_pieces_are_the_order(pieces, order, as_packed):
    packed = Counter()
    for piece in pieces:
        packed[piece.item] += piece.share
    order = dict(packed) if as_packed and pieces else order
    sure = all(max(each.material_misfit, each.outline_misfit, each.imprint_misfit, each.doubt) < 1 for each in pieces)
    halves = Counter(piece.item for piece in pieces if piece.share == 0.5)
    verdict = reconcile(pieces, order)
    assert verdict.passed == (sure and packed == order and max(halves.values(), default=0) < 2)
    assert (verdict.score >= 1) == bool(verdict.findings)
