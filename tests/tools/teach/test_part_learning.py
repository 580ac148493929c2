"""Learning from judged capsules and tablets, and their certificates."""

import cv2
import numpy as np
import pytest

from hw.sim.capsules import CapsuleProduct
from models.inspector import Inspector
from models.part.checks import check_named
from models.part.examples import KNOWN_DEFECT, MARK_CHECKS
from models.recipe import parse_recipe
from tests.models.parts import TABLET, captures, full_recipe, print_only_recipe, tablet_recipe
from tools.teach.judged import Judged
from tools.teach.painting import segment, smallest_caught
from tools.teach.part import learning
from tools.teach.part.certificate import certified
from tools.teach.part.faults import FAULTS
from tools.teach.part.limits import limits_of, with_limits
from tools.teach.part.studied import model_of
from tools.teach.sources import scratch_files

NEW_LOT = CapsuleProduct().of_another_shade()


@pytest.fixture
def learn(tmp_path):
    """From good and bad captures. Gives the new version's inspector, and why each capture was declined."""

    def learn(recipe, good, bad=()):
        inspector, images = Inspector(recipe), [*good, *bad]
        files = scratch_files(tmp_path, images)
        labels = [None] * len(good) + ["bad"] * len(bad)
        verdicts = [inspector.inspect([image]) for image in images]
        learned = learning.learn(recipe, list(map(Judged, files, [None] * len(files), labels, verdicts)))
        (new := Inspector(parse_recipe(learned.recipe.to_bytes()))).prove()
        return new, [learned.declined.get(file) for file in files]

    return learn


def passes(inspector, images):
    return sum(inspector.inspect([image]).passed for image in images)


def dotted(recipe, images, strength, radius_px=5):
    """Each with a dot on the dome of its body."""
    detectors, marked = model_of(Inspector(recipe)).detectors, []
    for image in images:
        view = detectors.view(image)
        place = view.to_capture @ (view.aligned.shape[1] - 36, 48, 1)
        dot = cv2.circle(np.zeros_like(image), place.round().astype(int).tolist(), radius_px, (1, 1, 1), -1)
        marked.append((image * (1 - strength * cv2.blur(dot.astype(np.float32), (3, 3)))).astype(np.uint8))
    return marked


def test_a_new_shade_is_learned_from_verified_imprints_and_excuses_nothing_else(learn):
    recipe, fresh = print_only_recipe(), captures(30, seed=3, product=NEW_LOT)
    assert passes(Inspector(recipe), fresh) == 0
    new, declined = learn(recipe, captures(15, seed=2, product=NEW_LOT))
    assert passes(new, fresh) >= 28 and passes(new, captures(10, seed=4)) >= 9
    assert set(declined) <= {None, "its shade is new, and its imprint does not verify"}
    for defect in "print_wrong", "wrong_colour", "wrong_length", "foreign":
        assert passes(new, captures(5, defect, product=NEW_LOT)) == 0


def test_a_new_shade_meets_the_same_limits_and_hides_no_defect(learn):
    recipe = full_recipe()
    new, _ = learn(recipe, captures(15, seed=2, product=NEW_LOT))
    assert limits_of(new.recipe).readings.items() >= limits_of(recipe).readings.items()
    assert passes(new, captures(20, seed=3, product=NEW_LOT)) >= 19
    for defect in "crack", "poke", "scratch", "dent":
        verdicts = [new.inspect([each]) for each in captures(6, defect, product=NEW_LOT)]
        assert not any(verdict.passed for verdict in verdicts)
        assert defect != "crack" or {verdict.severity for verdict in verdicts} == {"critical"}


def test_a_tablet_learns_a_darker_shade_on_both_faces(learn):
    def darker(images):
        return [
            np.where(each.max(axis=2, keepdims=True) > 60, each * (0.88, 0.84, 0.76), each).astype(np.uint8)
            for each in images
        ]

    recipe, fresh = tablet_recipe(), darker(captures(20, seed=3, product=TABLET))
    assert passes(Inspector(recipe), fresh) == 0
    new, _ = learn(recipe, darker(captures(15, seed=2, product=TABLET)))
    assert passes(new, fresh) >= passes(Inspector(recipe), captures(20, seed=3, product=TABLET)) - 1
    for defect in "speck", "crack", "wrong_imprint":
        assert passes(new, darker(captures(4, defect, product=TABLET))) == 0


@pytest.mark.parametrize(
    ("good", "bad", "why"),
    [
        ((4, None), 0, "fewer than 5"),
        ((15, None), 8, "labelled bad"),
        ((15, "print_wrong"), 0, "imprint verifies on fewer"),
    ],
)
def test_a_shade_that_is_rare_disputed_or_misprinted_is_declined(learn, good, bad, why):
    new, declined = learn(print_only_recipe(), captures(*good, product=NEW_LOT), captures(bad, seed=5, product=NEW_LOT))
    assert passes(new, captures(10, seed=3, product=NEW_LOT)) == 0
    assert any(why in each for each in filter(None, declined))


