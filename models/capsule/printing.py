"""The print witness: Možina et al.'s appearance model, on contrast, with each pixel's own tolerance."""

from dataclasses import dataclass

import cv2
import numpy as np

from models.capsule.geometry import Plane
from models.capsule.graph import Graph
from models.capsule.placement import Locator, Placement
from models.capsule.settings import Half
from models.capsule.unwrap import DARK_LEVELS, ROWS, TURN_ROWS, Unwrapper
from models.capsule.view import Fault, regions_above
from models.recipe import Recipe

UNSEEN_VARIANCE = 1e3  # nothing counts where the view ends
EVIDENCE_PX = 2.0  # one pixel is brittle: evidence is pooled over about a stroke's width
SHOWN = 0.2  # of a print's ink: less is a sliver, which proves nothing


@dataclass(frozen=True)
class PrintReading:
    """Planes are in the visible rows of the print's frame."""

    placement: Placement
    seen: Plane
    expected: Plane
    evidence: Plane
    """The squared difference of the two, in variances."""

    @property
    def reading(self) -> float:
        return float(np.sqrt(self.evidence.max()))


class PrintWitness:
    """Judges one half of the capsule. On a half with no print, it expects bare shell."""

    def __init__(self, recipe: Recipe, half: Half, depth: Plane) -> None:
        self.half = half
        self._unwrapper = Unwrapper(half, depth)
        self._locator = Locator(recipe.array(f"{half.name}/ink.npy"), half.searched)
        self._variance = recipe.array(f"{half.name}/view_variance.npy")
        self._appearance = Graph(recipe.members[f"{half.name}/appearance.tflite"])
        self._ink_colour = np.array([half.ink_colour], np.float32)

    def read(self, strip: Plane) -> PrintReading:
        contrast = self._unwrapper.contrast(strip)
        placement = self._locator.locate(self._ink(contrast)) if self.half.printed else Placement(0, 0)
        seen = placement.to_print(contrast)
        expected, errors = self._appearance(seen, placement.to_print(self._variance, UNSEEN_VARIANCE), placement.rows)
        return PrintReading(placement, seen, expected, cv2.GaussianBlur(errors[..., 0], (9, 9), EVIDENCE_PX))

    def share_shown(self, readings: list[PrintReading]) -> float:
        """Of this half's ink, by all the views together."""
        shown = np.zeros(TURN_ROWS, bool)
        for each in readings:
            shown[each.placement.rows] = True
        return min(float(self._locator.ink_by_row[shown].sum()), 1)

    def faults(self, reading: PrintReading, limit: float) -> list[Fault]:
        regions = regions_above(np.sqrt(np.maximum(reading.evidence, 0)), limit * (1 - 1e-6))
        seen, expected = self._ink(reading.seen), self._ink(reading.expected)
        inked = expected > 0.3 * self._locator.ink.max()
        matrix = reading.placement.matrix(seen.shape[1])

        def in_strip(points: Plane) -> Plane:
            return self._unwrapper.to_strip(points @ matrix[:, :2].T + matrix[:, 2])

        if self.share_shown([reading]) > SHOWN and (reason := _whole_print_fault(reading, seen, expected, inked)):
            points = np.vstack([*regions, np.argwhere(inked)[:, ::-1]]).astype(np.int32)
            return [Fault(reason, in_strip(cv2.convexHull(points).reshape(-1, 2)))]
        return [Fault(_local_fault(region, seen - expected, inked), in_strip(region)) for region in regions]

    def repaint(self, strip: Plane, reading: PrintReading) -> None:
        """Replace this half of the strip with bare shell and the print that is expected on it."""
        bare = self._unwrapper.bare(self._unwrapper.unwrap(strip)).astype(np.float32)
        ideal = np.clip(bare + reading.placement.to_view(reading.expected) * (bare + DARK_LEVELS), 0, 255)
        rows = self._unwrapper.rows_of_strip()
        columns = np.tile(np.arange(rows.shape[1], dtype=np.float32), (len(rows), 1))
        within = (rows >= 0) & (rows <= ROWS - 1)
        within[:, : self.half.searched[0]] = within[:, self.half.searched[1] :] = False
        strip[:, slice(*self.half.columns)][within] = cv2.remap(ideal, columns, rows, cv2.INTER_LINEAR)[within]

    def _ink(self, contrast: Plane) -> Plane:
        return cv2.transform(contrast, self._ink_colour)


def _whole_print_fault(reading: PrintReading, seen: Plane, expected: Plane, inked: Plane) -> str | None:
    """Names a fault that the print has all over. These figures only choose the word: the part is already rejected."""
    if not inked.any():
        return None
    strength = float(seen[inked].sum() / expected[inked].sum())
    if strength < 0.2:
        return "print_missing"
    rows = inked.any(axis=1)
    seen, expected = np.maximum(seen[rows], 0), np.maximum(expected[rows], 0)
    likeness = _cosine(seen, expected)
    if likeness < 0.88 and abs(_width(seen) / _width(expected) - 1) > 0.1:
        return "print_size"
    if _cosine(reading.seen[inked].mean(axis=0), reading.expected[inked].mean(axis=0)) < 0.975:
        return "print_colour"
    if _sharpness(seen) < 0.8 * _sharpness(expected):
        return "print_blurred"
    return "print_faint" if strength < 0.75 and likeness > 0.88 else None


def _local_fault(region: Plane, surplus: Plane, inked: Plane) -> str:
    left, top, width, height = cv2.boundingRect(region)
    box = np.s_[top : top + height, left : left + width]
    if not inked[box].any():
        return "spot"
    return "print_spot" if (surplus[box] ** 3).sum() > 0 else "print_missing"


def _cosine(a: Plane, b: Plane) -> float:
    return float((a * b).sum() / (np.linalg.norm(a) * np.linalg.norm(b) + 1e-9))


def _width(ink: Plane) -> float:
    weights = (ink**2).sum(axis=0) + 1e-9
    return float(np.sqrt(np.cov(np.arange(len(weights)), aweights=weights, ddof=0)))


def _sharpness(ink: Plane) -> float:
    return float(np.linalg.norm(np.diff(ink, axis=1)) / (np.linalg.norm(ink) + 1e-9))
