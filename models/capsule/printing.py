"""The print detector: Možina et al.'s appearance model, on contrast, with each pixel's own tolerance."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import cv2
import numpy as np

from models.arrays import Plane
from models.capsule.alignment import HEIGHT, RADIUS_PX
from models.capsule.ink import InkGauge
from models.capsule.legibility import Legibility
from models.capsule.placement import SLACK, Locator, Placement
from models.capsule.settings import Half
from models.capsule.unwrap import ROWS, TURN_ROWS, Q, Unwrapper, pooled
from models.litert import Graph
from models.part.checks import Defect, failed_checks, without_place
from models.part.geometry import transformed
from models.part.surface import mark_size
from models.part.view import View, regions_above
from models.recipe import Recipe

UNSEEN_VARIANCE = 1e3  # nothing counts where the view ends
RIM_ROWS, RIM_PX = 15, 24  # unwrapped rows beyond 43°, and the aligned rows from which filters see them
FLECK = np.ones((3, 3), np.uint8)  # anything narrower is lint or dust, or is for the surface detector
BEYOND_INK = 0.35  # of the ink's contrast: what lies further outside the range from shell to ink is powder or shadow
NEARLY = 0.7  # of the limit of identity
_FACING = Q**-4  # ink is judged as a whole where it faces the camera


def near_ink(ink: Plane) -> Plane:
    """1 where the print, with its soft edge, may lie. Elsewhere 0."""
    return cv2.dilate((ink > 0.2 * ink.max()).astype(np.float32), np.ones((5, 5), np.uint8))


@dataclass(frozen=True)
class PrintReading:
    """Planes are in the visible rows of the print's frame."""

    view: View
    placement: Placement
    seen: Plane
    expected: Plane
    evidence: Plane
    """The squared difference between the seen and the expected contrast, in variances."""

    wrong_ink: Plane | None
    """The same, in squared shares of the ink's own contrast."""

    departures: dict[str, float]
    """Of the ink as a whole, by reason."""

    readings: dict[str, float]

    @property
    def misprint(self) -> str:
        """The reason in which the ink departs most."""
        return max(self.departures, key=self.departures.__getitem__)