def test_with_every_defect_labelled_good_no_critical_check_is_weaker(learn):
    recipe, kinds = full_recipe(), ("print_wrong", "print_missing", "wrong_length", "foreign", "crack", "missing_cap")
    old = Inspector(recipe)
    critical = [image for kind in kinds for image in captures(4, kind) if old.inspect([image]).severity == "critical"]
    new, declined = learn(recipe, [*critical, *captures(6, "scratch"), *captures(6, "spot")])
    assert len(critical) >= 18 and all(declined[: len(critical)])
    assert {new.inspect([image]).severity for image in critical} == {"critical"}
    for name, limit in limits_of(recipe).readings.items():
        assert check_named(name).severity != "critical" or limits_of(new.recipe).readings[name] == limit


def test_a_mark_that_good_parts_share_passes_from_then_on_but_a_plainer_one_does_not(learn):
    recipe = full_recipe()
    old, fresh = Inspector(recipe), dotted(recipe, captures(20, seed=3), 0.3)
    assert passes(old, fresh) <= 4
    new, _ = learn(recipe, dotted(recipe, captures(20, seed=2), 0.3))
    assert passes(new, fresh) >= 16
    assert passes(new, dotted(recipe, captures(5, seed=4), 0.8)) == 0
    for defect in "scratch", "spot", "crack":
        assert passes(new, images := captures(8, defect)) == passes(old, images)


def test_a_confirmed_defect_is_caught_from_then_on_with_its_like_even_after_tuning(learn):
    recipe = full_recipe()
    loose = {
        name: limit * (3 if check_named(name).severity != "critical" else 1)
        for name, limit in limits_of(recipe).readings.items()
    }
    recipe = with_limits(recipe, limits_of(recipe).model_copy(update={"readings": loose}))
    confirmed, fresh, good = (
        dotted(recipe, captures(6, seed=2), 0.3),
        dotted(recipe, captures(10, seed=3), 0.3),
        captures(20, seed=4),
    )
    assert passes(Inspector(recipe), [*confirmed, *fresh]) >= 14
    new, _ = learn(recipe, captures(10, seed=5), [*confirmed, *captures(2, seed=6)])  # two labels are wrong
    assert passes(new, confirmed) == 0 and passes(new, fresh) <= 1 and passes(new, good) >= 19
    loose_again = limits_of(recipe).model_copy(update={"readings": loose | {KNOWN_DEFECT: 1}})
    tuned = Inspector(with_limits(new.recipe, loose_again))
    assert passes(tuned, confirmed) == 0 and passes(tuned, fresh) <= 2
    assert KNOWN_DEFECT in tuned.inspect(confirmed[:1]).reasons


def test_an_example_that_rejects_good_parts_shrinks_to_its_own_capture(learn):
    recipe = full_recipe()
    loose = limits_of(recipe).readings | {name: 99 for name in limits_of(recipe).readings if name.endswith(MARK_CHECKS)}
    recipe = with_limits(recipe, limits_of(recipe).model_copy(update={"readings": loose}))
    mislabelled, *marked = dotted(recipe, captures(21, seed=2), 0.3)
    strict, _ = learn(recipe, [], [mislabelled])
    mended, _ = learn(strict.recipe, marked[:10])
    assert passes(strict, marked[10:]) <= 2 and passes(mended, marked[10:]) >= 8 and not passes(mended, [mislabelled])


def test_a_certificate_follows_the_limits_and_holds_on_the_simulators_own_faults(monkeypatch):
    monkeypatch.setattr("tools.teach.part.certificate.TRIALS", 10)
    recipe = certified(tablet_recipe())
    claims = {claim.fault: claim for claim in recipe.manifest.certificate}
    assert list(claims) == ["speck", "chip", "crack", "character", "length"]
    assert all(claim.holds for claim in claims.values())
    assert claims["character"].share <= 0.35
    assert passes(Inspector(recipe), captures(10, "chip", product=TABLET)) == 0
    lenient = with_limits(recipe, limits_of(recipe).model_copy(update={"sizes_px": {"major": 14, "minor": 14}}))
    monkeypatch.setattr("tools.teach.part.certificate.FAULTS", {"speck": FAULTS["speck"]})
    assert certified(lenient).manifest.certificate[0].size_px > max(claims["speck"].size_px, 10)


def test_a_claim_leaves_room_beyond_the_smallest_fault_that_was_caught(monkeypatch):
    def paint(sample, share, rng):
        return sample.capture if share < 0.04 else 0 * sample.capture

    monkeypatch.setattr("tools.teach.part.certificate.FAULTS", {"length": (paint, np.array([0.02, 0.04, 0.08]))})
    (claim,) = certified(print_only_recipe()).manifest.certificate
    assert (claim.share, claim.holds) == (0.05, True)


def test_no_size_is_claimed_unless_every_larger_one_is_caught_too():
    assert smallest_caught([1, 2, 3, 4], lambda size, trial: size != 2, 10) == (3, 10)
    assert smallest_caught([1, 2], lambda size, trial: trial != 7, 10) == (2, 9)


def test_a_painted_chip_has_the_area_that_is_claimed():
    angles = np.linspace(0, 2 * np.pi, 90, endpoint=False)
    outline = np.column_stack([80 * np.cos(angles), 40 * np.sin(angles)])
    chip = segment(outline, np.array([0.6, 0.8]), 0.05, 0)
    assert cv2.contourArea(chip) == pytest.approx(0.05 * np.pi * 80 * 40, rel=0.03)
