"""A capsule recipe of 0.1.0 becomes a new version, with classes of defect and the critical limits."""

import pytest

from hw.images import read_image
from models.inspector import Inspector, migrated
from models.recipe import Recipe, parse_recipe, read_recipe
from tests.models.parts import at_rate, captures

FOUND = {
    "crack": ("crack_or_hole", "critical"),
    "print_missing": ("print_wrong", "critical"),
    "wrong_colour": ("wrong_colour", "critical"),
}


@pytest.fixture
def old(unpacked):
    return read_recipe(unpacked / "capsules.recipe")


def test_it_migrates_to_a_version_that_names_it_and_proves_itself(old):
    new = parse_recipe(migrated(old).to_bytes())
    assert (old.manifest.format, new.manifest.format, new.manifest.migrated_from) == (1, 2, old.version)
    assert all(0.1 < share < 0.4 for share in new.manifest.print_shares.values())
    Inspector(new).prove()


@pytest.mark.parametrize("name", FOUND)
def test_its_rejects_have_todays_reasons_and_classes(old, unpacked, name):
    verdict = Inspector(old).inspect([read_image(unpacked / "capsules" / f"{name}.png")])
    assert (verdict.reasons[0], verdict.severity) == FOUND[name]


def test_however_it_was_or_is_loosened_another_strength_is_rejected(old):
    settings = old.manifest.settings | {"threshold": 50}
    loosened = Recipe(old.manifest.model_copy(update={"settings": settings}), old.members)
    for inspector in map(Inspector, (loosened, at_rate(old, 0.0001))):
        assert all(inspector.inspect([each]).passed for each in captures(6))
        for defect in ("print_wrong", "wrong_length", "crack"):
            assert {inspector.inspect([each]).severity for each in captures(3, defect)} == {"critical"}
