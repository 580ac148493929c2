"""Learns new shades of a product, such as another lot's gelatin, from parts whose imprint proves what they are."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import compress
from pathlib import Path

import cv2
import numpy as np

from hw.images import read_image
from models.arrays import Plane
from models.inspector import Inspector
from models.part.checks import fails_critically
from models.part.gauges import colour_change, norms_member
from models.part.settings import Limits
from models.part.shades import SHADE, SHADES, as_shade, learned_shades, regions
from models.part.view import View
from models.recipe import Recipe, array_bytes
from models.verdict import Capture
from tools.teach.judged import Judged, Learned
from tools.teach.part.certificate import sample_captures
from tools.teach.part.limits import limits_of
from tools.teach.part.studied import Studied, model_of, study
from tools.teach.sources import spread_over

SHADE_CHECKS = {"shade", "colour"}
OFF_SHADE = 0.6  # of their limits: even this much can put the ink off its colour
FEWEST = 5  # captures of one shade: more than wrong labels bring together by chance
MOST_FITTED = 30
MOST_DISSENT = 0.25  # bad labels to each good one, among parts with nothing else wrong
FARTHEST = 2  # times the limit of colour: beyond it, this is another product's colour, whatever its print says
MOST_SHADES = 32
PRINT_SHOWN = 0.5  # of one print: enough to have been read
SPAN = (0.1, 0.9)  # these quantiles of a shade's captures bound it, since a few captures give no exact centre
SMOOTHING_PX = 2  # so that print which lies a little aside is not taken for print of less contrast
WELL_WITHIN = 0.95  # of a smoothed pixel, for it to count as of one region
RIDGE_LEVELS = 3  # a map is a plain gain for those colours in which the pictures vary by less than this
LEAST_CONTRAST = 0.75  # a map that flattens the part any further could hide a defect


def is_off_shade(part: Studied, limits: Limits) -> bool:
    return any(part.readings[name] >= OFF_SHADE * limits.readings[name] for name in SHADE_CHECKS)


def with_shades(recipe: Recipe, judged: Sequence[Judged]) -> Learned:
    """From captures that are off the recipe's shades."""
    limits, norms = limits_of(recipe).readings, recipe.array(norms_member("colour"))
    taught = Inspector(_with(recipe, None))
    offsets = np.array([view.measures["colour"] - norms[view.face, 0] for view in _views(taught, _read(judged))])
    shades = learned_shades(recipe)
    deviations, left = offsets / norms[:, 1].max(axis=0), np.array([not each.defect for each in judged])
    declined, notes = dict[Path, str](), []

    def near(centre: Plane) -> Plane:
        return np.asarray(np.abs(deviations - centre).max(axis=1) < limits["shade"])

    while left.any():
        alike = max((near(each) & left for each in deviations[left]), key=np.count_nonzero)
        members = near(np.median(deviations[alike], axis=0)) & (left | [bool(each.defect) for each in judged]) | alike
        parts, centre = list(compress(judged, members)), np.median(offsets[alike], axis=0)
        good, left = [each for each in parts if not each.defect], left & ~members
        if len(good) < FEWEST:
            why = f"its shade is new, and fewer than {FEWEST} good captures show it"
        elif colour_change(centre) > FARTHEST * limits["colour"]:
            why = "it has another colour, and not another shade"
        elif len(shades) >= MOST_SHADES:
            why = f"the recipe has {MOST_SHADES} shades already, and must be taught again"
        else:
            shade = _shade_of(taught, spread_over(good, MOST_FITTED))
            verified = [each for each in study(_with(recipe, shade), parts) if _imprint_verifies(each, limits)]
            if not (why := _objection(shade["maps"][0], verified)):
                shades, count = np.append(shades, shade), sum(each.good for each in verified)
                notes.append(f"Learned a new shade from {count} captures whose imprint verifies.")
        declined |= {each.file: why for each in good if why}
    return Learned(_with(recipe, shades if len(shades) else None), declined, notes)


