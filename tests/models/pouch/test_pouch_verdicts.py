import gc
from dataclasses import replace

import cv2
import numpy as np
import pytest

from hw.sim.pouches import ERRORS, Pharmacy, Piece
from models.inspector import Inspector
from models.pouch.pieces import Frame
from models.pouch.regions import Region, filled
from models.pouch.stock import UNSEEN, Faces, Stock
from models.recipe import parse_recipe
from models.tables import stored, with_tables
from tests.models.pouch.pharmacy import (
    CAPSULE,
    DRUGS,
    LOOKALIKE,
    OTHER,
    PHARMACY,
    TABLET,
    empties_of,
    found,
    inspector,
    library_of,
    pouch,
    recipe,
)  # fmt: skip
from tools.bench.pouches.ablation import without_faces, without_svms
from tools.teach.painting import covered, segment
from tools.teach.pouch import teach_tablets

OTHER_STRENGTH = replace(OTHER, imprint="48")


def inspect(capture, order):
    return inspector().inspect([capture], {drug.item: quantity for drug, quantity in order.items()})


def test_no_wrong_pouch_passes_and_nearly_every_right_one_does():
    rng = np.random.default_rng(11)
    specimens = [PHARMACY.specimen(rng, "7", error) for error in [*ERRORS * 8, *[None] * 200]]
    verdicts = [inspector().inspect(each.captures, each.order) for each in specimens]
    assert not any(verdict.passed for verdict in verdicts[:-200])
    assert sum(verdict.passed for verdict in verdicts[-200:]) >= 188
    assert all((verdict.score >= 1) == bool(verdict.findings) for verdict in verdicts)


@pytest.mark.parametrize(
    ("packed", "order", "findings"),
    [
        ([TABLET, CAPSULE, CAPSULE], {TABLET: 1, CAPSULE: 2}, []),
        ([TABLET, Piece(TABLET, 0.5)], {TABLET: 1.5}, []),
        ([Piece(OTHER, on_edge=True)], {OTHER: 1}, []),
        ([], {}, []),
        ([TABLET], {}, [("extra", TABLET.item)]),
        ([TABLET, Piece(OTHER, 0.25)], {TABLET: 1, OTHER: 0.25}, [("cannot_confirm", OTHER.item)]),
        ([Piece(OTHER_STRENGTH, face_up=True)], {OTHER: 1}, [("wrong_imprint", OTHER.item)]),
        ([], {TABLET: 1}, [("missing", TABLET.item)]),
        ([TABLET], {TABLET: 2}, [("missing", TABLET.item)]),
        ([TABLET, OTHER], {TABLET: 1}, [("extra", OTHER.item)]),
        ([TABLET], {TABLET: 0.5}, [("extra", TABLET.item)]),
        ([LOOKALIKE], {TABLET: 1}, [("missing", TABLET.item), ("wrong", LOOKALIKE.item)]),
        ([Piece(TABLET, 0.5)], {TABLET: 1}, [("broken", TABLET.item)]),
        ([Piece(TABLET, 0.75)], {TABLET: 1}, [("broken", TABLET.item)]),
        ([Piece(TABLET, 0.25)], {TABLET: 0.5}, [("broken", TABLET.item)]),
        ([TABLET, Piece(OTHER, 0.25)], {TABLET: 1}, [("broken", OTHER.item)]),
        ([TABLET, PHARMACY.untaught[2]], {TABLET: 1}, [("foreign",)]),
        ([replace(CAPSULE, spectra=CAPSULE.spectra[[0, 0]])], {CAPSULE: 1}, [("foreign",), ("missing", CAPSULE.item)]),
    ],
)
def test_findings_name_the_fault_and_the_item(packed, order, findings):
    assert found(inspect(pouch(*packed), order)) == findings


def test_only_the_face_model_catches_an_untaught_strength_of_the_same_drug():
    capture, order = pouch(Piece(OTHER_STRENGTH, face_up=True)), {OTHER.item: 1}
    assert Inspector(without_faces(recipe())).inspect([capture], order).passed
    assert not Inspector(without_svms(recipe())).inspect([capture], order).passed


