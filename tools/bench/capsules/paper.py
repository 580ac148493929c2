"""The two print models that Možina et al. compare, as published: grey levels, and the largest difference."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from models.arrays import Plane
from models.capsule.placement import SLACK, Locator, Placement
from models.capsule.printing import SHOWN, PrintWitness
from models.capsule.settings import Half
from models.capsule.unwrap import Unwrapper
from models.recipe import Recipe
from tools.teach.capsule.appearance import regress

LEAST_RIDGE = 1e-3  # the paper divides by zero for a pixel that was seen at one angle only


class PublishedModels:
    """They share the product's outline, unwrapping and print localisation: only the appearance model differs."""

    def __init__(self, recipe: Recipe, half: Half, depth: Plane, taught_strips: Sequence[Plane]) -> None:
        self._witness, self._unwrapper = PrintWitness(recipe, half, depth), Unwrapper(half, depth)
        self._locator = Locator(recipe.array(f"{half.name}/ink.npy"), half.searched)
        self._usual = self._witness.read(taught_strips[0]).placement
        self._appearance = regress(self._taught(taught_strips), LEAST_RIDGE)

    def scores(self, strip: Plane) -> tuple[float, float]:
        """Eq. 8, under the average template and under the regression on pose."""
        placement = self._place(strip)
        if not (box := self._locator.inked_box(placement)):
            return 0, 0
        seen = placement.to_print(self._grey(strip))[..., None]
        covered = placement.to_print(np.ones((seen.shape[0], seen.shape[1] - 2 * SLACK), np.float32)) > 0.999
        average, regressed = self._appearance.mean[placement.rows], self._appearance.expected(placement.rows)
        first, second = (np.abs(seen - expected)[..., 0] * covered for expected in (average, regressed))
        return float(first[box].max()), float(second[box].max())

    def _place(self, strip: Plane) -> Placement:
        """Print that is always in view and cannot be found is looked for where it usually is."""
        reading = self._witness.read(strip)
        lost = self._witness.half.always_shown and self._witness.share_shown([reading]) < SHOWN
        return self._usual if lost else reading.placement

    def _taught(self, strips: Sequence[Plane]) -> Iterator[tuple[Plane, Plane]]:
        for strip in strips:
            placement = self._place(strip)
            yield placement.to_print(self._grey(strip))[..., None], placement.rows

    def _grey(self, strip: Plane) -> Plane:
        return cv2.cvtColor(self._unwrapper.unwrap(strip), cv2.COLOR_RGB2GRAY).astype(np.float32)
