"""From a capture to the aligned image: which face is up, and how it is turned."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from models.arrays import Plane
from models.face.comparison import Face, FaceComparer
from models.face.outline import Shape, rotation, shape_of, sizes
from models.face.registration import MIDDLE, rings_of
from models.face.relief import Relief, cell_size, relief_of
from models.part.crop import Crop, Frame
from models.part.edges import without_lint
from models.part.geometry import Size, composed, transformed
from models.part.lighting import DARK_LEVELS, Lighting, corrected
from models.part.search import Thumbnail
from models.part.settings import Rig
from models.part.surface import CELL_PX
from models.part.view import NotFound, View
from models.tablet.tracing import OutlineGauge, trace, usual_width
from models.verdict import Capture

AREA_PX = 18_000  # of a large part in its aligned image: about a capsule's, for which the surface detector is made
ROOM = 1.06  # round the taught size, in the aligned image
MARGIN = 0.5  # radii of ground round the part that are resampled with it
SIZE_UNIT, COLOUR_UNIT = 0.04, 0.15  # differences that tell two faces apart as much as a mismatch of 1 does
COLOUR_DEPTH = 0.25  # of the deepest point: colour is measured inside this, clear of the bevel


@dataclass(frozen=True)
class Found:
    """A tablet as it was found, resampled to the cells of the face model."""

    outline: Plane
    """In the capture."""

    widths: Plane
    """Of its edge at each point, in radii."""

    cells: Plane
    cells_to_capture: Plane
    relief: Relief
    shape: Shape
    thumbnail: Thumbnail

    @cached_property
    def rings(self) -> Plane:
        return rings_of(self.relief, self.shape.centre)

    @cached_property
    def _inner(self) -> tuple[Plane, Plane]:
        """The places and colours of a sample of the cells that are clear of the rim."""
        depth = cv2.distanceTransform((self.relief.weights > 0).view(np.uint8), cv2.DIST_L2, 3)
        places = 2 * np.argwhere(depth[::2, ::2] >= COLOUR_DEPTH * depth[::2, ::2].max())[:, ::-1] + self.relief.corner
        x, y = np.clip(places, 0, np.array(self.cells.shape[1::-1]) - 1).astype(int).T
        return places - self.shape.centre, self.cells[y, x]

    def without(self, outlines: Sequence[Plane]) -> "Found":
        """The same tablet, with these outlines of the capture hidden from the face model."""
        to_relief = cv2.invertAffineTransform(self.cells_to_capture)
        to_relief[:, 2] -= self.relief.corner
        shown = np.ones_like(self.relief.weights)
        for outline in outlines:
            cv2.fillPoly(shown, [transformed(outline, to_relief).round().astype(np.int32)], (0,))
        shown = cv2.erode(shown, np.ones((7, 7), np.uint8))  # a mark's relief reaches beyond it
        return replace(self, relief=Relief(self.relief.values * shown, self.relief.weights * shown, self.relief.corner))

    def colours(self, length_axis: Plane) -> Plane:
        """Of the halves to either side of the centre: 2 × 3."""
        places, colours = self._inner
        right = places @ length_axis > 0
        halves = np.array([~right, right], np.float32) + 1e-6
        return np.asarray(halves @ colours / halves.sum(axis=1, keepdims=True), float)


@dataclass(frozen=True)
class Match:
    """A found tablet, registered to one face."""

    mismatch: float
    to_cells: Plane
    """2 × 3, from the face's canvas to the found tablet's cells."""

    colours: Plane
    distance: float
    """Of imprint, size and colour together, where 1 is about the usual limit."""

    @property
    def radians(self) -> float:
        return math.atan2(self.to_cells[1, 0] - self.to_cells[0, 1], self.to_cells[0, 0] + self.to_cells[1, 1])


@dataclass(frozen=True)
class TaughtFace:
    face: Face
    colours: Plane
    outline: OutlineGauge
    """In the aligned image's pixels."""


@dataclass(frozen=True, kw_only=True)
class TabletView(View):
    found: Found
    mismatch: float
    """Of its imprint with that of its face."""

    imprint_to_aligned: Plane
    """2 × 3, from where a stroke lies in a usual aligned image to where it lies in this one."""


