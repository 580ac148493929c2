from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest

from hw.images import write_image
from hw.sim.pouches import Piece
from models.inspector import Inspector
from models.pouch.stock import LEVELS, UNSEEN, Faces, Stock
from models.tables import stored, with_tables
from models.verdict import Finding, Verdict
from tests.models.pouch.pharmacy import CAPSULE, OTHER, TABLET, found, inspector, pouch, recipe
from tools.evaluate.labelled import LabelledSet
from tools.teach import learning
from tools.teach.judged import Judged
from tools.teach.pouch.learning import CONFIRMED_WRONG, learn

ORDER = {OTHER.item: 1, TABLET.item: 1}


def shaded(drug, change):
    return replace(drug, spectra=drug.spectra * (1 + change * np.array([1, -1, 1, -1, 1, -1])))


def judged(folder, piece, seeds, defect=None, by=None):
    """Pouches of that piece and a right TABLET."""
    captures = {seed: pouch(piece, TABLET, seed=seed) for seed in seeds}
    return [
        Judged(write_image(folder / f"P{seed}", capture), ORDER, defect, (by or inspector()).inspect([capture], ORDER))
        for seed, capture in captures.items()
    ]


def findings(taught, piece):
    return found(Inspector(taught).inspect([pouch(piece, TABLET, seed=99)], ORDER))


def test_a_new_shade_is_learned_from_pouches_whose_imprint_verifies(tmp_path):
    new = Piece(shaded(OTHER, 0.09), face_up=True)
    assert findings(recipe(), new) != []
    learned = learn(recipe(), judged(tmp_path, new, range(4)))
    assert findings(learned.recipe, new) == findings(learned.recipe, Piece(OTHER)) == []
    assert f"{OTHER.item} has a new look" in " ".join(learned.notes)
    Inspector(learned.recipe).prove()


def test_a_side_whose_capture_was_badly_traced_is_learned_from_its_imprint_and_the_other_sides_outline(tmp_path):
    stock, faces = stored(Stock, recipe()), stored(Faces, recipe())
    rows = np.flatnonzero(stock.items[faces.appearances] == OTHER.item)
    faces.harmonics[max(rows, key=lambda row: faces.face(row).character_strength.max())] *= 1.25
    taught, right = with_tables(recipe(), faces), Piece(OTHER, face_up=True)
    assert findings(taught, right) != []
    learned = learn(taught, judged(tmp_path, right, range(2), by=Inspector(taught))).recipe
    assert findings(learned, right) == []
    assert findings(learned, Piece(replace(OTHER, imprint="48"), face_up=True)) != []


def spoilt(drug, spoil):
    """The recipe as if one capture had taught each face of that drug, and `spoil` had been done to it."""
    stock, faces = stored(Stock, recipe()), stored(Faces, recipe())
    for row in np.flatnonzero(stock.items[faces.appearances] == drug.item):
        spoil(faces.imprints[row], faces.face(row))
        faces.captures[row] = 1
    return with_tables(recipe(), faces)


def learned_from(folder, taught, pieces):
    order, by = {CAPSULE.item: 1}, Inspector(taught)
    captures = [pouch(piece, seed=seed) for seed, piece in enumerate(pieces)]
    files = [write_image(folder / f"P{number}", capture) for number, capture in enumerate(captures)]
    return learn(taught, [Judged(f, order, None, by.inspect([c], order)) for f, c in zip(files, captures, strict=True)])


def passes(taught, piece):
    return Inspector(taught).inspect([pouch(piece, seed=99)], {CAPSULE.item: 1}).passed


@pytest.mark.parametrize(("end", "is_crease"), [((84, 41), True), ((98, 54), False)], ids=["crease", "rim to rim"])
def test_a_line_that_only_the_one_taught_capture_had_is_unlearned_if_it_ends_as_a_crease_does(tmp_path, end, is_crease):
    def draw(imprint, face):
        if not face.characters.any():
            for shift, level in ((0, 1.8), (2, -1.8)):
                line = cv2.line(np.zeros(imprint.shape, np.uint8), (66, 24 + shift), (end[0], end[1] + shift), 1)
                imprint[(line > 0) & (imprint != UNSEEN)] = level * LEVELS

    taught, blank = spoilt(CAPSULE, draw), Piece(CAPSULE, face_up=False)
    assert not passes(taught, blank)
    assert passes(learned_from(tmp_path, taught, [blank] * 6).recipe, blank) == is_crease


