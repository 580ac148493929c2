"""Notes in a recipe who taught it, so that a station can keep them from approving it."""

import getpass
import os

from models.recipe import Recipe

NAME_VARIABLE = "PILLSIGHT_USER"


def with_teacher(recipe: Recipe) -> Recipe:
    """Earlier teachers stay. This gives another version, so call it before the version is shown."""
    try:
        teacher = os.environ.get(NAME_VARIABLE) or getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return recipe
    teachers = tuple(dict.fromkeys([*recipe.manifest.taught_by, teacher]))
    return Recipe(recipe.manifest.model_copy(update={"taught_by": teachers}), recipe.members)