class Finder:
    def __init__(self, size: Size, edge_level: float, white: float) -> None:
        self.size, self.edge_level, self.white = size, edge_level, white
        self.cell = cell_size(2 * size.radius)
        scale = max(math.sqrt(size.area / AREA_PX), 1)
        sides = (CELL_PX * math.ceil(ROOM * side / scale / CELL_PX + 0.5) for side in (size.length, 2 * size.radius))
        self.frame = Frame(next(sides), next(sides), scale)

    def find(self, capture: Capture) -> Found | NotFound:
        thumbnail = Thumbnail.for_size(capture, self.size)
        parts = thumbnail.parts(self.size, self.edge_level)
        if len(parts) != 1:
            return NotFound("two_parts" if parts else "no_tablet", thumbnail)
        (blob,) = parts
        outline, widths = trace(capture, blob.hull, self.size.radius)
        width, height = (math.ceil(1.2 * side / self.cell) for side in (blob.size.length, 2 * blob.size.radius))
        frame = Frame(width, height, self.cell)
        to_capture = frame.to_capture(blob.pose)
        cells = frame.sample(Crop.around(capture, outline, MARGIN * self.size.radius, self.cell), to_capture)
        in_cells = transformed(outline, cv2.invertAffineTransform(to_capture)).astype(np.float32)
        brightness = cv2.transform(cells, np.full((1, 3), 1 / (3 * self.white)))
        relief = relief_of(brightness, in_cells, np.eye(2, dtype=np.float32))
        return Found(outline, widths, cells, to_capture, relief, shape_of(in_cells), thumbnail)

    def match(self, found: Found, face: Face, colours: Plane, comparer: FaceComparer) -> Match:
        comparison = comparer.compare(found.relief, found.rings, found.shape, face)
        seen = found.colours(comparison.warp[:, 0])
        dark = DARK_LEVELS * self.white / 255
        of_colour = np.abs(np.log((seen + dark) / (colours + dark))).max() / COLOUR_UNIT
        of_size = np.abs(sizes(found.shape.harmonics) / sizes(face.harmonics) - 1).max() / SIZE_UNIT
        distance = math.hypot(comparison.mismatch, of_colour, of_size)
        return Match(comparison.mismatch, comparison.to_cells, seen, distance)

    def to_capture(self, found: Found, match: Match) -> Plane:
        """2 × 3, from aligned pixels about the outline's centre, at the imprint's turn. Ink may lie off the centre."""
        to_cells = np.column_stack([rotation(match.radians) * (self.frame.scale / self.cell), found.shape.centre])
        return composed(found.cells_to_capture, to_cells)

    def posed_outline(self, found: Found, match: Match) -> Plane:
        return transformed(found.outline, cv2.invertAffineTransform(self.to_capture(found, match)))

    def view(
        self, capture: Capture, found: Found, rig: Rig, faces: Sequence[TaughtFace], comparer: FaceComparer
    ) -> TabletView:
        matches = [self.match(found, each.face, each.colours, comparer) for each in faces]
        number = min(range(len(faces)), key=lambda number: matches[number].distance)
        match, taught = matches[number], faces[number]
        fit = taught.outline.fit(self.posed_outline(found, match), found.widths)
        to_capture = composed(self.to_capture(found, match), fit.affine)
        to_capture[:, 2] -= to_capture[:, :2] @ self.frame.centre
        lighting = Lighting.of(match.colours, taught.colours, found.thumbnail.ground, rig)
        crop = Crop.around(capture, found.outline, MARGIN * self.size.radius, self.frame.scale)
        return TabletView(
            corrected(self.frame.sample(crop, to_capture), lighting.gains, self.frame.width // 2),
            self.frame.width // 2,
            to_capture,
            found.outline[fit.nearest],
            {"size": fit.affine.diagonal() - 1, "colour": lighting.change, "outline": without_lint(fit.offsets)},
            lighting,
            (usual_width(found.widths), 0),
            found.thumbnail,
            number,
            found=found,
            mismatch=match.mismatch,
            imprint_to_aligned=composed(
                cv2.invertAffineTransform(to_capture), self._imprint_to_capture(found, match, taught.face)
            ),
        )

    def _imprint_to_capture(self, found: Found, match: Match, face: Face) -> Plane:
        zoom = self.frame.scale / (self.cell * face.imprint.step)
        to_canvas = np.column_stack([zoom * np.eye(2), MIDDLE - zoom * self.frame.centre])
        return composed(found.cells_to_capture, composed(match.to_cells, to_canvas))

    def depth_px(self, outline: Plane) -> Plane:
        """Each aligned pixel's distance inside a taught outline, negative outside it."""
        inside = np.zeros((self.frame.height, self.frame.width), np.uint8)
        cv2.fillPoly(inside, [np.round(16 * (outline + self.frame.centre)).astype(np.int32)], (1,), shift=4)
        depth: Plane = np.subtract(*(cv2.distanceTransform(each, cv2.DIST_L2, 5) for each in (inside, 1 - inside)))
        return depth - inside
