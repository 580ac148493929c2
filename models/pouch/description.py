"""A pouch recipe's items and their limits in words, for its dossier."""

import numpy as np

from models.arrays import Floats
from models.pouch.stock import Faces, Stock
from models.recipe import Recipe
from models.tables import stored


def describe(recipe: Recipe) -> tuple[dict[str, str], dict[str, str]]:
    """The range of each limit, and each item with the loosest of its own."""
    stock, faces = stored(Stock, recipe), stored(Faces, recipe)
    limits = {
        "colour": stock.colour_limit[faces.appearances],
        "outline": faces.outline_limits,
        "imprint": faces.imprint_limits,
    }
    items = {}
    for item in dict.fromkeys(stock.items.tolist()):
        looks = stock.items == item
        own = looks[faces.appearances]
        loosest = ", ".join(f"{name} {values[own].max():.3g}" for name, values in limits.items())
        counts = f"looks {np.count_nonzero(looks)}, faces {np.count_nonzero(own)}, captures {faces.captures[own].sum()}"
        items[item] = f"{counts}; limits: {loosest}" if item in stock.orderable else f"retired; {counts}"
    return {name.capitalize(): _range(values) for name, values in limits.items()}, items


def _range(values: Floats) -> str:
    return " to ".join(dict.fromkeys(f"{end:.3g}" for end in (values.min(), values.max())))
