"""What teaching learns about the rig itself. Adding or retiring an item leaves all of it as it is."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from models.pouch.arrays import Floats, Mask, Scene
from models.pouch.backdrop import Backdrop, shrink
from models.pouch.spectrum import FLOOR
from models.pouch.view import View
from models.refusal import Refusal
from tools.teach.tablets.ensemble import PixelSpace
from tools.teach.tablets.foreground import teach_foreground
from tools.teach.tablets.library import Lesson, Library, Source, load
from tools.teach.tablets.tracing import measure_backdrop, trace

MOST_VALUES = 24_000_000  # in the scenes held at once: a large library is sampled
MOST_EMPTIES, BACKDROP_CAPTURES = 20, 40
TABLET_BRIGHTNESS, TABLET_HUE = 0.05, 0.015  # standard deviations between tablets, which one's pixels cannot show


@dataclass(frozen=True)
class Rig:
    form: tuple[tuple[int, ...], str]
    backdrop: Backdrop
    network: bytes
    view: View


def teach_rig(library: Library, empties: Sequence[Source]) -> Rig:
    first = load(empties[0])
    form = first.shape, first.dtype.name
    bare = [shrink(load(source, form)) for source in _spaced(empties, MOST_EMPTIES)]
    sources = [source for captures in library.values() for source in captures]
    captures = [shrink(load(source, form)) for source in _spaced(sources, max(30, MOST_VALUES // bare[0].size))]
    backdrop = measure_backdrop(bare, _spaced(captures, BACKDROP_CAPTURES))
    scenes = [backdrop.level(capture)[0] for capture in captures]
    traced = [(scene, mask) for scene in scenes if (mask := trace(backdrop, scene)) is not None]
    if not traced:
        raise Refusal(
            "No capture in the library differs from the empty ones. Check that the empty captures show no tablet, "
            "and that the tablets stand out from the ground."
        )
    network = teach_foreground(backdrop, traced, [backdrop.level(capture)[0] for capture in bare])
    return Rig(form, backdrop, network, _view(backdrop, traced))


def _spaced(sources: Sequence[Source], most: int) -> list:
    return [sources[index] for index in np.linspace(0, len(sources) - 1, min(most, len(sources))).round().astype(int)]


def _view(backdrop: Backdrop, traced: Sequence[tuple[Scene, Mask]]) -> View:
    spectra = np.array([np.log(np.median(scene[mask > 0], axis=0) + FLOOR) for scene, mask in traced])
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
