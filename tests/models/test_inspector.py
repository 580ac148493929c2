import numpy as np
import pytest

from models.inspector import Inspector, with_references
from models.recipe import Recipe, Reference
from models.refusal import Refusal
from models.verdict import Finding, Verdict
from tests.models import dots


def changed(recipe, members=None, **fields):
    return Recipe(recipe.manifest.model_copy(update=fields), members or recipe.members)


@pytest.mark.parametrize(
    ("captures", "reason"),
    [
        ([], "no_frame"),
        ([dots.capture(), dots.capture(shape=(48, 32, 3))], "wrong_size"),
        ([dots.capture(shape=(32, 48, 1))], "wrong_bands"),
        ([dots.capture(shape=(32, 48, 6))], "wrong_bands"),
        ([dots.capture(2.53)], "crashed"),
        ([dots.capture(2.55)], "crashed"),
    ],
)
def test_what_cannot_be_inspected_is_rejected_with_the_reason(captures, reason, caplog):
    assert Inspector(dots.recipe()).inspect(captures) == Verdict.uninspected(reason)
    assert "paracetamol" not in caplog.text


def test_a_part_without_the_order_that_it_needs_is_rejected():
    assert Inspector(dots.recipe(needs_order=True)).inspect([dots.capture()], None).reasons == ("no_order",)


def test_an_order_for_an_empty_pouch_is_an_order_and_is_not_met_by_a_filled_one():
    verdict = Inspector(dots.recipe(needs_order=True)).inspect([dots.capture()], {})
    assert not verdict.passed
    assert "no_order" not in verdict.reasons


def test_a_part_with_a_finding_scores_at_least_one(monkeypatch):
    inspector = Inspector(dots.recipe())
    monkeypatch.setattr(inspector.model, "judge", lambda *_: Verdict(0.2, (Finding("spot"),)))
    assert inspector.inspect([dots.capture()]).score == 1


def test_depth_and_grey_saved_as_colour_do_not_change_the_verdict():
    grey = Inspector(dots.recipe(shape=(32, 48, 1)))
    assert grey.inspect([dots.capture(0.7) * np.uint16(257)]).score == 0.7
    assert grey.inspect([dots.capture(0.7) + np.uint8([0, 0, 1])]).reasons == ("wrong_bands",)
    deep = Inspector(changed(dots.recipe(), depth="uint16"))
    assert deep.conform(np.uint8([[[0, 1, 255]]])).tolist() == [[[0, 257, 65535]]]


@pytest.mark.parametrize("shape", [dots.SHAPE, (20, 30, 1), (20, 30, 3), (20, 30, 6)])
def test_any_capture_has_a_picture(shape):
    picture = Inspector(dots.recipe()).picture(np.full(shape, 100 * 257, np.uint16))
    np.testing.assert_array_equal(picture, np.full((*shape[:2], 3), 100, np.uint8), strict=True)


def test_references_are_replaced_by_those_that_can_be_scored():
    recipe = with_references(dots.recipe(), [(dots.capture(score), None) for score in (2.52, 0.3, 1.5)])
    assert [reference.score for reference in recipe.manifest.references] == [0.3, 1.5]
    assert len(recipe.members) == 2
    Inspector(recipe).prove()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"references": ()}, "no reference frames"),
        ({"references": (Reference(member="references/0.npy", order=None, score=0.6),)}, r"scores 0\.5 here"),
        ({"members": {"references/0.npy": b"\x93NUMPY"}}, "damaged"),
        ({"kind": "ampoule"}, "cannot run the ampoule recipe"),
    ],
)
def test_a_recipe_that_cannot_be_proved_here_is_refused(change, cause):
    with pytest.raises(Refusal, match=cause):
        Inspector(changed(dots.recipe(), **change)).prove()
