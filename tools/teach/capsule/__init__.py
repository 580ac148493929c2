"""Teaches a capsule recipe from captures of good capsules."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from hw.images import read_image
from models.arrays import Plane
from models.capsule.settings import Rig, Settings, Witness
from models.capsule.view import View
from models.inspector import with_references
from models.recipe import Manifest, Recipe, array_bytes
from models.refusal import Refusal
from tools.progress import progress
from tools.teach.capsule import thresholds
from tools.teach.capsule.captures import Captures, require_enough
from tools.teach.capsule.fitting import Fitter, Hearing, hear
from tools.teach.capsule.rig import learn_rig
from tools.teach.capsule.weights import Filters
from tools.teach.sources import spread_over

MOST_FITTED = 240  # further captures would add little to the witnesses, so they all go to sharpen the threshold
SCREENINGS = 2
HARMLESS_OUTLIERS = 2  # too few to have changed the others' held-out scores
MOST_OUTLIERS = 0.25
REFERENCES = 2
REFERENCE_BYTES = 64 * 2**20


@dataclass(frozen=True)
class Teaching:
    recipe: Recipe
    set_aside: dict[Path, str]
    """Each capture that was not used, and why."""


def teach_capsule(
    paths: Sequence[Path], filters: Filters | None, false_reject_rate: float = thresholds.DEFAULT_RATE
) -> Teaching:
    """Without `filters` the recipe is print-only: it has no surface witness."""
    thresholds.require_rate(false_reject_rate)
    with threadpool_limits(1):  # sums then come out the same on any number of cores
        captures = Captures(paths)
        sightings = dict(captures.sight(spread_over(paths, MOST_FITTED), "Finding capsules"))
        require_enough(len(sightings), captures.set_aside)
        rig = learn_rig(list(sightings.values()), captures.finder, captures.edge_level)
        views = {path: View.of(sightings.pop(path), rig) for path in list(sightings)}
        shape, depth = captures.form
        manifest = Manifest.model_validate({"kind": "capsule", "shape": shape, "depth": depth})
        fitter = Fitter(list(views.values()), captures.finder, filters, manifest)
        recipe, hearings = _fit_without_outliers(fitter, list(views), captures.set_aside)

        panel = fitter.panel(recipe)
        others = [path for path in paths if path not in views and path not in captures.set_aside]
        for path, sighted in captures.sight(others, "Scoring the other captures"):
            hearings[path] = hear(panel, View.of(sighted, rig))
        if others:
            _screen(hearings, captures.set_aside)
        recipe = _calibrated(recipe, rig, fitter, list(hearings.values()))
        references = [read_image(path) for path in spread_over(list(hearings), REFERENCES)]
        references = references[: max(REFERENCE_BYTES // references[0].nbytes, 1)]
        recipe = with_references(recipe, [(capture, None) for capture in references])
        return Teaching(thresholds.at_rate(recipe, false_reject_rate), dict(sorted(captures.set_aside.items())))


def _fit_without_outliers(
    fitter: Fitter, paths: list[Path], set_aside: dict[Path, str]
) -> tuple[Recipe, dict[Path, Hearing]]:
    """One bad capsule can vouch for another, so those that remain are heard again once the worst have gone."""
    chosen = np.arange(len(paths))
    for _ in progress(range(SCREENINGS), "Cross-validating"):
        hearings = {paths[index]: hearing for index, hearing in fitter.cross_validate(chosen).items()}
        outliers = _screen(hearings, set_aside)
        chosen = np.flatnonzero([path in hearings for path in paths])
        if len(chosen) < (1 - MOST_OUTLIERS) * len(paths):
            raise Refusal(
                f"{len(paths) - len(chosen)} of {len(paths)} captures are unlike the rest. "
                "Teach from good capsules of one product, under one lamp."
            )
        if outliers <= HARMLESS_OUTLIERS:
            break
    return fitter.fit(chosen), hearings


def _screen(hearings: dict[Path, Hearing], set_aside: dict[Path, str]) -> int:
    """Move outliers from `hearings` to `set_aside`, and count them."""
    causes = {path: "it shows no print" for path, hearing in hearings.items() if hearing.print_missing}
    for witness, limit in thresholds.outlier_limits(_by_witness(list(hearings.values()))).items():
        for path, hearing in hearings.items():
            if hearing.readings[witness] > limit:
                causes.setdefault(path, f"it is unlike the others in its {witness.replace('_', ' ')}")
    for path in causes:
        del hearings[path]
    set_aside.update(causes)
    return len(causes)


def _by_witness(hearings: Sequence[Hearing]) -> dict[Witness, Plane]:
    return {witness: np.array([each.readings[witness] for each in hearings]) for witness in hearings[0].readings}


def _calibrated(recipe: Recipe, rig: Rig, fitter: Fitter, hearings: Sequence[Hearing]) -> Recipe:
    settings = Settings(rig=rig, halves=fitter.halves, limits=thresholds.limits_for(_by_witness(hearings)))
    scores = np.array([settings.score(each.readings) for each in hearings])
    update = {
        "settings": settings.model_dump(mode="json"),
        "unverified_share": float(np.mean([each.print_unseen for each in hearings])),
    }
    return Recipe(
        recipe.manifest.model_copy(update=update), {**recipe.members, thresholds.HELD_OUT: array_bytes(scores)}
    )
