"""What teaching learns about the rig itself. Adding or retiring an item leaves all of it as it is."""

import math
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import cv2
import numpy as np

from models.arrays import Floats, Polygon
from models.pouch.backdrop import Backdrop, Scene, reduction, shrink
from models.pouch.colour import log_spectra
from models.pouch.pieces import Grain
from models.pouch.regions import area, filled, find_regions
from models.pouch.runtime import Graph
from models.pouch.segmentation import BORDER, Segments, segment
from models.pouch.slant import Slant
from models.pouch.view import View
from models.refusal import Refusal
from models.verdict import Capture
from tools.teach.parallel import in_threads
from tools.teach.pouch.backdrop import measure_backdrop
from tools.teach.pouch.ground import Sample
from tools.teach.pouch.library import Library, Source, Unusable, load
from tools.teach.pouch.slant import measure_slant
from tools.teach.pouch.tracing import SMALLEST_TABLET, STARK_PRINT
from tools.teach.sources import Form, form_of, spread_over

MOST_VALUES = 140_000_000  # in the scenes held at once: a large library is sampled
MOST_CAPTURE_BYTES = 200 * 2**20
SHORTEST_SIDE = 48  # pixels
MOST_EMPTIES, FEWEST_CAPTURES, BACKDROP_CAPTURES = 20, 24, 40
JOINT = np.ones((5, 5), np.uint8)  # the gap that the network may leave at a capsule's joint
SECOND_TABLET = 0.35  # of the first's area; anything smaller is a speck
TABLET_HUE = 0.015  # standard deviation between tablets of one item, in log hue
ROUNDS, QUICK_ROUNDS = (200, 400, 500, 1800), (80, 220)  # the steps of learning before and after each tracing
ANY_GRAIN = Grain(np.array([np.inf]), np.ones(1))


@dataclass(frozen=True)
class Rig:
    form: Form
    backdrop: Backdrop
    network: bytes
    slant: Slant
    view: View
    grain: Grain = ANY_GRAIN


