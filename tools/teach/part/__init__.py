"""Teaches a capsule or tablet recipe from captures of good parts."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from hw.images import read_image
from models.part.checks import HELD_OUT, SET_ASIDE, readings_table
from models.part.view import View
from models.recipe import Manifest, Recipe, Reference, array_bytes
from models.refusal import Refusal
from tools.teach.part.captures import Captures, commonest
from tools.teach.part.certificate import sample_members
from tools.teach.part.examples import TAUGHT_FACES, TAUGHT_IMAGES
from tools.teach.part.kinds import fitter_for
from tools.teach.part.limits import DEFAULT_RATE, HeldOut, shared_between_classes, with_limits
from tools.teach.part.validation import CrossValidation, Trial, by_check, outliers
from tools.teach.sources import spread_over
from tools.teach.weights import Filters

MOST_FITTED = 240  # further captures would add little to the detectors, so they all go to sharpen the limits
MOST_KEPT = 100  # aligned images in the recipe: they bound what an example of a defect may catch, at about 80 kB each
MOST_OUTLIERS = 0.25
REFERENCES = 2
REFERENCE_BYTES = 64 * 2**20


@dataclass(frozen=True)
class Teaching:
    recipe: Recipe
    set_aside: dict[Path, str]
    """Each capture that was not used, and why."""

    learned: list[str]
    """About the product, in sentences."""


def teach_part(
    paths: Sequence[Path], filters: Filters | None, false_reject_rate: float = DEFAULT_RATE, int8: bool = False
) -> Teaching:
    """Without `filters` the recipe is print-only: it has no surface detector."""
    rates = shared_between_classes(false_reject_rate)
    with threadpool_limits(1):  # sums then come out the same on any number of cores
        captures = Captures(paths)
        fitter, used = fitter_for(captures, spread_over(paths, MOST_FITTED))
        shape, depth = captures.form
        manifest = Manifest.model_validate({"kind": fitter.kind, "shape": shape, "depth": depth})
        validation = CrossValidation(fitter, filters, manifest, int8)
        trials, causes = validation.screened()
        _require_alike(causes, len(trials))
        chosen = [index for index in trials if index not in causes]
        recipe = validation.fit(np.array(chosen))

        detectors = fitter.detectors(recipe)
        others = sorted(set(paths) - set(used) - set(captures.set_aside))
        for path, view in captures.found(others, detectors.view, "Scoring the other captures"):
            trials[len(used)] = Trial.of(detectors, view)
            used.append(path)
        causes |= outliers(trials) if others else {}

        held_out = HeldOut(by_check(list(trials.values())), np.isin(list(trials), list(causes)))
        good = [trial for index, trial in trials.items() if index not in causes]
        limits = held_out.at_rates(held_out.critical_limits(), rates)
        recipe = _completed(recipe, held_out, good, [used[index] for index in chosen])
        kept = _kept([fitter.views[index] for index in chosen], [used[index] for index in chosen])
        recipe = Recipe(recipe.manifest, {**recipe.members, **kept})
        set_aside = captures.set_aside | {used[index]: cause for index, cause in causes.items()}
        return Teaching(with_limits(recipe, limits), dict(sorted(set_aside.items())), fitter.describe())


def _require_alike(causes: dict[int, str], count: int) -> None:
    if len(causes) > MOST_OUTLIERS * count:
        raise Refusal(
            f"{len(causes)} of {count} captures are unlike the rest.{commonest(causes.values())} "
            "Teach from good parts of one product, one in each capture, under one lamp."
        )


def _completed(recipe: Recipe, held_out: HeldOut, good: Sequence[Trial], paths: Sequence[Path]) -> Recipe:
    """With what cross-validation measured, and with reference frames that are yet to be scored."""
    frames = [read_image(path) for path in spread_over(paths, REFERENCES)]
    frames = frames[: max(REFERENCE_BYTES // frames[0].nbytes, 1)]
    members = {f"references/{number}.npy": array_bytes(frame) for number, frame in enumerate(frames)}
    update = {
        "references": tuple(Reference(member=name, order=None, score=0) for name in members),
        "unverified_share": float(np.mean([not each.verified for each in good])),
        "print_shares": {name: float(np.mean([each.prints[name] for each in good])) for name in good[0].prints},
    }
    members |= {HELD_OUT: array_bytes(readings_table(held_out.readings)), SET_ASIDE: array_bytes(held_out.set_aside)}
    return Recipe(recipe.manifest.model_copy(update=update), {**recipe.members, **members})


def _kept(views: Sequence[View], paths: Sequence[Path]) -> dict[str, bytes]:
    """Good parts, so that later versions can be learned and certified without the captures."""
    views = spread_over(views, MOST_KEPT)
    return {
        TAUGHT_IMAGES: array_bytes(np.array([cv2.convertScaleAbs(view.aligned) for view in views])),
        TAUGHT_FACES: array_bytes(np.array([view.face for view in views])),
    } | sample_members(paths)