def _with(recipe: Recipe, shades: Plane | None) -> Recipe:
    members = {name: member for name, member in recipe.members.items() if name != SHADES}
    return Recipe(recipe.manifest, members if shades is None else members | {SHADES: array_bytes(shades)})


def _views(inspector: Inspector, captures: Iterable[Capture]) -> Iterator[View]:
    for capture in captures:
        view = model_of(inspector).detectors.view(inspector.conform(capture))
        assert isinstance(view, View)
        yield view


def _read(judged: Iterable[Judged]) -> Iterator[Capture]:
    return (read_image(each.file) for each in judged)


def _shade_of(taught: Inspector, judged: Sequence[Judged]) -> Plane:
    views, rig = list(_views(taught, _read(judged))), model_of(taught).detectors.settings.rig
    shift = np.median([view.lighting.shift for view in views], axis=0)
    usual = taught.recipe.array(norms_member("colour"))
    shaded = [as_shade(view, shift, rig) for view in views]
    span = np.quantile([view.lighting.change - usual[view.face, 0] for view in shaded], SPAN, axis=0)
    # The ideal part is a little softer than real ones, so the taught shade's own maps are divided out.
    samples = list(_views(taught, sample_captures(taught.recipe)))
    maps = np.linalg.solve(_colour_maps(taught, samples, samples), _colour_maps(taught, shaded, views))
    return np.array([(shift, span, maps)], SHADE)


def _colour_maps(inspector: Inspector, views: Sequence[View], as_taught: Sequence[View]) -> Plane:
    """For each region, 3 × 3, from these parts' pixels to those of a good part that lay as they do.

    A gain would tint the ink and the gloss with the shell, so the part's maps mix the channels, by ridge regression.
    The ground has one colour, and gets a gain.
    """
    pixels: list[list[Plane]] = [[], [], [], []]
    for view, in_taught_colours in zip(views, as_taught, strict=True):
        ideal = model_of(inspector).detectors.ideal(in_taught_colours)[0].astype(np.float32)
        pairs = np.dstack([cv2.GaussianBlur(each, (0, 0), SMOOTHING_PX) for each in (view.aligned, ideal)])
        for kept, region in zip(pixels, regions(view), strict=True):
            kept.append(pairs[cv2.GaussianBlur(region, (0, 0), SMOOTHING_PX) > WELL_WITHIN])
    maps = []
    for number, kept in enumerate(pixels):
        seen, wanted = np.hsplit(np.concatenate(kept, dtype=float), 2)
        gain, ridge = np.diag((wanted.sum(axis=0) + 1) / (seen.sum(axis=0) + 1)), (len(seen) + 1) * RIDGE_LEVELS**2
        mixing = np.linalg.solve(seen.T @ seen + ridge * np.eye(3), seen.T @ wanted + ridge * gain).T
        maps.append(mixing if number < 2 else gain)
    return np.array(maps)


def _imprint_verifies(part: Studied, limits: dict[str, float]) -> bool:
    """Print is in view, and nothing is critically wrong."""
    shown = part.print_shown >= PRINT_SHOWN and "print_missing" not in part.verdict.reasons
    return shown and not fails_critically(part.readings, limits)


def _objection(maps: Plane, verified: Sequence[Studied]) -> str:
    good = sum(each.good for each in verified)
    if good < FEWEST:
        return f"its shade is new, and the imprint verifies on fewer than {FEWEST} good captures of it"
    if sum(each.verdict.passed and not each.good for each in verified) > MOST_DISSENT * good:
        return "others of its shade are labelled bad"
    of_part, of_ground = np.split(maps.sum(axis=(1, 2)), 2)  # what each map makes of a step in brightness
    if (of_part < LEAST_CONTRAST * of_ground).any():
        return "correcting its shade would hide defects, so it needs a recipe of its own"
    return ""
