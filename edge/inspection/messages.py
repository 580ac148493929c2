"""What inspection and services say to each other."""

from dataclasses import dataclass
from pathlib import Path

from models.verdict import Verdict


@dataclass(frozen=True)
class Load:
    """Set the camera up for a product, and judge by this recipe. Set-up needs none."""

    product: str | None
    recipe: Path | None


@dataclass(frozen=True)
class Look:
    """Answered with a glimpse of the latest capture, or None."""


@dataclass(frozen=True)
class Ask:
    ticket: str
    request: Load | Look


@dataclass(frozen=True)
class Answer:
    """For the request, shot or claim with this ticket. An exception means that it was refused."""

    ticket: str
    result: object


@dataclass(frozen=True)
class Claim:
    """Answered with the pouch's order, or the reason why it has none."""

    part: str
    pouch: str


@dataclass(frozen=True)
class Judged:
    part: str
    verdict: Verdict | None
    """None if there was no time left to try."""


@dataclass(frozen=True)
class InspectionAlive:
    camera_away: bool
