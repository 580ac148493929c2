"""A pouch recipe with one of its two methods switched off."""

from dataclasses import replace

import numpy as np

from models.pouch.ground import Ground
from models.pouch.stock import UNSEEN, Faces, Twins
from models.pouch.svms import Votes
from models.recipe import Recipe
from models.tables import stored, with_tables


def without_svms(recipe: Recipe) -> Recipe:
    votes, ground = stored(Votes, recipe), stored(Ground, recipe)
    endless = np.full_like(votes.patch_limits, np.inf)
    votes = replace(votes, least_agreements=-endless, patch_limits=endless)
    return with_tables(recipe, votes, replace(ground, stain_cells=endless[:1]))


def without_faces(recipe: Recipe) -> Recipe:
    """No imprint is compared. Outlines still are."""
    faces = stored(Faces, recipe)
    blind = replace(faces, imprints=np.full_like(faces.imprints, UNSEEN))
    return with_tables(recipe, blind, Twins(np.empty((0, 2), int)))