def test_an_imprint_that_fills_a_small_face_is_not_taken_for_grain():
    assert (OTHER.imprint, OTHER.size_mm[0]) == ("11", 6.5)
    other = Piece(replace(OTHER, imprint="77"), face_up=True)
    assert not any(inspect(pouch(other, seed=seed), {OTHER: 1}).passed for seed in range(5))


def test_a_face_whose_characters_were_hidden_in_teaching_does_not_pass_every_imprint():
    stock, faces = stored(Stock, recipe()), stored(Faces, recipe())
    for row in np.flatnonzero(stock.items[faces.appearances] == CAPSULE.item):
        faces.imprints[row][cv2.dilate(faces.face(row).characters.view(np.uint8), np.ones((9, 9))) > 0] = UNSEEN
    spoilt, order = Inspector(with_tables(recipe(), faces)), {CAPSULE.item: 1}
    assert spoilt.inspect([pouch(Piece(CAPSULE, face_up=False))], order).passed
    other = pouch(Piece(replace(CAPSULE, imprint="48"), face_up=True))
    assert found(spoilt.inspect([other], order)) == [("cannot_confirm", CAPSULE.item)]


@pytest.mark.parametrize("where", ["tablet", "film"])
def test_only_the_svms_catch_a_smear_of_another_material(where):
    """It is as bright as what it lies on, and fades out, so it has no relief and no edge."""
    capture = pouch(Piece(TABLET, face_up=False), seed=3)
    centre = np.mean(inspect(capture, {TABLET: 1}).sightings[0].outline, axis=0)
    x, y = centre if where == "tablet" else (240 if centre[0] < 190 else 140, 205)
    rows, columns = np.ogrid[: capture.shape[0], : capture.shape[1]]
    smear = np.exp(-((rows - y) ** 2 + (columns - x) ** 2) / (20 if where == "tablet" else 400))[..., None]
    tint = np.array([1, -1, 1, -1, 1, -1]) * (0.3 if where == "tablet" else 0.6)
    smeared, order = (capture * (1 + smear * tint)).clip(0, 65535).astype(np.uint16), {TABLET.item: 1}
    assert Inspector(without_svms(recipe())).inspect([smeared], order).passed
    assert "foreign" in Inspector(without_faces(recipe())).inspect([smeared], order).reasons


def test_a_hair_is_foreign_even_where_the_film_is_printed():
    capture = pouch(TABLET)
    assert inspect(capture, {TABLET: 1}).passed
    for top in (30, 130):  # across the barcode's edge, and on the bare label
        hair = cv2.ellipse(np.zeros(capture.shape[:2], np.uint8), (52, top + 45), (16, 42), 0, -80, 80, 1)
        verdict = inspect((capture * (1 - 0.6 * hair[..., None])).astype(np.uint16), {TABLET: 1})
        assert found(verdict) and set(found(verdict)) == {("foreign",)}


@pytest.mark.parametrize("runs_on", [True, False])
def test_a_line_across_a_tablet_is_taken_for_glare_only_if_it_runs_on_over_the_film(runs_on):
    capture = pouch(Piece(TABLET, face_up=True), seed=3)
    outline = np.array(inspect(capture, {TABLET: 1}).sightings[0].outline, np.int32)
    x, y = outline.mean(axis=0).astype(int).tolist()
    line = cv2.line(np.zeros(capture.shape[:2], np.float32), (x - 50, y), (x + 50, y), 0.3)
    line *= 1 if runs_on else cv2.fillPoly(np.zeros_like(line), [outline], 1)
    glare = cv2.GaussianBlur(line, (0, 0), 0.7)[..., None] * capture.max(axis=(0, 1))
    overlay = inspector().model.frame((capture + glare).astype(np.uint16)).segments.overlay
    assert (overlay[y, x - 10 : x + 10] > 0.5).mean() == runs_on


def test_a_clipped_highlight_blames_the_lamp_and_not_an_extra_tablet():
    capture = pouch(TABLET)
    capture[200:222, 100:125] = 65535
    verdict = inspect(capture, {TABLET: 1})
    assert (verdict.reasons, verdict.rig_at_fault) == (("lamp_too_bright",), True)


