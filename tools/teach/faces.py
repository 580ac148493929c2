"""Teaches a tablet's faces: sorts captures by the face that they show, averages each, and exports their comparison."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from models.arrays import Floats
from models.face.comparison import MAP_STEP, Comparison, Face, FaceComparer
from models.face.outline import Shape, outline_of, turned
from models.face.registration import COLUMNS, ROWS, Imprint, placing, resampled, rings_of
from models.face.relief import Relief
from tools.teach.tflite import GraphWriter

GRAIN = 0.14  # the mean square by which two reliefs of a blank face differ, which follows from GRAIN_FLOOR
WINDOW = np.array([0.5, 1, 1, 1, 1, 1, 0.5], np.float32) / 6  # places of the maps: about a character's width
LEAST_LOCAL_MARKS = 0.2  # as LEAST_MARKS, for one place


@dataclass(frozen=True)
class SeenFace:
    """One capture's face, in cells."""

    relief: Relief
    shape: Shape

    @cached_property
    def rings(self) -> Floats:
        return rings_of(self.relief, self.shape.centre)

    def against(self, face: Face, comparer: FaceComparer) -> Comparison:
        return comparer.compare(self.relief, self.rings, self.shape, face)


def average_face(seen: Sequence[SeenFace], comparer: FaceComparer) -> Face:
    """Each capture is registered to the mean of those before it, so give the most typical first."""
    first = seen[0]
    angle = float(-np.angle(first.shape.harmonics[2]) / 2)
    harmonics = turned(first.shape.harmonics, -angle)
    step = max(1.0, float((np.ptp(outline_of(harmonics), axis=0) / (COLUMNS, ROWS)).max()))
    warp = placing(first.relief, step, first.shape.centre, angle)
    imprint = Imprint(resampled(first.relief.values, warp), resampled(first.relief.weights, warp), step)
    return averaged_into(Face(harmonics, imprint), 1, seen[1:], comparer)


def averaged_into(face: Face, captures: int, seen: Sequence[SeenFace], comparer: FaceComparer) -> Face:
    """A face that is the mean of so many captures, with more of them."""
    total, weights = captures * face.imprint.mean, captures * face.imprint.weights
    outlines = [face.harmonics] * captures
    for each in seen:
        warp = each.against(face, comparer).warp
        total, weights = total + resampled(each.relief.values, warp), weights + resampled(each.relief.weights, warp)
        outlines.append(turned(each.shape.harmonics, -np.arctan2(warp[1, 0] - warp[0, 1], warp[0, 0] + warp[1, 1])))
        harmonics = np.mean(outlines, axis=0)
        harmonics[2] = np.abs(outlines)[:, 2].mean()  # a round tablet's tilt has any phase, and must not cancel
        face = Face(harmonics, Imprint(total / np.maximum(weights, 1), np.minimum(weights, 1), face.imprint.step))
    return face


def as_seen(face: Face) -> SeenFace:
    """A taught face as if a capture showed it, to set it against others."""
    imprint = face.imprint
    corner = -imprint.step * (np.array([COLUMNS, ROWS], np.float32) - 1) / 2
    size = round(COLUMNS * imprint.step), round(ROWS * imprint.step)
    shrink = np.array([[1, 0, 0], [0, 1, 0]]) / imprint.step
    values, weights = (resampled(each, shrink, size) for each in (imprint.mean, imprint.weights))
    return SeenFace(Relief(values, weights, corner), Shape(np.zeros(2, np.float32), face.harmonics))


@cache
def comparison_graph() -> bytes:
    """From a seen relief and its weights, and a taught one and its weights, to the maps that `FaceComparer` reads."""
    graph = GraphWriter()
    seen, seen_weights, taught, taught_weights = (graph.input(1, ROWS, COLUMNS, 1) for _ in range(4))
    seen, taught = graph.multiply(seen, taught_weights), graph.multiply(taught, seen_weights)

    def squared(image: int) -> int:
        return graph.multiply(image, image)

    def pooled(image: int) -> int:
        return graph.smooth(graph.smooth(image, WINDOW[None]), WINDOW[:, None])

    def local_mean(image: int) -> int:
        return pooled(graph.smooth(image, np.full((MAP_STEP, MAP_STEP), 1 / MAP_STEP**2), MAP_STEP))

    shifts = graph.convolve(taught, np.eye(9).reshape(9, 3, 3, 1), np.zeros(9))
    compared = local_mean(squared(graph.multiply(seen_weights, taught_weights)))
    less_grain = graph.multiply(compared, graph.constant([-GRAIN]))
    differing = graph.add(graph.least(local_mean(squared(graph.subtract(shifts, seen)))), less_grain, relu=True)
    marked = graph.add(local_mean(graph.add(squared(seen), squared(taught))), less_grain, relu=True)
    differences = graph.divide(pooled(differing), graph.add(pooled(marked), graph.constant([LEAST_LOCAL_MARKS])))
    return graph.to_bytes(differing, marked, compared, differences)
