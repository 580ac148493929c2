"""The capsule kind."""

from models.capsule.detectors import CapsuleDetectors
from models.part.grading import PartModel
from models.recipe import Recipe


def load(recipe: Recipe) -> PartModel:
    return PartModel(CapsuleDetectors(recipe), recipe.manifest.mm_per_px)
