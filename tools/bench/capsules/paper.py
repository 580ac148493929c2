"""The two print models that Možina et al. compare: as published, and as the product uses them."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from models.arrays import Plane
from models.capsule.placement import SLACK, Placement
from models.capsule.printing import PrintDetector
from models.capsule.settings import Half
from models.capsule.unwrap import Unwrapper
from models.part.grading import SHOWN
from models.part.view import View
from models.recipe import Recipe
from tools.teach.capsule.appearance import AppearanceFitter, regress
from tools.teach.capsule.prints import LearnedPrint

LEAST_RIDGE = 1e-3  # the paper divides by zero for a pixel that was seen at one angle only
NO_REGRESSION = 1e9  # a ridge that leaves the average template
MODELS = ("Average template", "The paper's model", "Pillsight's print model, no regression", "Pillsight's print model")


class PrintModels:
    """They share the product's outline, unwrapping and print localisation: only the appearance model differs."""

    def __init__(self, recipe: Recipe, half: Half, depth: Plane, taught: Sequence[View]) -> None:
        self._detector, self._unwrapper = PrintDetector(recipe, half, depth), Unwrapper(half, depth)
        self._usual = self._detector.read(taught[0]).placement
        self._appearance = regress(self._taught(taught), LEAST_RIDGE)
        contrasts = [self._unwrapper.contrast(view.aligned) for view in taught]
        fitter = AppearanceFitter(
            LearnedPrint(half, self._detector.locator.ink, contrasts, list(map(self._place, taught)))
        )
        averaged = {**recipe.members, **fitter.fit(np.arange(len(taught)), NO_REGRESSION)}
        self._without_regression = PrintDetector(Recipe(recipe.manifest, averaged), half, depth)

    def scores(self, view: View) -> tuple[float, ...]:
        """One for each of MODELS. The first two are eq. 8: grey levels, and the largest difference."""
        check = f"{self._detector.half.name}.print"
        ours = [detector.read(view).readings[check] for detector in (self._without_regression, self._detector)]
        placement = self._place(view)
        if not (box := self._detector.locator.inked_box(placement)):
            return 0, 0, *ours
        seen = placement.to_print(self._grey(view))[..., None]
        covered = placement.to_print(np.ones((seen.shape[0], seen.shape[1] - 2 * SLACK), np.float32)) > 0.999
        average, regressed = self._appearance.mean[placement.rows], self._appearance.expected(placement.rows)
        first, second = (np.abs(seen - expected)[..., 0] * covered for expected in (average, regressed))
        return float(first[box].max()), float(second[box].max()), *ours

    def _place(self, view: View) -> Placement:
        """Print that is always in view and cannot be found is looked for where it usually is."""
        reading = self._detector.read(view)
        lost = self._detector.half.always_shown and self._detector.ink_seen(reading).sum() < SHOWN
        return self._usual if lost else reading.placement

    def _taught(self, views: Sequence[View]) -> Iterator[tuple[Plane, Plane]]:
        for view in views:
            placement = self._place(view)
            yield placement.to_print(self._grey(view))[..., None], placement.rows

    def _grey(self, view: View) -> Plane:
        return cv2.cvtColor(self._unwrapper.unwrap(view.aligned), cv2.COLOR_RGB2GRAY).astype(np.float32)
