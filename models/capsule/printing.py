"""The print witness: Možina et al.'s appearance model, on contrast, with each pixel's own tolerance."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from models.arrays import Plane
from models.capsule.ink import InkGauge, is_other_size
from models.capsule.placement import SLACK, Locator, Placement
from models.capsule.settings import Half, Witness
from models.capsule.unwrap import ROW_PX, ROWS, TURN_ROWS, Q, Unwrapper
from models.capsule.view import Fault, regions_above
from models.litert import Graph
from models.recipe import Recipe

UNSEEN_VARIANCE = 1e3  # nothing counts where the view ends
EVIDENCE_PX = 2.0  # one pixel is brittle: evidence is pooled over about a stroke's width
RIM_ROWS, RIM_PX = 12, 24  # unwrapped rows beyond 48°, and the rows of the strip from which filters see them
_FACING = Q**-4  # ink is judged as a whole where it faces the camera
SHOWN = 0.2  # of a print's ink: less is a sliver, which proves nothing


def near_ink(ink: Plane) -> Plane:
    """1 where the print, with its soft edge, may lie. Elsewhere 0."""
    return cv2.dilate((ink > 0.2 * ink.max()).astype(np.float32), np.ones((5, 5), np.uint8))


@dataclass(frozen=True)
class PrintReading:
    """Planes are in the visible rows of the print's frame."""

    placement: Placement
    seen: Plane
    expected: Plane
    evidence: Plane
    """The squared difference of the two, in variances."""

    on_print: float
    off_print: float
    """The strongest evidence at the print and on bare shell, in standard deviations."""

    departures: dict[str, float]
    """Of the ink as a whole, by reason."""

    @property
    def of_ink(self) -> float:
        return max([0, *self.departures.values()])


class PrintWitness:
    """Judges one half of the capsule. On a half with no print, it expects bare shell."""

    def __init__(self, recipe: Recipe, half: Half, depth: Plane) -> None:
        self.half = half
        self._unwrapper = Unwrapper(half, depth)
        self._locator = Locator(recipe.array(f"{half.name}/ink.npy"), half.searched)
        self._variance = recipe.array(f"{half.name}/view_variance.npy")
        self._appearance = Graph(recipe.members[f"{half.name}/appearance.tflite"])
        self._near_ink = near_ink(self._locator.ink).astype(np.uint8)
        self._inked = (self._locator.ink > 0.3 * self._locator.ink.max()).view(np.uint8)
        self._gauge = InkGauge(self._locator.ink, half.ink_colour)

    def read(self, strip: Plane) -> PrintReading:
        contrast = self._unwrapper.contrast(strip)
        placement = self._locator.locate(self._gauge.amount(contrast)) if self.half.printed else Placement(0, 0)
        seen = placement.to_print(contrast)
        expected, errors = self._appearance(seen, placement.to_print(self._variance, UNSEEN_VARIANCE), placement.rows)
        evidence = cv2.GaussianBlur(errors[..., 0], (9, 7), EVIDENCE_PX, sigmaY=EVIDENCE_PX / ROW_PX)
        near = self._near_ink[placement.rows]
        on_print, off_print = (math.sqrt(cv2.minMaxLoc(evidence, mask)[1]) for mask in (near, 1 - near))
        box = self._locator.inked_box(placement)
        departures = self._gauge.departures(seen[box], expected[box], _FACING[box[0]]) if box else {}
        return PrintReading(placement, seen, expected, evidence, on_print, off_print, departures)

    def ink_at_rim(self, reading: PrintReading) -> list[tuple[slice, slice]]:
        """The boxes of the strip in which print is seen at a glancing angle."""
        boxes, left = [], self.half.columns[0] + round(reading.placement.shift) - SLACK
        for rows, band in ((np.s_[:RIM_ROWS], np.s_[:RIM_PX]), (np.s_[-RIM_ROWS:], np.s_[-RIM_PX:])):
            first, _, width, _ = cv2.boundingRect(self._inked[reading.placement.rows[rows]])
            if width:
                boxes.append((band, slice(max(left + first, 0), left + first + width)))
        return boxes

    def share_shown(self, readings: list[PrintReading]) -> float:
        """Of this half's ink, by all the views together."""
        shown = np.zeros(TURN_ROWS, bool)
        for each in readings:
            shown[each.placement.rows] = True
        return min(float(self._locator.ink_by_row[shown].sum()), 1)

    def faults(self, reading: PrintReading, limits: dict[Witness, float]) -> list[Fault]:
        print_limit, ink_limit = (limits[witness] for witness in self.half.witnesses)
        if max(reading.on_print / print_limit, reading.of_ink / ink_limit, reading.off_print / limits["spots"]) < 1:
            return []
        pixel_limits = np.where(self._near_ink[reading.placement.rows], print_limit, limits["spots"])
        regions = regions_above(np.sqrt(reading.evidence) / pixel_limits, 1)
        seen, expected = self._gauge.amount(reading.seen), self._gauge.amount(reading.expected)
        inked = self._inked[reading.placement.rows]
        if reading.of_ink / ink_limit < 1:
            return [
                Fault(_local_fault(each, seen - expected, inked), self._in_strip(each, reading)) for each in regions
            ]
        band, _ = self._locator.inked_box(reading.placement) or (slice(None), None)
        resized = is_other_size(seen[band], expected[band])
        reason = "print_size" if resized else max(reading.departures, key=reading.departures.__getitem__)
        return [Fault(reason, self._in_strip(self._around_print(reading, *regions), reading))]

    def renamed(self, fault: Fault, reading: PrintReading) -> Fault:
        """A scratch or dent that the surface witness found in the midst of the print is damaged print."""
        if fault.points is None or fault.reason not in ("scratch", "dent") or not reading.departures:
            return fault
        around = self._in_strip(self._around_print(reading), reading).astype(np.float32)
        within = cv2.pointPolygonTest(around, fault.points.mean(axis=0).tolist(), False) > 0
        return Fault("print_damaged", fault.points) if within else fault

    def repaint(self, strip: Plane, reading: PrintReading) -> None:
        """Replace this half of the strip with bare shell and the print that is expected on it."""
        bare = self._unwrapper.bare(self._unwrapper.unwrap(strip))
        ideal = np.clip(bare + reading.placement.to_view(reading.expected) / self._unwrapper.per_light(bare), 0, 255)
        rows = self._unwrapper.rows_of_strip()
        columns = np.tile(np.arange(rows.shape[1], dtype=np.float32), (len(rows), 1))
        within = (rows >= 0) & (rows <= ROWS - 1)
        within[:, : self.half.searched[0]] = within[:, self.half.searched[1] :] = False
        strip[:, slice(*self.half.columns)][within] = cv2.remap(ideal, columns, rows, cv2.INTER_LINEAR)[within]

    def _around_print(self, reading: PrintReading, *regions: Plane) -> Plane:
        letters, _ = cv2.findContours(
            self._near_ink[reading.placement.rows], cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
        )
        return cv2.convexHull(np.vstack([each.reshape(-1, 2) for each in (*letters, *regions)])).reshape(-1, 2)

    def _in_strip(self, points: Plane, reading: PrintReading) -> Plane:
        matrix = reading.placement.matrix(reading.seen.shape[1])
        return self._unwrapper.to_strip(points @ matrix[:, :2].T + matrix[:, 2])


def _local_fault(region: Plane, surplus: Plane, inked: Plane) -> str:
    left, top, width, height = cv2.boundingRect(region)
    box = np.s_[top : top + height, left : left + width]
    if not inked[box].any():
        return "spot"
    return "print_spot" if (surplus[box] ** 3).sum() > 0 else "print_missing"
