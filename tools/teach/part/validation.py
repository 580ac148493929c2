"""Fits a part's detectors, reads each teaching capture with detectors that never saw it, and screens out bad parts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from joblib import Parallel, delayed

from models.arrays import Plane
from models.part.checks import without_place
from models.part.grading import Detectors, prints_shown, shares_shown
from models.part.settings import PartSettings
from models.part.surroundings import FIXTURES, usual_edges
from models.part.view import View
from models.recipe import Manifest, Recipe, array_bytes
from tools.progress import progress
from tools.teach.part.limits import outlier_limit
from tools.teach.sources import spread_over
from tools.teach.surface import WORKERS, SurfaceFitter
from tools.teach.weights import Filters

FOLDS = 4
SCREENINGS = 3
HARMLESS_OUTLIERS = 0.03  # too few to have changed the others' readings
FIXTURE_VIEWS = 40
WORDS = {
    "foreign": "surroundings",
    **dict.fromkeys(("breach", "blemish", "marks"), "surface"),
    **dict.fromkeys(("identity", "strokes"), "print"),
}


class Fitter(Protocol):
    """What the teacher of a kind provides. The surface and the surroundings are fitted here."""

    @property
    def kind(self) -> str: ...

    @property
    def settings(self) -> PartSettings: ...

    @property
    def views(self) -> Sequence[View]: ...

    @property
    def depths_px(self) -> list[Plane]:
        """For each face, every aligned pixel's distance inside the outline."""

    def fit(self, chosen: Plane) -> dict[str, bytes]:
        """The recipe members that the chosen views give."""

    def detectors(self, recipe: Recipe) -> Detectors: ...

    def describe(self) -> list[str]:
        """What was learned, in sentences."""


@dataclass(frozen=True)
class Trial:
    """What the detectors read from a part that was new to them."""

    readings: dict[str, float]
    prints: dict[str, bool]
    verified: bool
    lacks_print: bool

    @classmethod
    def of(cls, detectors: Detectors, view: View) -> "Trial":
        examination = detectors.examine(view)
        shown = prints_shown(shares_shown([examination]))
        prints = {name: name in shown for name in examination.ink_seen}
        return cls(examination.readings, prints, detectors.is_verified(shown, 1), detectors.lacks_print(shown))


def by_check(trials: Sequence[Trial]) -> dict[str, Plane]:
    return {name: np.array([each.readings[name] for each in trials]) for name in trials[0].readings}


def outliers(trials: dict[int, Trial]) -> dict[int, str]:
    """Why each trial that is unlike the rest is so. The limits tighten as outliers leave, so it is repeated."""
    causes = {index: "it shows no print" for index, trial in trials.items() if trial.lacks_print}
    for _ in range(SCREENINGS):
        kept = {index: trial for index, trial in trials.items() if index not in causes}
        for name, readings in by_check(list(kept.values())).items() if kept else ():
            check = without_place(name)
            for index in np.array(list(kept))[readings > outlier_limit(name, readings)].tolist():
                causes.setdefault(index, f"it is unlike the others in its {WORDS.get(check, check).replace('_', ' ')}")
    return causes


class CrossValidation:
    def __init__(self, fitter: Fitter, filters: Filters | None, manifest: Manifest, int8: bool) -> None:
        self._fitter = fitter
        self._manifest = manifest.model_copy(update={"settings": fitter.settings.model_dump(mode="json")})
        self._fixtures = {FIXTURES: array_bytes(usual_edges(spread_over(fitter.views, FIXTURE_VIEWS)))}
        hollow = fitter.kind == "capsule"
        self._surface = SurfaceFitter(fitter.views, fitter.depths_px, hollow, filters, int8) if filters else None

    def fit(self, chosen: Plane) -> Recipe:
        surface = self._surface.fit(chosen) if self._surface else {}
        return Recipe(self._manifest, self._fixtures | self._fitter.fit(chosen) | surface)

    def screened(self) -> tuple[dict[int, Trial], dict[int, str]]:
        """Every view's trial, and why some were set aside.

        One bad part can vouch for another, so all are read again by detectors that were fitted without the worst.
        """
        count, causes = len(self._fitter.views), dict[int, str]()
        for _ in progress(range(SCREENINGS), "Cross-validating"):
            trials = self._trials(np.setdiff1d(np.arange(count), list(causes)))
            before, causes = causes, outliers(trials)
            if len(causes.keys() - before.keys()) <= HARMLESS_OUTLIERS * count or len(causes) > count / 2:
                break
        return trials, causes

    def _trials(self, trusted: Plane) -> dict[int, Trial]:
        """Each view goes through the exported graphs of a recipe that was fitted to trusted views other than it."""
        views = self._fitter.views

        def held_out(fold: Plane) -> dict[int, Trial]:
            detectors = self._fitter.detectors(self.fit(np.setdiff1d(trusted, fold)))
            return {index: Trial.of(detectors, views[index]) for index in fold.tolist()}

        # Neighbouring files are often views of one part, or of one lot, so they are held out together.
        blocks = np.array_split(np.arange(len(views)), 3 * FOLDS)
        folds = [np.concatenate(blocks[fold::FOLDS]) for fold in range(FOLDS)]
        read = Parallel(WORKERS, prefer="threads")(delayed(held_out)(fold) for fold in folds)
        return dict(sorted(item for fold in read for item in fold.items()))