class PrintDetector:
    """Judges one half of the capsule. On a half with no print, it expects bare shell."""

    def __init__(self, recipe: Recipe, half: Half, depth: Plane) -> None:
        self.half, self._depth_px = half, depth * RADIUS_PX
        ink = recipe.array(f"{half.name}/ink.npy")
        self._unwrapper = Unwrapper(half, depth)
        self.locator = Locator(ink, half.searched)
        self._variance = recipe.array(f"{half.name}/view_variance.npy")
        self._appearance = Graph(recipe.members[f"{half.name}/appearance.tflite"])
        self._near_ink = near_ink(ink).astype(np.uint8)
        self._inked = (ink > 0.3 * ink.max()).view(np.uint8)
        self._gauge = InkGauge(ink, half.ink_colour)
        self._legibility = Legibility(ink) if half.printed else None

    def read(self, view: View) -> PrintReading:
        contrast = self._unwrapper.contrast(view.aligned)
        placement = self.locator.locate(self._gauge.amount(contrast)) if self.half.printed else Placement(0, 0)
        seen, rows = placement.to_print(contrast), placement.rows
        expected, errors = self._appearance(seen, placement.to_print(self._variance, UNSEEN_VARIANCE), rows)
        evidence, near = pooled(cv2.morphologyEx(errors, cv2.MORPH_OPEN, FLECK)), self._near_ink[rows]
        readings = {"marks": math.sqrt(cv2.minMaxLoc(evidence, 1 - near)[1])}
        departures, wrong_ink = dict[str, float](), None
        if self._legibility:
            strength, inks = 1.0, (self._gauge.amount(seen), self._gauge.amount(expected))
            if box := self.locator.inked_box(placement):
                excess = seen[box] - expected[box]
                strength, departures = self._gauge.departures(inks[0][box], inks[1][box], excess, _FACING[box[0]])
            wrong_ink, of_identity = self._legibility.read(*inks, strength, errors[..., 0], rows, box)
            readings |= of_identity
            readings |= {"print": math.sqrt(cv2.minMaxLoc(evidence, near)[1]), "ink": max([0, *departures.values()])}
        named = {f"{self.half.name}.{check}": reading for check, reading in readings.items()}
        return PrintReading(view, placement, seen, expected, evidence, wrong_ink, departures, named)

    def likeness(self, view: View) -> float:
        """How much of the ink in view the taught print explains, at its best roll."""
        return self.locator.best_fit(self._gauge.amount(self._unwrapper.contrast(view.aligned)))[0]

    def ink_seen(self, reading: PrintReading) -> Plane:
        """The share of the ink in each row of the print's frame that is in view."""
        seen = np.zeros(TURN_ROWS)
        seen[reading.placement.rows] = self.locator.ink_by_row[reading.placement.rows]
        return seen

    def ink_at_rim(self, reading: PrintReading) -> list[tuple[int, int, int, int]]:
        """The top, bottom, left and right of each aligned box in which print is seen at a glancing angle."""
        boxes, left = [], self.half.columns[0] + round(reading.placement.shift) - SLACK
        for rows, top in ((np.s_[:RIM_ROWS], 0), (np.s_[-RIM_ROWS:], HEIGHT - RIM_PX)):
            first, _, width, _ = cv2.boundingRect(self._inked[reading.placement.rows[rows]])
            if width:
                boxes.append((top, top + RIM_PX, max(left + first, 0), left + first + width))
        return boxes

    def defects(self, reading: PrintReading, limits: Mapping[str, float], known: list[Defect]) -> list[Defect]:
        """No mark is given where a defect is `known`, since the surface detector names marks better."""
        limit = {without_place(name): limits[name] for name in reading.readings}
        failed = set(map(without_place, failed_checks(reading.readings, limits)))
        if not failed:
            return []
        near, defects = self._near_ink[reading.placement.rows], []
        if self._legibility and reading.wrong_ink is not None and failed & {"identity", "stray_ink"}:
            characters = self._legibility.wrong_characters(reading.wrong_ink, reading.placement.rows, limit, failed)
            defects.append(reading.view.defect("print_wrong", self._in_aligned(characters, reading)))
        if "ink" in failed:
            defects.append(reading.view.defect(reading.misprint, self._around_print(reading)))
            if reading.misprint == "print_blurred":  # its halo is no spot
                known = [*known, defects[-1]]
        for check, reason, mask in (("print", "print_damaged", near), ("marks", "spot", 1 - near)):
            for region in regions_above(np.sqrt(reading.evidence * mask), limit[check]) if check in failed else []:
                outline = self._in_aligned(region, reading).round().astype(np.int32)
                if not any(map(reading.view.defect(reason, outline, 0).overlaps, known)):
                    size = mark_size(reading.view.aligned, outline, self._depth_px)
                    defects.append(reading.view.defect(reason, outline, size))
        return defects

    def explained(self, defects: list[Defect], reading: PrintReading, limits: Mapping[str, float]) -> list[Defect]:
        """The surface detector's defects, given the print.

        A scratch in its midst is damaged print. A break that shows nothing but ink and shell is a fault of the print,
        if that is wrong anyway, and still no limit passes it. Where the whole print is wrong, only a break is news.
        """
        if not defects or not reading.departures:
            return defects
        around = transformed(self._around_print(reading), reading.view.to_capture).astype(np.float32)
        shares = {without_place(name): value / limits[name] for name, value in reading.readings.items()}
        misprint = reading.misprint if shares["ink"] >= 1 else None
        fault = "print_wrong" if shares["identity"] > (1 if misprint else NEARLY) else misprint
        kept = []
        for defect in defects:
            if cv2.pointPolygonTest(around, defect.outline.mean(axis=0).tolist(), False) < 0:
                kept.append(defect)
            elif defect.severity == "critical" and fault and self._is_only_ink(reading):
                kept.append(replace(defect, reason=fault, excusable=False))
            elif defect.severity == "critical":
                kept.append(defect)
            elif not misprint:
                kept.append(replace(defect, reason="print_damaged") if defect.reason == "scratch" else defect)
        return kept

    def _is_only_ink(self, reading: PrintReading) -> bool:
        """Whether the print has nothing bolder than its ink, or beyond bare shell, in it."""
        box = self.locator.inked_box(reading.placement)
        seen = cv2.blur(self._gauge.amount(reading.seen[box]), (3, 3)) / self.locator.ink.max()
        return bool(seen.min() > -BEYOND_INK and seen.max() < 1 + BEYOND_INK)

    def repaint(self, aligned: Plane, reading: PrintReading) -> None:
        """Replace this half of an aligned image with bare shell and the print that is expected on it."""
        bare = self._unwrapper.bare(self._unwrapper.unwrap(aligned))
        ideal = np.clip(bare + reading.placement.to_view(reading.expected) / self._unwrapper.per_light(bare), 0, 255)
        rows = self._unwrapper.unwrapped_rows()
        columns = np.tile(np.arange(rows.shape[1], dtype=np.float32), (len(rows), 1))
        within = (rows >= 0) & (rows <= ROWS - 1)
        within[:, : self.half.searched[0]] = within[:, self.half.searched[1] :] = False
        aligned[:, slice(*self.half.columns)][within] = cv2.remap(ideal, columns, rows, cv2.INTER_LINEAR)[within]

    def _around_print(self, reading: PrintReading) -> Plane:
        rows, columns = self.locator.inked_box(reading.placement) or np.s_[0:0, 0:0]
        left, right, top, bottom = columns.start, columns.stop, rows.start, rows.stop
        return self._in_aligned(np.array([(left, top), (right, top), (right, bottom), (left, bottom)]), reading)

    def _in_aligned(self, points: Plane, reading: PrintReading) -> Plane:
        return self._unwrapper.to_aligned(transformed(points, reading.placement.matrix(reading.expected.shape[1])))
