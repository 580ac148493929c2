"""Fits all the witnesses, and hears them on capsules that they were not fitted to."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from joblib import Parallel, delayed

from models.arrays import Plane
from models.capsule.panel import Panel
from models.capsule.printing import SHOWN
from models.capsule.settings import Witness
from models.capsule.strip import Finder
from models.capsule.view import View
from models.recipe import Manifest, Recipe
from tools.teach.capsule.appearance import PrintLessons
from tools.teach.capsule.layout import learn_layout, split_halves
from tools.teach.capsule.rig import GaugeLessons, portraits, usual_strip
from tools.teach.capsule.surface import WORKERS, SurfaceLessons
from tools.teach.capsule.weights import Filters

FOLDS = 4
FOLD_STEPS, FINAL_STEPS = (
    1200,
    4000,
)  # longer training raises the scores of defects, and hardly moves those of good parts


@dataclass(frozen=True)
class Hearing:
    """What the witnesses said of a capsule that was new to them."""

    readings: dict[Witness, float]
    print_unseen: bool
    print_missing: bool


def hear(panel: Panel, view: View) -> Hearing:
    testimony = panel.hear(view)
    shown = panel.shares_shown([testimony])
    unseen = [half for half, share in shown.items() if share < SHOWN]
    return Hearing(testimony.readings, 0 < len(unseen) == len(shown), any(half.always_shown for half in unseen))


class Fitter:
    def __init__(self, views: Sequence[View], finder: Finder, filters: Filters | None, manifest: Manifest) -> None:
        self._views, self._finder, self._manifest = views, finder, manifest
        strips, self._portraits = [view.strip for view in views], portraits(views)
        halves = split_halves(views, usual_strip(views), finder)
        cap, body = (learn_layout(half, strips, finder.depth()) for half in halves)
        self.halves = cap.half, body.half
        self._gauges, self._prints = GaugeLessons(views, finder), (PrintLessons(cap), PrintLessons(body))
        self._surface = SurfaceLessons(strips, finder, filters) if filters else None

    def fit(self, chosen: Plane, steps: int = FINAL_STEPS) -> Recipe:
        members = self._portraits | self._gauges.fit(chosen) | self._prints[0].fit(chosen) | self._prints[1].fit(chosen)
        return Recipe(self._manifest, members | (self._surface.fit(chosen, steps) if self._surface else {}))

    def panel(self, recipe: Recipe) -> Panel:
        return Panel(recipe, self._finder, self.halves)

    def cross_validate(self, chosen: Plane) -> dict[int, Hearing]:
        """Each chosen view goes through the exported graphs of a recipe that was fitted without it."""

        def held_out(fold: Plane) -> dict[int, Hearing]:
            panel = self.panel(self.fit(np.setdiff1d(chosen, fold), FOLD_STEPS))
            return {index: hear(panel, self._views[index]) for index in fold.tolist()}

        # Neighbouring files are often views of one capsule, or of one lot, so they are held out together.
        blocks = np.array_split(chosen, 3 * FOLDS)
        folds = [np.concatenate(blocks[fold::FOLDS]) for fold in range(FOLDS)]
        heard = Parallel(WORKERS, prefer="threads")(delayed(held_out)(fold) for fold in folds)
        return dict(sorted(item for fold in heard for item in fold.items()))
