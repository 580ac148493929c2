"""The further shades that a recipe has learned. Each is allowed by itself, and the colours between them are not."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from models.arrays import Plane
from models.part.gauges import colour_change
from models.part.grading import Examination
from models.recipe import Recipe

SHADES = "shades.npy"
SAME_SHADE = 6  # standard deviations: only a part this near a learned shade is taken to be of it


def shade_type(measures: int, checks: Sequence[str]) -> np.dtype[np.void]:
    """Its difference from the taught colour, its spread, and how much higher good parts of it read in lesser checks.

    They do because the picture is corrected to the taught colour, which tints the ink.
    """
    return np.dtype(
        [("offset", float, measures), ("spread", float, measures), ("excess", [(name, float) for name in checks])]
    )


class Shades:
    def __init__(self, recipe: Recipe) -> None:
        self._shades = recipe.array(SHADES) if SHADES in recipe.members else None

    def applied(self, examination: Examination, differences: Plane) -> Examination:
        """As measured from the shade that the part has. `differences` are from the taught colour."""
        if self._shades is None:
            return examination
        deviations = np.abs((differences - self._shades["offset"]) / self._shades["spread"]).max(axis=1)
        shade, was = self._shades[deviations.argmin()], examination.readings
        if not deviations.min() < min(was["shade"], SAME_SHADE):
            return examination
        excess = {name: float(shade["excess"][name]) for name in shade["excess"].dtype.names}
        excess["shade"] = was["shade"] - float(deviations.min())
        excess["colour"] = was["colour"] - colour_change(differences - shade["offset"])

        def raised(limits: Mapping[str, float]) -> dict[str, float]:
            return {name: limit + excess.get(name, 0) for name, limit in limits.items()}

        readings = {name: max(reading - excess.get(name, 0), 0) for name, reading in was.items()}
        return replace(examination, readings=readings, defects=lambda limits: examination.defects(raised(limits)))
