"""Recipes and captures of the test kind "dots", which needs no teaching."""

import os
from pathlib import Path

import numpy as np

import models
from models.history import Step
from models.inspector import with_references
from models.recipe import Manifest, Recipe

KINDS = Path(__file__).parent / "kinds"
SHAPE = (32, 48, 3)
ENVIRONMENT = {"PYTHONPATH": os.pathsep.join([str(KINDS), str(Path(__file__).parents[2])])}
"""For a process that must run a dots recipe."""

models.__path__.append(str(KINDS))


def capture(score=0.5, dots=1, shape=SHAPE):
    """A capture that gets this score, and that holds this many of the item "dot"."""
    pixels = np.full(shape, 128, np.uint8)
    pixels[0, 0], pixels[0, 1] = round(score * 100), dots
    return pixels


def recipe(needs_order=False, shape=SHAPE, name="Blåbær <b>5 mg</b>"):
    manifest = Manifest(kind="dots", shape=shape, depth="uint8", needs_order=needs_order, item_names={"dot": name})
    return with_references(Recipe(manifest, {}), [(capture(shape=shape), {"dot": 1} if needs_order else None)])


def taught_by(user, recipe):
    step = Step(action="teach", user=user, at="2027-01-02T08:00Z", software="0.2.0")
    return Recipe(recipe.manifest.model_copy(update={"history": (step,)}), recipe.members)


def with_spot_limit(recipe, limit):
    """It rejects a capture whose first level is this or more."""
    changed = Recipe(recipe.manifest.model_copy(update={"settings": {"spot_limit": limit}}), recipe.members)
    return with_references(changed, [(recipe.array(each.member), each.order) for each in recipe.manifest.references])
