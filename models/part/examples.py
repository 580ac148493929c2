"""What a recipe has learned from judged parts: confirmed defects, and marks that people found harmless.

Each example is a hypersphere among the surface detector's descriptors, as in a restricted Coulomb energy network.
The detectors stay as they were taught, so no example can weaken a critical check.
"""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from models.arrays import Plane
from models.part.checks import Defect, failed_checks
from models.part.grading import Examination
from models.part.surface import SurfaceReading
from models.recipe import Recipe

DEFECTS, HARMLESS = "examples/defects.npy", "examples/harmless.npy"
KNOWN_DEFECT = "known_defect"
"""A reason, and a check that reads 2 at an example and 1 at its radius."""

EXCUSABLE = ("scratch", "spot", "dent", "print_damaged")
MARK_CHECKS = ("surface", "blemish", "marks", "print")


def example_type(descriptors: int) -> np.dtype[np.void]:
    """A harmless mark excuses its like only up to a size, and up to a reading of each of MARK_CHECKS."""
    return np.dtype(
        [("centre", "f4", descriptors), ("radius", "f4"), ("size_px", "f4"), ("readings", "f4", len(MARK_CHECKS))]
    )


def distances(some: Plane, others: Plane) -> Plane:
    squares = np.einsum("ij,ij->i", some, some)[:, None] + np.einsum("ij,ij->i", others, others) - some @ (2 * others.T)
    return np.asarray(np.sqrt(np.maximum(squares, 0)))


def mark_readings(readings: Mapping[str, float]) -> Plane:
    """For each of MARK_CHECKS, the highest of all the places where it is made."""
    return np.array(
        [max((value for name, value in readings.items() if name.endswith(check)), default=0) for check in MARK_CHECKS]
    )


class Examples:
    def __init__(self, recipe: Recipe) -> None:
        self._known = {name: recipe.array(name) for name in (DEFECTS, HARMLESS) if name in recipe.members}

    def applied(self, examination: Examination) -> Examination:
        """With one more check, and with each mark's novelty if marks are all that is wrong."""
        if not self._known or (surface := examination.surface) is None:
            return examination
        likeness, cell = self._likest_defect(surface)

        def defects(limits: Mapping[str, float]) -> list[Defect]:
            found, readings = examination.defects(limits), examination.readings
            only_marks = all(name.endswith(MARK_CHECKS) for name in failed_checks(readings, limits))
            if only_marks and len(self._known[HARMLESS]):
                found = [replace(each, novelty=self._novelty(each, surface, mark_readings(readings))) for each in found]
            return [*found, surface.defect_at(cell, KNOWN_DEFECT)] if likeness >= limits[KNOWN_DEFECT] else found

        return replace(examination, readings=examination.readings | {KNOWN_DEFECT: likeness}, defects=defects)

    def _likest_defect(self, surface: SurfaceReading) -> tuple[float, int]:
        if not len(known := self._known[DEFECTS]):
            return 0, 0
        nearness = (distances(surface.descriptors, known["centre"]) / known["radius"]).min(axis=1)
        return max(2 - float(nearness.min()) ** 2, 0), int(nearness.argmin())

    def _novelty(self, defect: Defect, surface: SurfaceReading, readings: Plane) -> float:
        if defect.reason not in EXCUSABLE:
            return math.inf
        known = self._known[HARMLESS]
        (apart,) = distances(surface.descriptors[[surface.worst_cell(defect)]], known["centre"])
        shares = apart / known["radius"], defect.size_px / known["size_px"], (readings / known["readings"]).max(axis=1)
        return float(np.max(shares, axis=0).min())