def test_a_tablet_on_edge_is_not_taken_for_an_ordered_half():
    assert not any(inspect(pouch(Piece(drug, on_edge=True)), {drug: 0.5}).passed for drug in DRUGS)


def test_a_tablet_that_has_lost_a_side_is_not_taken_for_one_on_edge():
    for drug in DRUGS:
        capture = pouch(Piece(drug, face_up=False), seed=3)
        outline = np.array(inspect(capture, {drug: 1}).sightings[0].outline, np.float32)
        direction = np.linalg.eigh(np.cov(outline.T))[1][:, 0]
        lost = segment(outline, direction, 0.33, 3)
        assert not inspect(covered(capture, lost, pouch()), {drug: 1}).passed


def test_a_chip_is_not_excused_by_a_neighbour_that_lies_against_it():
    model = inspector().model
    frame = model.frame(pouch(Piece(DRUGS[4], face_up=True), seed=3))
    (whole,) = model.parts(frame)
    outline = Region.among(whole.region.outline, []).outline
    frame.segments.seams[:] = 1

    def misfit(share_hidden):
        edge = np.quantile(np.nonzero(filled(outline, frame.scene.shape))[1], 1 - share_hidden)
        seen = np.minimum(outline, [edge, np.inf]).astype(np.float32)
        part = model._read(frame, Region(seen, seen[:, 0] >= edge))
        assert part.shortlist[0].outline_misfit < 1, "The restored outline fits"
        return part.readings[0].outline_misfit

    assert misfit(0.05) < 1 <= misfit(0.18)


def test_a_narrow_tablet_with_an_imprint_is_not_taken_for_another_on_edge():
    for drug in (each for each in DRUGS if each.size_mm[2] > 5):  # wide enough for characters at 4 pixels a mm
        length, _, thickness = drug.size_mm
        narrow = replace(drug, imprint="808", size_mm=(length, thickness, thickness), roundness=3)
        assert not inspect(pouch(Piece(narrow, face_up=True)), {drug: 1}).passed


def test_an_edge_that_was_never_shown_passes_only_in_the_very_colour():
    """A narrow tablet of nearly that colour looks the same."""
    near = replace(OTHER, spectra=OTHER.spectra * np.linspace(0.96, 1.04, OTHER.spectra.shape[-1]))
    assert inspect(pouch(near), {OTHER: 1}).passed
    assert found(inspect(pouch(Piece(near, on_edge=True)), {OTHER: 1})) == [("cannot_confirm", OTHER.item)]


def test_each_tablet_is_outlined_where_it_lies():
    capture = pouch(TABLET, OTHER)
    sightings = inspect(capture, {TABLET: 1, OTHER: 1}).sightings
    assert {sighting.item for sighting in sightings} == {TABLET.item, OTHER.item}
    for sighting in sightings:
        drug, outline = PHARMACY.drugs[sighting.item], np.array(sighting.outline, np.float32)
        assert max(cv2.minAreaRect(outline)[1]) == pytest.approx(4 * drug.size_mm[0], abs=3)
        x, y = outline.mean(axis=0).astype(int)
        assert capture[y, x].mean() > 3 * np.median(capture)


def test_a_crowded_pouch_of_touching_tablets_is_counted():
    small = sorted(DRUGS, key=lambda drug: drug.size_mm[0])[:5]
    captures = [pouch(*small * 3, seed=seed) for seed in range(6)]
    model = inspector().model
    assert all(any(part.region.contact for part in model.parts(model.frame(capture))) for capture in captures)
    assert sum(inspect(capture, dict.fromkeys(small, 3)).passed for capture in captures) >= 5
    assert not any(inspect(capture, dict.fromkeys(small, 3) | {small[0]: 2}).passed for capture in captures)


