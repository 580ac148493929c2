"""The messages between inspection and services."""

from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from edge.contracts.outcome import NoOrder
from edge.inspection.label import Code
from edge.inspection.preview import Preview
from models.verdict import Capture, Order, Verdict


@dataclass(frozen=True)
class LoadRecipe:
    """Set the camera up for a product, and judge by this recipe. Set-up needs none. Answered with `Loaded`."""

    request: str
    product: str | None
    recipe: Path | None


@dataclass(frozen=True)
class GetPreview:
    """Answered with `LatestPreview`."""

    request: str


@dataclass(frozen=True)
class ReadLabel:
    """Of the latest capture. Answered with `LabelRead`."""

    request: str


Request: TypeAlias = LoadRecipe | GetPreview | ReadLabel


@dataclass(frozen=True)
class Answer:
    request: str
    """The identity of the request that this answers."""


@dataclass(frozen=True)
class Loaded(Answer):
    pass


@dataclass(frozen=True)
class LatestPreview(Answer):
    preview: Preview | None


@dataclass(frozen=True)
class LabelRead(Answer):
    codes: frozenset[Code]


@dataclass(frozen=True)
class Shot(Answer):
    """The capture that a `Shoot` asked the gate for."""

    raw: Capture
    corrected: Capture | None
    """None if the calibration does not fit."""


@dataclass(frozen=True)
class Refused(Answer):
    error: Exception


@dataclass(frozen=True)
class ClaimOrder:
    """Inspection has read these codes on a part. Services answers with `OrderClaimed`."""

    part: str
    codes: frozenset[Code]


@dataclass(frozen=True)
class OrderClaimed:
    part: str
    order: Order | NoOrder


@dataclass(frozen=True)
class Inspected:
    part: str
    verdict: Verdict | None
    """None if there was no time left to try."""


@dataclass(frozen=True)
class InspectionAlive:
    camera_away: bool
