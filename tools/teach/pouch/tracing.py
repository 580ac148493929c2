"""Traces the library's tablets: the network's guess, mended by knowing that each capture holds one convex tablet."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import cv2
import numpy as np

from models.arrays import Floats, Polygon
from models.face.outline import asymmetry, shape_of
from models.pouch.backdrop import DARK, NEIGHBOURS, Backdrop, Scene, brightness_of, root
from models.pouch.regions import SURE, ZOOM, area, edge_steps, faintest_edge, filled
from models.pouch.runtime import Graph
from models.pouch.segmentation import segment

SMALLEST_TABLET = 20  # pixels of a scene
# The least chance, the gap that may be open at a capsule's joint or around its print, and the share of the width
# below which a part is a crease or a reflection that hangs on it.
GUESSES = (0.45, 7, 0.4), (0.3, 15, 0.15)
PRINT_VARIABILITY = 4  # times the usual: the ground varies so much only where it is printed
STARK_PRINT = 8  # and this much only on a stark barcode
FAINTEST_INK = 0.3  # of the ground's brightness: uneven light and shadows change it less
NEAR_PRINT, FEWEST_MARKED = (2.5, 8), 5  # pixels: from an outline, and in that ring
# The pixels of tablets that must lie where the film is printed, and the share of the print's detail that shows it to
# lie over them. Dark ink shows plainly on nearly any tablet, and pale ink barely on a white one.
DARK_INK, PALE_INK = (150, 0.3), (2000, 0.06)
LIGHT_GROUND, INKED = 0.5, 3  # of white, and how many times the bare ground's detail: reflections have less
EDGELESS_SHARE = 0.12  # of an outline; where more has no edge, it has taken in some ground
MOST_SIZE_ERROR = 0.12  # in log area and log length, beside the item's other captures
MOST_ASYMMETRY = 0.012, 0.15  # in its odd harmonics, as a share of its radius and in pixels besides
LEAST_COVER = 0.5  # the network's mean chance within an outline
MOST_ELSEWHERE = 0.15  # of its area
ERROR_PATCH = (15, 15)


@dataclass(frozen=True)
class Traced:
    item: str
    scene: Scene
    outline: Polygon

    worst_place: Floats
    worst_error: float
    """Where the network was most wrong by this tracing, and how wrong."""


def trace(network: Graph, backdrop: Backdrop, item: str, scene: Scene) -> Traced | None:
    """None where the network finds nothing that is surely a whole tablet."""
    found = segment(network, backdrop, exact := scene.astype(np.float32))
    least_step = faintest_edge(exact)
    for hull in _guesses(found.cover, backdrop.variability):
        inside, edged = filled(hull, scene.shape), np.quantile(edge_steps(exact, hull), EDGELESS_SHARE) >= least_step
        if edged and _regular(hull) and cv2.mean(found.cover, inside)[0] > LEAST_COVER:
            if ((found.cover > SURE) > inside).sum() > MOST_ELSEWHERE * inside.sum():
                return None  # a second tablet would be taught as ground
            errors = (found.cover - inside) ** 2
            _, worst, _, place = cv2.minMaxLoc(cv2.blur(errors, ERROR_PATCH))
            return Traced(item, scene, hull, np.array(place), worst)
    return None


def _guesses(cover: Floats, variability: Floats) -> Iterator[Polygon]:
    """Convex outlines: of the surest region without its tails, and of all that is near it, as for a pale tablet."""
    for least_chance, gap, tail in GUESSES:
        solid = cover > least_chance
        count, labels = cv2.connectedComponents(
            cv2.morphologyEx(solid.view(np.uint8), cv2.MORPH_CLOSE, np.ones((gap, gap)))
        )
        if count == 1:
            continue
        region = (labels == np.bincount(labels[solid], cover[solid] ** 6 / variability[solid]).argmax()).view(np.uint8)
        depth = cv2.distanceTransform(region, cv2.DIST_L2, 3)
        core = (depth > tail * depth.max()).view(np.uint8)
        region &= cv2.distanceTransform(1 - core, cv2.DIST_L2, 3) <= tail * depth.max() + 1
        left, top, width, height = cv2.boundingRect(near := cv2.dilate(region, NEIGHBOURS))
        fine = (
            cv2.resize((cover * near)[top : top + height, left : left + width], None, fx=ZOOM, fy=ZOOM) > least_chance
        )
        if fine.sum() > SMALLEST_TABLET * ZOOM**2:
            hull = cv2.convexHull(cv2.findNonZero(fine.view(np.uint8))).reshape(-1, 2)
            yield ((hull + 0.5) / ZOOM - 0.5 + (left, top)).astype(np.float32)


def lies_on_print(backdrop: Backdrop, traced: Traced) -> bool:
    """Whether thin marks of print or glare come up to the tablet."""
    gaps = cv2.distanceTransform(1 - filled(traced.outline, traced.scene.shape), cv2.DIST_L2, 3)
    change = brightness_of(traced.scene.astype(np.float32) - backdrop.empty)
    marks = np.abs(change - cv2.medianBlur(change, 5)) > FAINTEST_INK * (brightness_of(backdrop.empty) + DARK) / 2
    return bool(marks[(gaps > NEAR_PRINT[0]) & (gaps < NEAR_PRINT[1])].sum() > FEWEST_MARKED)


def print_lies_over(backdrop: Backdrop, tracings: Sequence[Traced]) -> bool:
    """Whether tablets show more detail where the film is printed. It is assumed until captures say otherwise."""
    printed, details, counts = backdrop.variability > PRINT_VARIABILITY, np.zeros(4), np.zeros(4)
    for each in tracings:
        brightness = root(brightness_of(each.scene.astype(np.float32)))
        inside = filled(each.outline, brightness.shape)
        used = cv2.erode(inside, np.ones((7, 7))) == cv2.dilate(inside, np.ones((7, 7)))
        kinds = (2 * inside + printed)[used]
        details += np.bincount(kinds, np.abs(brightness - cv2.blur(brightness, (5, 5)))[used], 4)
        counts += np.bincount(kinds, minlength=4)
    bare, print_alone, tablet, tablet_under_print = details / counts.clip(1)
    dark = np.median(backdrop.empty) > LIGHT_GROUND and print_alone > INKED * bare
    fewest, showing = DARK_INK if dark else PALE_INK
    return bool(counts[3] < fewest or tablet_under_print - tablet > showing * (print_alone - bare))


def _regular(outline: Polygon) -> bool:
    """The same when turned half round, as most tablets are, and as one with a shadow or without an end is not."""
    harmonics = shape_of(outline).harmonics
    share, pixels = MOST_ASYMMETRY
    return bool(asymmetry(harmonics) < share * harmonics[0].real + pixels)


def credible(tracings: Sequence[Traced]) -> list[Traced]:
    """Without those that, beside the same item's others, have taken in a shadow or a reflection, or lost an end."""
    kept = []
    for _, group in groupby(tracings, key=lambda traced: traced.item):
        peers = list(group)
        areas = np.log([area(each.outline) for each in peers])
        lengths = np.log([cv2.minEnclosingCircle(each.outline)[1] for each in peers])
        errors = np.maximum(areas - np.quantile(areas, 0.6), np.abs(lengths - np.quantile(lengths, 0.6)))
        kept += [each for each, error in zip(peers, errors, strict=True) if error <= max(MOST_SIZE_ERROR, errors.min())]
    return kept
