"""The tablet kind."""

from models.part.grading import PartModel
from models.recipe import Recipe
from models.tablet.detectors import TabletDetectors


def load(recipe: Recipe) -> PartModel:
    return PartModel(TabletDetectors(recipe), recipe.manifest.mm_per_px)
