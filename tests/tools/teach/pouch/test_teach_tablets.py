import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

from edge.orders.parsing import read_orders
from hw.images import find_images, read_image, write_image
from hw.sim.pouches import Piece
from models.inspector import Inspector
from models.recipe import read_recipe
from models.refusal import Refusal
from models.tables import stored
from tests.models.pouch.pharmacy import OTHER, PHARMACY, TABLET, empties_of, found, library_of, pouch, recipe
from tools.cli import app
from tools.evaluate.truth import read_truth
from tools.teach.pouch import revise, rig, teach_tablets
from tools.teach.pouch.ensemble import Packed
from tools.teach.pouch.library import read_folder, read_library
from tools.teach.pouch.report import summary

NEW = PHARMACY.untaught[2]
NEW_SUPPLIER = replace(NEW, item=TABLET.item)


def pillsight(*arguments):
    return CliRunner().invoke(app, [str(each) for each in arguments], catch_exceptions=False).output


def write(folder, library):
    for item, captures in library.items():
        for number, capture in enumerate(captures):
            write_image(folder / item / str(number), capture)
    return folder


def findings(taught, drug, item=None, face_up=True):
    return found(Inspector(taught).inspect([pouch(Piece(drug, face_up=face_up))], {item or drug.item: 1}))


def test_a_library_on_disk_gives_a_recipe_and_a_report(tmp_path, monkeypatch):
    monkeypatch.setattr(rig, "ROUNDS", rig.QUICK_ROUNDS)
    captures = library_of(PHARMACY, [TABLET], 2) | library_of(PHARMACY, [OTHER], 1) | {"unseen": [pouch()]}
    captures[TABLET.item].append(pouch(TABLET, OTHER))
    library = write(tmp_path / "library", captures)
    (library / "Items.csv").write_text(f"item;name\n{TABLET.item};Jern <b>æøå</b>\n", "utf-8-sig")
    (library / TABLET.item / "cut.png").write_bytes(b"\x89PNG")
    (library / "no captures").mkdir()
    write(tmp_path, {"empty": empties_of(PHARMACY)})
    said = pillsight("teach", "tablets", library, "--empty", tmp_path / "empty", "--out", tmp_path / "x.recipe")
    taught, report = read_recipe(tmp_path / "x.recipe"), (tmp_path / "x.html").read_text("utf-8")
    assert (findings(taught, TABLET), findings(taught, OTHER)) == ([], []), said
    assert taught.manifest.item_names == {TABLET.item: "Jern <b>æøå</b>"}
    assert f"of both sides: {OTHER.item}." in said
    assert f"{TABLET.item}/2.tif shows more than one tablet" in said
    assert f"{TABLET.item}/cut.png cannot be read" in said
    assert "This rig cannot see unseen against the ground (unseen/0.tif shows no tablet)" in said
    assert "no captures has no captures" in said
    assert "Jern &lt;b&gt;æøå" in report
    assert all(title in report for title in ("Response matrix", "Signatures", "false colour"))


def test_adding_an_item_refits_no_other_and_measures_it_against_all():
    before = stored(Packed, recipe()).unpacked()
    revised = revise(recipe(), library_of(PHARMACY, [NEW]))
    after = stored(Packed, revised).unpacked()
    assert all(np.array_equal(svm.vectors, after.svms[pair].vectors) for pair, svm in before.svms.items())
    assert after.responses.shape == (13, 13)
    assert findings(recipe(), NEW, TABLET.item) == [("foreign",), ("missing", TABLET.item)]
    assert findings(revised, NEW, TABLET.item) == [("missing", TABLET.item), ("wrong", NEW.item)]
    assert findings(revised, NEW) == []
    Inspector(revised).prove()


def test_a_face_that_another_item_shares_goes_to_review_and_the_same_tablet_imprint_up_passes():
    twin = replace(OTHER, item="777", imprint="48")
    revised = revise(recipe(), library_of(PHARMACY, [twin], seed=5))
    assert "cannot tell 2 faces" in summary(revised)[1]
    assert "7.7% of tablets" in summary(revised)[1]
    assert f"({OTHER.item}) like 777" in summary(revised)[1]
    for drug in (OTHER, twin):
        assert findings(revised, drug) == []
        assert findings(revised, drug, face_up=False) == [("cannot_confirm", OTHER.item, "777")]
    assert findings(revised, twin, OTHER.item) == [("missing", OTHER.item), ("wrong", "777")]
    assert findings(revise(revised, retire=["777"]), OTHER, face_up=False) != []
    assert findings(revise(revised, forget=["777"]), OTHER, face_up=False) == []


