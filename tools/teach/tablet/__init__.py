"""Fits the detectors of a part that lies on one of its faces."""

import cv2
import numpy as np

from models.arrays import Plane
from models.face.comparison import GRAPH, FaceComparer
from models.part.edges import RAYS
from models.part.view import NotFound
from models.recipe import Recipe, array_bytes
from models.tablet.alignment import TabletView, TaughtFace
from models.tablet.detectors import FACE_ARRAYS, TabletDetectors
from models.tablet.marks import MARK_ARRAYS, MEANS
from models.tablet.settings import FaceSettings, TabletSettings
from models.tablet.strokes import STROKE_ARRAYS
from models.tablet.tracing import OutlineGauge, evenly_spaced, outward_normals, smoothed, usual_width
from models.verdict import Capture
from tools.teach.faces import comparison_graph
from tools.teach.gauges import fit_gauges, learn_rig
from tools.teach.tablet.details import usual_marks, usual_strokes
from tools.teach.tablet.faces import FaceSorter

FEWEST_VIEWS = 3


class TabletFitter:
    kind = "tablet"

    def __init__(self, sorter: FaceSorter) -> None:
        self._finder = finder = sorter.finder
        found = sorter.found
        softness = np.array([(usual_width(each.widths), 0) for each in found])
        rig = learn_rig(finder.size, finder.edge_level, [each.thumbnail for each in found], finder.white, softness)
        self._faces = [
            TaughtFace(each.face, each.colours, _usual_outline(sorter, number))
            for number, each in enumerate(sorter.faces)
        ]
        faces = [
            FaceSettings(
                step=each.face.imprint.step,
                colours=each.colours.tolist(),
                imprinted=bool(each.face.characters.any()),
            )
            for each in self._faces
        ]
        self.settings = TabletSettings(rig=rig, faces=tuple(faces))
        self.depths_px = [finder.depth_px(each.outline.points) for each in self._faces]
        self.views: list[TabletView] = []

    def view(self, capture: Capture) -> TabletView | NotFound:
        """For `views`. It may be called from several threads."""
        if isinstance(found := self._finder.find(capture), NotFound):
            return found
        return self._finder.view(capture, found, self.settings.rig, self._faces, FaceComparer(comparison_graph()))

    def fit(self, chosen: Plane) -> dict[str, bytes]:
        faces = [self._showing(number, chosen) for number in range(len(self._faces))]
        of_faces = [
            (
                *usual_marks(views, depth),
                *usual_strokes(views, depth, settings.imprinted),
                *(each.face.harmonics, each.face.imprint.mean, each.face.imprint.weights, each.outline.points),
            )
            for views, depth, settings, each in zip(
                faces, self.depths_px, self.settings.faces, self._faces, strict=True
            )
        ]
        names = MEANS, *MARK_ARRAYS, *STROKE_ARRAYS, *FACE_ARRAYS
        arrays = zip(names, zip(*of_faces, strict=True), strict=True)
        return (
            {name: array_bytes(np.array(each)) for name, each in arrays}
            | fit_gauges(faces)
            | {GRAPH: comparison_graph()}
        )

    def detectors(self, recipe: Recipe) -> TabletDetectors:
        return TabletDetectors(recipe)

    def describe(self) -> list[str]:
        counts = np.bincount([view.face for view in self.views], minlength=len(self._faces))
        kinds = ["an imprinted" if face.imprinted else "a blank" for face in self.settings.faces]
        faces = [f"{kind} one in {count}" for kind, count in zip(kinds, counts, strict=True)]
        lines = [f"The part lies on a face: {' and '.join(faces)} of the captures."]
        return lines + ["Any other face is rejected. If the product has one, teach with both up."] * (len(faces) == 1)

    def _showing(self, number: int, chosen: Plane) -> list[TabletView]:
        """The chosen views of a face, or where a small teaching set leaves too few, all of them."""
        views = [self.views[index] for index in chosen if self.views[index].face == number]
        return (
            views if len(views) >= FEWEST_VIEWS else [view for view in self.views if view.face == number] or self.views
        )


def _usual_outline(sorter: FaceSorter, number: int) -> OutlineGauge:
    """The median of the face's outlines, starting from the convex hull of the most typical."""
    outlines = [
        sorter.finder.posed_outline(sorter.found[index], sorter.matches[number][index])
        for index in sorter.typical(number)
    ]
    points = smoothed(evenly_spaced(cv2.convexHull(outlines[0].astype(np.float32))[:, 0], RAYS), 1)
    for _ in range(2):
        gauge, normals = OutlineGauge(points), outward_normals(points)
        offsets = [((each[gauge.fit(each, np.ones(RAYS)).nearest] - points) * normals).sum(axis=1) for each in outlines]
        points = smoothed(evenly_spaced(points + normals * np.median(offsets, axis=0)[:, None], RAYS), 0.5)
    return OutlineGauge(points)
