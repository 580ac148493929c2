"""What teaching learns about the rig itself. Adding or retiring an item leaves all of it as it is."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from models.pouch.arrays import Floats
from models.pouch.backdrop import MOST_PIXELS, Backdrop, shrink
from models.pouch.marks import Marks
from models.pouch.runtime import Graph
from models.pouch.spectrum import FLOOR
from models.pouch.view import View
from models.refusal import Refusal
from models.verdict import Capture
from tools.teach.parallel import in_threads
from tools.teach.sources import Form, form_of, spread_over
from tools.teach.tablets.ensemble import PixelSpace
from tools.teach.tablets.foreground import teach_foreground
from tools.teach.tablets.library import Lesson, Library, Source, load
from tools.teach.tablets.marks import teach_marks
from tools.teach.tablets.tracing import Traced, measure_backdrop, trace

MOST_VALUES = 36_000_000  # in the scenes held at once: a large library is sampled
MOST_CAPTURE_BYTES = 200 * 2**20
SHORTEST_SIDE = 48  # pixels
MOST_EMPTIES, FEWEST_CAPTURES, BACKDROP_CAPTURES = 20, 24, 40
TABLET_BRIGHTNESS, TABLET_HUE = 0.05, 0.015  # standard deviations between tablets, which one's pixels cannot show


@dataclass(frozen=True)
class Rig:
    form: Form
    backdrop: Backdrop
    network: bytes
    view: View
    marks: Marks


def teach_rig(library: Library, empties: Sequence[Source], quick: bool) -> Rig:
    first = load(empties[0])
    form = form_of(first)
    if first.nbytes > MOST_CAPTURE_BYTES:
        raise Refusal(
            f"A capture holds {first.nbytes // 2**20} MiB, and a recipe has room for a reference frame of "
            f"{MOST_CAPTURE_BYTES // 2**20} MiB. Bin the camera's pixels: inspection uses no more than {MOST_PIXELS:,}."
        )
    if min(shrink(first).shape[:2]) < SHORTEST_SIDE:
        raise Refusal(f"The captures are too small to show a tablet. Give at least {SHORTEST_SIDE} pixels each way.")

    def read(source: Source) -> Capture:
        return shrink(load(source, form))

    bare = in_threads(read, spread_over(empties, MOST_EMPTIES), "Reading the empty captures")
    stocked = [(item, source) for item, captures in library.items() for source in captures]
    items, sources = zip(*spread_over(stocked, max(FEWEST_CAPTURES, MOST_VALUES // bare[0].size)), strict=True)
    captures = in_threads(read, sources, "Sampling the library")
    backdrop = measure_backdrop(bare, spread_over(captures, BACKDROP_CAPTURES))
    scenes = [backdrop.level(capture)[0] for capture in captures]
    outlines = in_threads(partial(trace, backdrop), scenes, "Tracing tablets")
    traced = [
        Traced(item, scene, outline)
        for item, scene, outline in zip(items, scenes, outlines, strict=True)
        if outline is not None
    ]
    if not traced:
        raise Refusal(
            "No capture in the library differs from the empty ones. Check that the empty captures show no tablet, "
            "and that the tablets stand out from the ground."
        )
    grounds = [backdrop.level(capture)[0] for capture in bare]
    network = teach_foreground(backdrop, traced, grounds, quick)
    marks = teach_marks(backdrop, Graph(network), scenes + grounds)
    return Rig(form, backdrop, network, _view(backdrop, traced), marks)


def _view(backdrop: Backdrop, traced: Sequence[Traced]) -> View:
    spectra = np.array([np.log(np.median(each.scene[each.mask > 0], axis=0) + FLOOR) for each in traced])
    hues = spectra - spectra.mean(axis=1, keepdims=True)
    centred = hues - hues.mean(axis=0)
    variances, axes = np.linalg.eigh(centred.T @ centred / len(hues))
    components = (axes / np.sqrt(variances.clip(0) + TABLET_HUE**2))[:, ::-1]
    components = np.pad(components - components.mean(axis=0), ((0, 0), (0, 2)))[:, [0, 2, 1]]
    return View(
        *(each.astype(np.float32) for each in (hues.mean(axis=0), components, backdrop.white / backdrop.white.max()))
    )


def pixel_space(backdrop: Backdrop, lessons: Sequence[Lesson]) -> PixelSpace:
    """Coordinates in which the pixels of a plain tablet scatter by 1 in every direction."""
    spectra = np.array([lesson.spectra for lesson in lessons], np.float64)
    bands = spectra.shape[2]
    strays = spectra - spectra.mean(axis=1, keepdims=True)
    plain = strays[np.argsort(strays.std(axis=(1, 2)))[: len(strays) // 2 + 1]].reshape(-1, bands)
    covariance = plain.T @ plain / len(plain) + TABLET_BRIGHTNESS**2 + TABLET_HUE**2 * np.eye(bands)
    centre, whitening = spectra.mean(axis=(0, 1)), np.linalg.inv(np.linalg.cholesky(covariance)).T
    ground: Floats = np.log(np.random.default_rng(0).choice(backdrop.empty.reshape(-1, bands), 500) + FLOOR)
    return PixelSpace(centre, whitening, (ground - centre) @ whitening)
