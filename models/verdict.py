"""What goes into an inspector, and what comes out."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Capture: TypeAlias = NDArray[Any]
"""One view of a part: height × width × bands, uint8 or uint16. Colour is red, green, blue."""

Picture: TypeAlias = NDArray[np.uint8]
"""For people to look at: height × width × 3, red, green, blue."""

Order: TypeAlias = Mapping[str, float]
"""The quantity of each item that a part must hold, in multiples of a half."""

Outline: TypeAlias = tuple[tuple[int, int], ...]
"""A closed polygon of (x, y) pixels in a capture."""

Severity: TypeAlias = Literal["critical", "major", "minor"]
"""The class of a defect. A critical one can harm a patient, and no tuning loosens its limit."""

SEVERITIES: tuple[Severity, ...] = ("critical", "major", "minor")


@dataclass(frozen=True)
class Finding:
    """One thing that is wrong with a part."""

    reason: str
    items: tuple[str, ...] = ()
    outline: Outline = ()
    view: int = 0

    severity: Severity | None = None
    """None: no defect was shown, as when the part could not be inspected or confirmed."""

    size_px: float | None = None
    size_mm: float | None = None
    """The defect's longest extent, in the capture's pixels, and in millimetres if the recipe knows its scale."""


@dataclass(frozen=True)
class Sighting:
    """An item that was recognised where it lies."""

    item: str
    quantity: float
    outline: Outline
    view: int = 0


@dataclass(frozen=True)
class Verdict:
    score: float | None
    """Rises with how wrong the part is, and 1 or more rejects. None: the part could not be inspected."""

    findings: tuple[Finding, ...] = ()
    sightings: tuple[Sighting, ...] = ()

    print_verified: float | None = None
    """The share of the print that the views showed, for a product that has print."""

    prints_shown: tuple[str, ...] = ()
    """Which of the recipe's `print_shares` the views showed."""

    unverified: bool = False
    """Nothing is wrong, but no view could prove that the print is there."""

    light: float | None = None
    """The brightness of the scene, where teaching had 1."""

    rig_at_fault: bool = False
    """The findings are about the lamp or the lens, not the part."""

    @classmethod
    def uninspected(cls, reason: str, *items: str, rig_at_fault: bool = False) -> "Verdict":
        return cls(None, (Finding(reason, items),), rig_at_fault=rig_at_fault)

    @property
    def passed(self) -> bool:
        return self.score is not None and self.score < 1 and not self.findings

    @property
    def severity(self) -> Severity | None:
        """The gravest class among the findings."""
        found = {finding.severity for finding in self.findings}
        return next((severity for severity in SEVERITIES if severity in found), None)

    @property
    def reasons(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(finding.reason for finding in self.findings))
