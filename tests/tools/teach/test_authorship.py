from models.recipe import parse_recipe
from tests.models import dots
from tools.teach.authorship import with_teacher


def test_a_recipe_keeps_each_of_its_teachers_once(monkeypatch):
    recipe = dots.recipe()
    for teacher in "first", "second", "first":
        monkeypatch.setenv("PILLSIGHT_USER", teacher)
        recipe = parse_recipe(with_teacher(recipe).to_bytes())
    assert recipe.manifest.taught_by == ("first", "second")