def test_lamps_that_drift_apart_are_corrected_and_reported():
    gains = np.linspace(0.65, 0.95, 6)
    verdict = inspect((pouch(TABLET, LOOKALIKE) * gains).astype(np.uint16), {TABLET: 1, LOOKALIKE: 1})
    assert verdict.passed
    assert verdict.light == pytest.approx(gains.mean(), abs=0.05)


def test_one_dead_lamp_blames_the_rig():
    capture = pouch(TABLET)
    capture[..., 2] //= 20
    verdict = inspect(capture, {TABLET: 1})
    assert (verdict.passed, verdict.reasons, verdict.rig_at_fault) == (False, ("lamp_too_dim",), True)


@pytest.mark.parametrize(
    ("order", "findings"),
    [
        (None, [("no_order",)]),
        ({TABLET.item: 1, "999": 1}, [("unknown_item", "999")]),
        ({TABLET.item: 1.3}, [("bad_quantity",)]),
    ],
)
def test_an_order_that_cannot_be_checked_rejects(order, findings):
    verdict = inspector().inspect([pouch(TABLET)], order)
    assert (verdict.score, found(verdict)) == (None, findings)


def test_every_view_must_show_the_order():
    verdict = inspector().inspect([pouch(TABLET), pouch(TABLET, OTHER)], {TABLET.item: 1})
    assert [(finding.reason, finding.view) for finding in verdict.findings] == [("extra", 1)]


def test_a_verdict_leaves_no_frame_for_the_garbage_collector():
    capture, _ = pouch(TABLET, Piece(OTHER, 0.7)), inspector()
    gc.collect()
    gc.disable()
    try:
        before = sum(isinstance(each, Frame) for each in gc.get_objects())
        inspect(capture, {TABLET: 1})
        assert sum(isinstance(each, Frame) for each in gc.get_objects()) == before
    finally:
        gc.enable()


def test_noise_never_passes():
    noise = np.random.default_rng(0).normal(1, 0.6, (30, 40, 6)).clip(0.1).repeat(8, 0).repeat(8, 1)
    assert not inspect((pouch(TABLET) * noise**2).clip(0, 65535).astype(np.uint16), {TABLET: 1}).passed


def test_a_larger_frame_gives_the_same_verdict_in_its_own_pixels():
    manifest = recipe().manifest.model_copy(update={"shape": (480, 640, 6)})
    capture = pouch(TABLET)
    large = Inspector(replace(recipe(), manifest=manifest)).inspect(
        [capture.repeat(2, 0).repeat(2, 1)], {TABLET.item: 1}
    )
    small = inspect(capture, {TABLET: 1})
    assert large.score == pytest.approx(small.score, abs=0.02)
    assert np.abs(np.array(large.sightings[0].outline) - 2 * np.array(small.sightings[0].outline)).max() <= 1


def test_a_saved_recipe_proves_itself_and_shows_people_what_to_expect():
    station = Inspector(parse_recipe(recipe().to_bytes()))
    station.prove()
    capture = pouch(TABLET)
    assert station.model.picture(capture).shape == (*capture.shape[:2], 3)
    pictures = station.model.expected(capture, {TABLET.item: 1, LOOKALIKE.item: 1, "999": 1})
    assert list(pictures) == [TABLET.item, LOOKALIKE.item]
    first, second = (np.median(each[44:52, 44:52], axis=(0, 1)) for each in pictures.values())
    assert np.abs(first - second).max() > 10


def test_a_backlit_band_shows_a_tablet_that_reflects_nothing():
    pharmacy = Pharmacy(types=3, bands=2, px_per_mm=2.5, backlit=True)
    drugs = list(pharmacy.drugs.values())
    backlit = Inspector(teach_tablets(library_of(pharmacy, drugs), empties_of(pharmacy), quick=True))
    black, rng = replace(drugs[0], spectra=np.full((2, 2), 0.04)), np.random.default_rng(0)
    right, wrong = (
        pharmacy.photograph(rng, [Piece(drug) for drug in each]) for each in ([drugs[2]], [drugs[2], black])
    )
    assert backlit.inspect([right], {drugs[2].item: 1}).passed
    assert found(backlit.inspect([wrong], {drugs[2].item: 1})) == [("foreign",)]