def test_characters_that_teaching_could_not_see_are_learned_only_as_most_pouches_show_them(tmp_path):
    def hide(imprint, face):
        imprint[cv2.dilate(face.characters.view(np.uint8), np.ones((9, 9))) > 0] = UNSEEN

    taught = spoilt(CAPSULE, hide)
    right, wrong = Piece(CAPSULE, face_up=True), Piece(replace(CAPSULE, imprint="48"), face_up=True)
    assert not passes(learned_from(tmp_path / "few", taught, [wrong] * 2).recipe, wrong)
    learned = learned_from(tmp_path / "many", taught, [wrong] * 2 + [right] * 6)
    assert passes(learned.recipe, right) and not passes(learned.recipe, wrong)
    assert "too few pouches agree" in learned.declined[next((tmp_path / "many").glob("P0.*"))]


def test_wrong_pouches_that_were_called_good_teach_nothing_and_are_named(tmp_path):
    wrong = {
        "an imprint does not verify": Piece(replace(OTHER, imprint="48"), face_up=True),
        "another item or share": Piece(OTHER, 0.5),
        "not whole": Piece(OTHER, 0.85, face_up=True),
        "another item or": Piece(TABLET),
    }
    labelled = {why: judged(tmp_path / str(index), piece, range(3)) for index, (why, piece) in enumerate(wrong.items())}
    learned = learn(recipe(), [each for pouches in labelled.values() for each in pouches])
    for why, pouches in labelled.items():
        assert all(each.file in learned.declined for each in pouches)
        assert any(why in learned.declined[each.file] for each in pouches)
        assert findings(learned.recipe, wrong[why]) == findings(recipe(), wrong[why]) != []


def test_a_wrong_tablet_that_passed_is_caught_from_then_on_and_a_right_one_called_wrong_is_declined(tmp_path):
    stranger = Piece(replace(OTHER, size_mm=tuple(1.04 * each for each in OTHER.size_mm)), face_up=False)
    assert findings(recipe(), stranger) == []
    mislabelled = judged(tmp_path / "right", Piece(OTHER, face_up=False), [5], "stranger")
    learned = learn(recipe(), judged(tmp_path, stranger, range(4), "stranger") + mislabelled)
    assert any(CONFIRMED_WRONG in finding for finding in findings(learned.recipe, stranger))
    assert findings(learned.recipe, Piece(OTHER, face_up=True)) == []
    assert "nothing in it looks different" in learned.declined[mislabelled[0].file]


def test_a_wrong_label_is_outvoted_by_right_tablets_that_look_the_same(tmp_path):
    large = Piece(replace(OTHER, size_mm=tuple(1.035 * each for each in OTHER.size_mm)), face_up=False)
    (mislabelled,) = judged(tmp_path, large, [0], "stranger")
    learned = learn(recipe(), [mislabelled, *judged(tmp_path, large, range(1, 9))])
    assert findings(learned.recipe, large) == []
    assert "were labelled right" in learned.declined[mislabelled.file]


def test_one_capture_may_be_right_for_one_order_and_wrong_for_another(tmp_path):
    for name in ("right", "wrong"):
        write_image(tmp_path / "judged" / name, pouch(TABLET))
    (tmp_path / "orders.csv").write_text(f"pouch,item,quantity\nright,{TABLET.item},1\nwrong,{OTHER.item},1\n")
    (tmp_path / "truth.csv").write_text("pouch,error\nright,none\nwrong,swapped\n")
    learned = learning.learn(
        recipe(), LabelledSet(tmp_path / "judged", tmp_path / "orders.csv", tmp_path / "truth.csv")
    )
    assert (learned.declined, learned.good.captures, learned.bad.captures) == ({}, 1, 1)


def test_of_many_captures_those_judged_against_their_label_and_those_nearest_the_limit_are_inspected_again(monkeypatch):
    monkeypatch.setattr(learning, "MOST_CHECKED_AGAIN", 2)
    cases = {"plain": (0.2, None), "near": (0.9, None), "rejected": (5, None), "caught": (1.2, "stranger")}
    cases |= {"plainly caught": (4, "missing"), "escaped": (0.1, "stranger")}
    captures = [
        Judged(Path(name), ORDER, defect, Verdict(score, (Finding("foreign"),) * (score >= 1)))
        for name, (score, defect) in cases.items()
    ]
    assert [each.file.name for each in learning._in_doubt(captures)] == ["rejected", "escaped", "near", "caught"]
