"""The checks that a part must pass, and the class of each kind of defect."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import cv2
import numpy as np

from models.arrays import Plane
from models.verdict import Severity

HELD_OUT, SET_ASIDE = "held_out/readings.npy", "held_out/set_aside.npy"

_REASONS: dict[Severity, tuple[str, ...]] = {
    "critical": (
        *("two_parts", "foreign_object", "wrong_product", "wrong_colour", "wrong_length", "wrong_dimensions"),
        *("missing_cap", "print_wrong", "print_missing", "crack_or_hole", "damaged"),
    ),
    "major": ("misshapen", "chip", "dent", "spot", "wrong_shade", "print_colour", "known_defect"),
    "minor": ("scratch", "print_damaged", "print_faint", "print_blurred"),
}
SEVERITY_OF_REASON = {reason: severity for severity, reasons in _REASONS.items() for reason in reasons}


@dataclass(frozen=True)
class Check:
    """A reading that rises with one kind of defect. Teaching sets its limit from the readings of good parts."""

    severity: Severity
    """Which false-reject rate its limit follows. A critical limit follows none."""

    least: float = 0
    """Below this, a reading is not this kind of defect, however alike the teaching parts were."""

    most: float = math.inf
    """Above this it is, however much they varied."""

    tail_power: float = 1.5
    """Good readings' excess over their median, to this power, has an exponential tail.

    It is 2 for a Gaussian, less for the largest of many Gaussians, and 1 where dirt adds outliers.
    """

    weight: float = 1
    """Its share of its class's false rejects."""

    within: str = ""
    """Another check that always reads at least as high. Its tail is better known, so it bounds this one's limit."""


CHECKS = {
    # Edges beside the part, as a share of a plain one. Belts and shadows read up to about 0.25.
    "foreign": Check("critical", least=0.35, most=1, tail_power=1),
    # Shares of the taught measure. Good parts vary by up to about 2%, and an unlocked capsule is 3% longer or more.
    "length": Check("critical", least=0.015, most=0.03),
    "dimensions": Check("critical", least=0.015, most=0.06),
    # A natural logarithm: 12% in one channel against the others is another colour to the eye. Less is a shade.
    "colour": Check("critical", least=0.12),
    # The share of the ink's contrast that is wrong over a stroke's width. A stroke that is gone reads about 1.
    "identity": Check("critical", least=0.4, most=0.68, tail_power=1),
    # The same for a tablet, whose strokes may be debossed. Its print does not roll, so its tail is shorter.
    "strokes": Check("critical", least=0.4, most=0.68),
    # Ink where there is no print, in small characters.
    "stray_ink": Check("critical", least=1, tail_power=1),
    # Evidence from the surface detector, of a crack or hole, of a spot or dent, and of any defect.
    "breach": Check("critical", least=1.3, most=2, within="surface"),
    "blemish": Check("major", least=1.25, weight=4),
    "surface": Check("minor", least=1.35, tail_power=1.75, weight=20),
    # The face model's mismatch, where real tablets of one product need up to 1.
    "imprint": Check("critical", least=0.4, most=1.3),
    # Standard deviations of good parts.
    "shade": Check("major", least=4, tail_power=1),
    "outline": Check("major", least=3, tail_power=1.25),
    "marks": Check("major", least=3, tail_power=1),
    "print": Check("minor", least=2, tail_power=1),
    # Likeness to a defect that people confirmed. Learning adds this check, with a limit of 1.
    "known_defect": Check("major"),
    # In units of a visible misprint.
    "ink": Check("minor", least=0.75, tail_power=1),
}


def without_place(name: str) -> str:
    """A check that is made in several places has a name for each, such as `cap.print`."""
    return name.rpartition(".")[2]


def check_named(name: str) -> Check:
    return CHECKS[without_place(name)]


def failed_checks(readings: Mapping[str, float], limits: Mapping[str, float]) -> set[str]:
    return {name for name, reading in readings.items() if reading >= limits[name]}


def fails_critically(readings: Mapping[str, float], limits: Mapping[str, float]) -> bool:
    return any(check_named(name).severity == "critical" for name in failed_checks(readings, limits))


def readings_table(readings: Mapping[str, Plane]) -> Plane:
    """A structured array with a field for each check, as HELD_OUT stores it."""
    return np.array(list(zip(*readings.values(), strict=True)), [(name, float) for name in readings])


@dataclass(frozen=True)
class Defect:
    """What a detector holds against a view, in the capture's pixels."""

    reason: str
    outline: Plane
    size_px: float
    excusable: bool = True
    """False where no size limit may pass it: it may be a crack, or it hides what proves the part's identity."""

    novelty: float = math.inf
    """Under 1, it is like a mark that people found harmless."""

    @property
    def severity(self) -> Severity:
        return SEVERITY_OF_REASON[self.reason]

    def overlaps(self, other: "Defect") -> bool:
        (x, y, width, height), (left, top, across, down) = (
            cv2.boundingRect(each.outline.astype(np.float32)) for each in (self, other)
        )
        return x < left + across and left < x + width and y < top + down and top < y + height
