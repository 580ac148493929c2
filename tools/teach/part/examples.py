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
from tools.teach.surface.blemishes import Blemisher

TAUGHT_IMAGES, TAUGHT_FACES = "taught/aligned.npy", "taught/face.npy"
REACH = 0.75  # of the way to the nearest contrary cell. At 1, one example in three would misjudge some new part
PLAIN_DEFECT = 2.5  # times its limit: the detector needs no example of it
FAINT_MARK = 1.5  # times its limit: a plainer one is harmless only if other good parts have it too
FEWEST_ALIKE = 3
ROOM = 1.25  # in size and strength, for the like of a harmless mark
PAINTED_IMAGES = 150
MOST_EXAMPLES = 500  # of each sort: every one adds to a verdict's time
LEAST_RADIUS = 0.05  # of the descriptor's length: rounding and another runtime move it less


def with_examples(recipe: Recipe, good: Sequence[Studied], bad: Sequence[Studied]) -> Learned:
    rejected = [each for each in good if not each.verdict.passed]
    if TAUGHT_IMAGES not in recipe.members or not any(each.descriptors.size for each in (*good, *bad)):
        files = [each.file for each in rejected if set(each.verdict.reasons) & set(EXCUSABLE)]
        files += [each.file for each in bad if each.verdict.passed]
        return Learned(recipe, dict.fromkeys(files, "a print-only recipe, or one from 0.1.0, learns no marks"))
    none, declined = np.empty(0, example_type([*good, *bad][0].descriptors.shape[1])), dict[Path, str]()
    defects, harmless = (recipe.array(each) if each in recipe.members else none for each in (DEFECTS, HARMLESS))
    confirmed = np.array([*defects["centre"], *(each.descriptor(each.worst_cell) for each in bad)])
    new_defects = np.array(list(_defects(recipe, bad, good, MOST_EXAMPLES - len(defects), declined)), none.dtype)
    new_harmless = np.array(
        list(_harmless(recipe, rejected, confirmed, MOST_EXAMPLES - len(harmless), declined)), none.dtype
    )
    counts = {"Examples of defects": len(new_defects), "Harmless marks": len(new_harmless)}
    notes = [f"{what} learned: {count}." for what, count in counts.items() if count]
    if not notes and DEFECTS not in recipe.members:
        return Learned(recipe, declined)
    members = {
        DEFECTS: array_bytes(np.append(_clear_of_good(defects, rejected), new_defects)),
        HARMLESS: array_bytes(np.append(_clear_of_defects(harmless, confirmed), new_harmless)),
    }
    return Learned(Recipe(recipe.manifest, {**recipe.members, **members}), declined, notes)


def _clear_of_good(defects: Plane, rejected: Sequence[Studied]) -> Plane:
    """An example that rejects several good parts shrinks, but always holds the capture that it came from."""
    struck = [each.descriptors.astype(np.float32) for each in rejected if KNOWN_DEFECT in each.failed]
    if len(struck) >= FEWEST_ALIKE:
        nearest = np.sort([distances(defects["centre"], cells).min(axis=1) for cells in struck], axis=0)
        shrunk = np.maximum(REACH * nearest[0], LEAST_RADIUS * np.linalg.norm(defects["centre"], axis=1))
        defects["radius"] = np.where(nearest[FEWEST_ALIKE - 1] < defects["radius"], shrunk, defects["radius"])
    return defects


def _clear_of_defects(harmless: Plane, confirmed: Plane) -> Plane:
    """A mark that was once called harmless gives way to any defect that has since been confirmed."""
    if len(confirmed):
        harmless["radius"] = np.minimum(
            harmless["radius"], REACH * distances(harmless["centre"], confirmed).min(axis=1)
        )
    return np.asarray(harmless[harmless["radius"] > LEAST_RADIUS * np.linalg.norm(harmless["centre"], axis=1)])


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
    marks = [(each, cell, size) for each in rejected if KNOWN_DEFECT not in each.failed for cell, size in each.marks]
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
    blemishers = [Blemisher(depth, surface.hollow) for depth in surface.depths_px]
    found, rng = [], np.random.default_rng(0)
    for index in np.arange(PAINTED_IMAGES) % len(images):
        damaged, _ = blemishers[faces[index]].blemished(images[index].astype(np.float32), rng)
        descriptors, evidence = surface.describe(damaged, faces[index])
        found.append(descriptors[evidence >= limit])
    return np.concatenate(found)
