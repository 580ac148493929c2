"""Chooses the model that suits a product: one for a part that rolls, or one for a part that lies on a face."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from models.capsule.alignment import Aligner, Found
from models.part.geometry import Size
from models.part.search import Thumbnail
from models.tablet.alignment import Finder
from models.tablet.tracing import trace
from tools.teach.capsule import CapsuleFitter, measured_aligner
from tools.teach.gauges import white_level
from tools.teach.part.captures import Captures, require_enough
from tools.teach.part.sizing import median_size
from tools.teach.part.validation import Fitter
from tools.teach.sources import spread_over
from tools.teach.tablet import TabletFitter
from tools.teach.tablet.faces import FaceSorter

SORTED = 60  # captures from which the faces are learned
LEAST_SLENDER = 1.3  # length over width, for a part to roll about its length
CAP_STEP = 0.015  # radii: a hard capsule's cap is 3 to 6% wider than its body
EXPLAINED = 0.85  # the share of captures that the faces must explain: up to an eighth may be bad
ALIKE, UNLIKE = 0.45, 1.0  # mismatches: of views of a capsule that does not roll, and of real tablets at most


def fitter_for(captures: Captures, paths: Sequence[Path]) -> tuple[Fitter, list[Path]]:
    """With the captures that its views are of."""
    thumbnails = [Thumbnail.for_size(capture, captures.size) for capture in captures.sample]
    blobs = [thumbnail.parts(captures.size, captures.edge_level) for thumbnail in thumbnails]
    sampled = [(capture, parts[0]) for capture, parts in zip(captures.sample, blobs, strict=True) if parts]
    traced = median_size([Size.of(trace(capture, blob.hull, captures.size.radius)[0]) for capture, blob in sampled])
    aligner = measured_aligner(captures.sample, traced, captures.edge_level)
    found = [each for each in map(aligner.find, captures.sample) if isinstance(each, Found)]
    finder = Finder(captures.size, captures.edge_level, white_level([each.pixels for each in found] or captures.sample))
    faces_up = [each for _, each in captures.found(spread_over(paths, SORTED), finder.find, "Learning the shape")]
    require_enough(len(faces_up), captures.set_aside)
    sorter = FaceSorter(finder, faces_up)
    if _rolls(sorter, captures.size, found):
        return _capsule_fitter(captures, paths, aligner)
    fitter = TabletFitter(sorter)
    views = dict(captures.found(paths, fitter.view, "Finding the parts"))
    fitter.views = list(views.values())
    return fitter, list(views)


def _rolls(sorter: FaceSorter, size: Size, found: Sequence[Found]) -> bool:
    """A slender part rolls if two faces do not explain its captures. A hard capsule is presumed to."""
    if size.length < 2 * LEAST_SLENDER * size.radius or not found:
        return False
    mismatches = np.array([[match.mismatch for match in matches] for matches in sorter.matches]).min(axis=0)
    mismatch = np.quantile(mismatches, EXPLAINED)
    if np.median([abs(each.border.step) for each in found]) > CAP_STEP:
        return bool(mismatch > ALIKE or not any(each.face.characters.any() for each in sorter.faces))
    return bool(mismatch > UNLIKE)


def _capsule_fitter(captures: Captures, paths: Sequence[Path], aligner: Aligner) -> tuple[Fitter, list[Path]]:
    found = dict(captures.found(paths, aligner.find, "Finding the parts"))
    require_enough(len(found), captures.set_aside)
    return CapsuleFitter(aligner, list(found.values())), list(found)
