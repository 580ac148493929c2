"""Makes examples of confirmed defects and harmless marks, each reaching only as far as nothing contrary lies."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from models.arrays import Plane
from models.inspector import Inspector
from models.part.examples import (
    DEFECTS,
    EXCUSABLE,
    HARMLESS,
    KNOWN_DEFECT,
    distances,
    example_type,
    mark_readings,
)
from models.part.surface import SurfaceDetector
from models.recipe import Recipe, array_bytes
from tools.teach.judged import Learned
from tools.teach.part.limits import HeldOut, limits_of
from tools.teach.part.studied import Studied, model_of
from tools.teach.surface.blemishes import blemished

TAUGHT_IMAGES, TAUGHT_FACES = "taught/aligned.npy", "taught/face.npy"
REACH = 0.75  # of the way to the nearest contrary cell. At 1, one example in three would misjudge some new part
PLAIN_DEFECT = 2.5  # times its limit: the detector needs no example of it
FAINT_MARK = 1.5  # times its limit: a plainer one is harmless only if other good parts have it too
FEWEST_ALIKE = 3
ROOM = 1.25  # in size and strength, for the like of a harmless mark
PAINTED_IMAGES = 150
MOST_EXAMPLES = 500  # of each sort: about a fifth of a verdict's time
LEAST_RADIUS = 0.05  # of the descriptor's length: rounding and another runtime move it less


def with_examples(recipe: Recipe, good: Sequence[Studied], bad: Sequence[Studied]) -> Learned:
    rejected, missed = (
        [each for each in good if not each.verdict.passed],
        [each for each in bad if each.verdict.passed],
    )
    if TAUGHT_IMAGES not in recipe.members or not any(each.descriptors.size for each in (*good, *bad)):
        why = "a print-only recipe, or one from Pillsight 0.1.0, learns no marks"
        return Learned(
            recipe,
            {each.file: why for each in missed}
            | {each.file: why for each in rejected if set(each.verdict.reasons) & set(EXCUSABLE)},
        )
    none = np.empty(0, example_type([*good, *bad][0].descriptors.shape[1]))
    known, earlier = (recipe.array(each) if each in recipe.members else none for each in (DEFECTS, HARMLESS))
    declined: dict[Path, str] = {}
    defects = np.array(list(_defects(recipe, bad, good, MOST_EXAMPLES - len(known), declined)), none.dtype)
    confirmed = np.array([*known["centre"], *(each.descriptor(each.worst_cell) for each in bad)])
    harmless = np.array(
        list(_harmless(recipe, rejected, confirmed, MOST_EXAMPLES - len(earlier), declined)), none.dtype
    )
    notes = [f"Learned {len(defects)} examples of defects."] * bool(len(defects))
    notes += [f"Learned {len(harmless)} harmless marks."] * bool(len(harmless))
    # A mark that was once called harmless is so no longer if a defect has since been confirmed within its reach.
    if len(confirmed):
        earlier["radius"] = np.minimum(earlier["radius"], REACH * distances(earlier["centre"], confirmed).min(axis=1))
    earlier = earlier[earlier["radius"] > LEAST_RADIUS * np.linalg.norm(earlier["centre"], axis=1)]
    members = {DEFECTS: array_bytes(np.append(known, defects)), HARMLESS: array_bytes(np.append(earlier, harmless))}
    changed = notes or DEFECTS in recipe.members
    return Learned(Recipe(recipe.manifest, {**recipe.members, **members}) if changed else recipe, declined, notes)


def _defects(
    recipe: Recipe, bad: Sequence[Studied], good: Sequence[Studied], room: int, declined: dict[Path, str]
) -> Iterator[tuple[object, ...]]:
    """The faintest come first, because the detector needs them most."""
    held_out, limit = HeldOut.of(recipe), limits_of(recipe).readings["surface"]
    usual = float(np.median(held_out.readings["surface"]))
    wanted = [
        each
        for each in sorted(bad, key=lambda each: each.readings["surface"])
        if KNOWN_DEFECT not in each.failed
        and each.readings["surface"] < PLAIN_DEFECT * limit
        and (each.verdict.passed or each.failed & {"surface", "blemish"})
    ]
    if not wanted:
        return
    centres = np.array([each.descriptor(each.worst_cell) for each in wanted])
    sound = [*_taught_descriptors(recipe), *(each.descriptors for each in good)]
    radii = REACH * np.min([distances(centres, cells.astype(np.float32)).min(axis=1) for cells in sound], axis=0)
    for each, centre, radius in zip(wanted, centres, radii, strict=True):
        if each.readings["surface"] < usual or radius < LEAST_RADIUS * np.linalg.norm(centre):
            why = "nothing in it stands out from good parts"
        elif (room := room - 1) < 0:
            why = f"the recipe has {MOST_EXAMPLES} examples of defects already"
        else:
            yield centre, radius, 0, 0
            continue
        declined |= {each.file: why} if each.verdict.passed else {}


def _harmless(
    recipe: Recipe, rejected: Sequence[Studied], confirmed: Plane, room: int, declined: dict[Path, str]
) -> Iterator[tuple[object, ...]]:
    """A mark reaches past painted defects only as far as other good parts' marks outnumber them."""
    declined |= {each.file: "it is like a confirmed defect" for each in rejected if KNOWN_DEFECT in each.failed}
    marks = [(each, cell, size) for each in rejected if each.file not in declined for cell, size in each.marks]
    if not marks:
        return
    centres, limits = np.array([each.descriptor(cell) for each, cell, _ in marks]), limits_of(recipe).readings
    files, painted = np.array([str(each.file) for each, *_ in marks]), _painted_descriptors(recipe, limits["surface"])
    for (each, _, size), centre in zip(marks, centres, strict=True):
        to_painted = np.sort(distances(centre[None], painted)[0])
        to_others = np.sort(distances(centre[None], centres[files != str(each.file)])[0])
        to_confirmed = REACH * distances(centre[None], confirmed).min() if len(confirmed) else np.inf
        outnumbering = (np.searchsorted(to_painted, to_others) <= np.arange(len(to_others))) & (
            to_others < to_confirmed
        )
        alike = to_others[: int(np.argmin(np.append(outnumbering, False)))]
        radius = min(max([REACH * to_painted[0], *alike]), to_confirmed)
        if radius < LEAST_RADIUS * np.linalg.norm(centre):
            declined[each.file] = "it is like a confirmed defect"
        elif (each.verdict.score or 0) > FAINT_MARK and len(alike) + 1 < FEWEST_ALIKE:
            declined[each.file] = f"its mark is plain, and fewer than {FEWEST_ALIKE} good captures have one like it"
        elif (room := room - 1) < 0:
            declined[each.file] = f"the recipe has {MOST_EXAMPLES} harmless marks already"
        else:
            yield centre, radius, ROOM * size, np.maximum(ROOM * mark_readings(each.readings), mark_readings(limits))


def _surface_of(recipe: Recipe) -> SurfaceDetector:
    surface = model_of(Inspector(recipe)).detectors.surface
    assert surface
    return surface


def _taught_descriptors(recipe: Recipe) -> Iterator[Plane]:
    surface = _surface_of(recipe)
    for image, face in zip(recipe.array(TAUGHT_IMAGES), recipe.array(TAUGHT_FACES), strict=True):
        yield surface.describe(image.astype(np.float32), face)[0]


def _painted_descriptors(recipe: Recipe, limit: float) -> Plane:
    """Of the cells at which made-up damage is rejected."""
    surface, images, faces = _surface_of(recipe), recipe.array(TAUGHT_IMAGES), recipe.array(TAUGHT_FACES)
    found, rng = [], np.random.default_rng(0)
    for index in np.arange(PAINTED_IMAGES) % len(images):
        damaged, _ = blemished(images[index].astype(np.float32), surface.depths_px[faces[index]], rng)
        descriptors, evidence = surface.describe(damaged, faces[index])
        found.append(descriptors[evidence >= limit])
    return np.concatenate(found)