def teach_rig(library: Library, empties: Sequence[Source], quick: bool) -> tuple[Rig, list[Sample]]:
    """The rig, and a sample of its scenes with what lies in each."""
    from tools.teach.pouch.segmentation import teach_segmentation  # JAX is slow to load, and adding an item needs none

    form, bare = _read_empties(empties)
    room = max(FEWEST_CAPTURES, MOST_VALUES // bare[0].size)
    each = max(2, math.ceil(room / len(library)))  # an item's captures check each other's outlines
    chosen = [(item, source) for item in _shuffled(list(library)) for source in spread_over(library[item], each)][:room]
    read = in_threads(lambda each: _shrunk(each[1], form), chosen, "Sampling the library")
    captures = [(item, capture) for (item, _), capture in zip(chosen, read, strict=True) if capture is not None]
    if not captures:
        raise Refusal("No capture in the library can be read and is like the empty ones. Take all on one rig.")
    backdrop = measure_backdrop(bare, [capture for _, capture in spread_over(captures, BACKDROP_CAPTURES)])
    scenes = [(item, backdrop.level(capture)[0].astype(np.float16)) for item, capture in captures]
    grounds = [backdrop.level(capture)[0] for capture in bare]
    network = teach_segmentation(backdrop, scenes, grounds, QUICK_ROUNDS if quick else ROUNDS)
    graph = Graph(network)
    samples = in_threads(lambda each: _sample(graph, backdrop, *each), scenes, "Measuring the rig")
    if not (seen := [sample for sample in samples if sample.tablet is not None]):
        raise Refusal(
            "No capture in the library differs from the empty ones. Check that the empty captures show no tablet, "
            "and that the tablets stand out from the ground."
        )
    outlines = [(sample.item, sample.tablet) for sample in seen if sample.tablet is not None]
    slant = measure_slant(outlines, reduction(*form[0][:2]))
    empty = [Sample("", each, segment(graph, backdrop, each).cover, None) for each in grounds]
    return Rig(form, backdrop, network, slant, _view(backdrop, seen)), seen + empty


def the_tablet(backdrop: Backdrop, scene: Scene, segments: Segments) -> Polygon:
    """The outline of the one tablet that a capture of the library shows."""

    def weight(outline: Polygon) -> float:
        """Its area, which counts for less on print, where it may be a part of a barcode."""
        return area(outline) / math.sqrt(backdrop.variability_under(outline))

    regions = find_regions(scene, cv2.morphologyEx(segments.cover, cv2.MORPH_CLOSE, JOINT), SMALLEST_TABLET)
    outlines = [region.outline for region in regions if backdrop.variability_under(region.outline) < STARK_PRINT]
    if not outlines:
        raise Unusable("shows no tablet")
    outlines.sort(key=weight, reverse=True)
    if any(weight(other) > SECOND_TABLET * weight(outlines[0]) for other in outlines[1:]):
        raise Unusable("shows more than one tablet")
    outline = outlines[0]
    if outline.min() < BORDER or (outline.max(axis=0) > np.array(segments.cover.shape[::-1]) - 1 - BORDER).any():
        raise Unusable("shows a tablet that is partly outside the frame")
    return outline


def _read_empties(empties: Sequence[Source]) -> tuple[Form, list[Capture]]:
    """The commonest form among them is the rig's."""

    def read(source: Source) -> tuple[Form, int, Capture] | None:
        with suppress(Unusable):
            return form_of(capture := load(source)), capture.nbytes, shrink(capture)
        return None

    readable = [each for each in in_threads(read, spread_over(empties, MOST_EMPTIES), "Reading the empties") if each]
    if not readable:
        raise Refusal("There are no readable empty captures. Take a few of the pouch or dish with no tablet in it.")
    (form, size), _ = Counter((form, size) for form, size, _ in readable).most_common(1)[0]
    bare = [capture for its_form, _, capture in readable if its_form == form]
    if size > MOST_CAPTURE_BYTES:
        raise Refusal(
            f"A capture holds {size // 2**20} MiB, and a recipe has room for a reference frame of "
            f"{MOST_CAPTURE_BYTES // 2**20} MiB. Bin the camera's pixels: 10 to the millimetre are enough."
        )
    if min(bare[0].shape[:2]) < SHORTEST_SIDE:
        raise Refusal(f"The captures are too small to show a tablet. Give at least {SHORTEST_SIDE} pixels each way.")
    return form, bare


def _shuffled(items: list[str]) -> list[str]:
    """Neighbouring item numbers are often one maker's, and alike."""
    return [items[index] for index in np.random.default_rng(0).permutation(len(items))]


def _shrunk(source: Source, form: Form) -> Capture | None:
    with suppress(Unusable):  # it is named when the whole library is read
        return shrink(load(source, form))
    return None


def _sample(network: Graph, backdrop: Backdrop, item: str, scene: Scene) -> Sample:
    segments, tablet = segment(network, backdrop, exact := scene.astype(np.float32)), None
    with suppress(Unusable):
        tablet = the_tablet(backdrop, exact, segments)
    return Sample(item, scene, segments.cover.astype(np.float16), tablet)


def _view(backdrop: Backdrop, samples: Sequence[Sample]) -> View:
    tablets = [each.scene[filled(each.tablet, each.scene.shape) > 0] for each in samples if each.tablet is not None]
    spectra: Floats = log_spectra(np.array([np.median(pixels, axis=0) for pixels in tablets], np.float32))
    hues = spectra - spectra.mean(axis=1, keepdims=True)
    centred = hues - hues.mean(axis=0)
    variances, axes = np.linalg.eigh(centred.T @ centred / len(hues))
    components = (axes / np.sqrt(variances.clip(0) + TABLET_HUE**2))[:, ::-1]
    components = np.pad(components - components.mean(axis=0), ((0, 0), (0, 2)))[:, [0, 2, 1]]
    return View(
        *(each.astype(np.float32) for each in (hues.mean(axis=0), components, backdrop.white / backdrop.white.max()))
    )
