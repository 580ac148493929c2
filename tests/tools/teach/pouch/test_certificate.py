"""A pouch recipe's certificate, what changes between its versions, and the check of a candidate."""

from dataclasses import replace
from functools import cache

import pytest
from typer.testing import CliRunner

from edge.quality.dossier import changes, dossier
from models.pouch.stock import Faces
from models.recipe import read_recipe
from models.tables import stored, with_tables
from tests.models.pouch.pharmacy import CAPSULE, OTHER, PHARMACY, TABLET, empties_of, library_of, recipe
from tests.tools.teach.pouch.test_teach_tablets import pillsight, write
from tools.cli import app
from tools.teach.pouch import certificate, revise
from tools.teach.pouch.certificate import certified


@pytest.fixture(autouse=True)
def few_trials(monkeypatch):
    monkeypatch.setattr(certificate, "TRIALS", (2, 2))


@cache
def measured():
    return certified(recipe(), library_of(PHARMACY, [TABLET, OTHER]), empties_of(PHARMACY))


def claims(taught, item):
    return {claim.fault: claim for claim in taught.manifest.certificate if claim.item == item}


def test_an_item_is_measured_again_without_its_captures_and_a_looser_limit_shows():
    before = claims(measured(), TABLET.item)
    assert list(before) == ["chip", "overlap", "crumb", "lookalike"] and all(each.holds for each in before.values())
    assert before["lookalike"].rival == OTHER.item
    faces = stored(Faces, measured())
    loose = with_tables(measured(), replace(faces, outline_limits=5 * faces.outline_limits))
    assert claims(certified(loose), TABLET.item)["chip"].share > before["chip"].share


def test_retiring_and_adding_keep_the_history_and_the_other_items_claims_and_are_told_by_name(tmp_path):
    (first := tmp_path / "1.recipe").write_bytes(measured().to_bytes())
    second, third = tmp_path / "2.recipe", tmp_path / "3.recipe"
    pillsight("teach", "retire", first, OTHER.item, "--out", second)
    folder = write(tmp_path, library_of(PHARMACY, [CAPSULE])) / CAPSULE.item
    said = pillsight("teach", "add", second, folder, "--replace", "--out", third)
    assert "Chip: caught from" in said and "pillsight certify" in said
    report = third.with_suffix(".html").read_text("utf-8")
    assert report.index("What it catches") < report.index("Response matrix")
    last = read_recipe(third)
    assert [step.action for step in last.manifest.history] == ["retire", "add"]
    assert {each.label for each in last.seen_captures} == {CAPSULE.item}
    assert not claims(last, OTHER.item) and len(claims(last, CAPSULE.item)) == 4
    assert claims(last, TABLET.item)["chip"] == claims(measured(), TABLET.item)["chip"]
    changed = changes(dossier(measured()), dossier(read_recipe(second)))
    assert changed[f"Items: {PHARMACY.names[OTHER.item]} ({OTHER.item})"][1].startswith("retired")
    assert sum(label.startswith("Items") for label in changed) == 1


def test_a_candidate_that_looks_like_a_stocked_item_clashes_and_another_does_not(tmp_path):
    (file := tmp_path / "x.recipe").write_bytes((stocked := revise(recipe(), forget=[CAPSULE.item])).to_bytes())
    write(tmp_path, {"generic": library_of(PHARMACY, [TABLET], seed=5)[TABLET.item]} | library_of(PHARMACY, [CAPSULE]))
    twin, distinct = (
        CliRunner().invoke(app, ["clash", str(file), str(tmp_path / each)]) for each in ("generic", CAPSULE.item)
    )
    assert (
        twin.exit_code == 1 and f"PASS as {PHARMACY.names[TABLET.item]}" in twin.output and "to review" in twin.output
    )
    assert (distinct.exit_code, read_recipe(file).version) == (0, stocked.version), distinct.output