def test_two_suppliers_in_one_folder_are_two_appearances_with_nothing_between():
    both = {"555": [*library_of(PHARMACY, [NEW])[NEW.item], *library_of(PHARMACY, [TABLET])[TABLET.item]]}
    revised = revise(recipe(), both, forget=[TABLET.item])
    assert findings(revised, NEW, "555") == findings(revised, TABLET, "555") == []
    between = replace(TABLET, spectra=np.sqrt(TABLET.spectra * NEW.spectra))
    assert ("missing", "555") in findings(revised, between, "555")


def test_a_pharmacist_follows_a_change_of_supplier_from_the_command_line(tmp_path):
    (path := tmp_path / "x.recipe").write_bytes(recipe().to_bytes())
    folder = write(tmp_path, library_of(PHARMACY, [NEW_SUPPLIER])) / TABLET.item
    with pytest.raises(Refusal, match="already"):
        pillsight("teach", "add", path, folder, "--out", path)
    pillsight("teach", "add", path, folder, "--also", "--out", path)
    assert findings(read_recipe(path), TABLET) == findings(read_recipe(path), NEW_SUPPLIER) == []
    pillsight("teach", "add", path, folder, "--replace", "--name", "Generic", "--out", path)
    assert findings(read_recipe(path), NEW_SUPPLIER) == []
    assert ("missing", TABLET.item) in findings(read_recipe(path), TABLET)
    assert read_recipe(path).manifest.item_names[TABLET.item] == "Generic"
    pillsight("teach", "retire", path, TABLET.item, "--out", path)
    assert findings(read_recipe(path), NEW_SUPPLIER) == [("unknown_item", TABLET.item)]
    assert findings(read_recipe(path), NEW_SUPPLIER, OTHER.item) == [("missing", OTHER.item), ("wrong", TABLET.item)]
    assert findings(read_recipe(path), OTHER) == []
    pillsight("teach", "retire", path, TABLET.item, "--forget", "--out", path)
    assert findings(read_recipe(path), NEW_SUPPLIER, OTHER.item) == [("foreign",), ("missing", OTHER.item)]
    Inspector(read_recipe(path)).prove()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda: {"retire": ["999"]}, "no item 999"),
        (lambda: {"retire": list(PHARMACY.names)}, "0 items"),
        (lambda: {"add": {"5": [pouch()]}}, "shows no tablet"),
        (lambda: {"add": {"5": [pouch(NEW)[..., :3]]}}, "3 band"),
    ],
)
def test_a_change_that_cannot_be_made_says_why(change, cause):
    with pytest.raises(Refusal, match=cause):
        revise(recipe(), **change())


def test_a_library_with_nothing_to_teach_says_why(tmp_path, monkeypatch):
    monkeypatch.setattr(rig, "ROUNDS", (1,))
    with pytest.raises(Refusal, match="has no folders"):
        read_library(tmp_path)
    (tmp_path / "024503").mkdir()
    with pytest.raises(Refusal, match="No capture in the library can be read"):
        teach_tablets(read_library(tmp_path), empties_of(PHARMACY))
    blank = np.full((64, 64, 3), 90, np.uint8)
    with pytest.raises(Refusal, match="No capture in the library differs"):
        teach_tablets({"1": [blank]}, [blank])
    with pytest.raises(Refusal, match="too small"):
        teach_tablets({"1": [blank[:20]]}, [blank[:20]])


def test_one_capture_a_type_is_enough_on_the_independent_generator(shared, tmp_path):
    settings = ["--seed", "5", "--types", "10", "--samples", "1", "--pouches", "21", "--side", "160"]
    subprocess.run([sys.executable, shared / "cases" / "uv_pouches.py", tmp_path, *settings], check=True)
    inspector = Inspector(
        teach_tablets(read_library(tmp_path / "library"), read_folder(tmp_path / "empty"), quick=True)
    )
    orders, truth = read_orders(tmp_path / "pouches.orders.csv"), read_truth(tmp_path / "pouches.truth.csv")
    paths = find_images(tmp_path / "pouches")
    passed = [truth[path.stem] for path in paths if inspector.inspect([read_image(path)], orders[path.stem]).passed]
    assert passed in ([None] * 20, [None] * 21)
