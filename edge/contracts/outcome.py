"""What became of a part, as the records take it."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal, TypeAlias

from edge.contracts.activity import Activity, Fate
from models.verdict import Order, Severity, Verdict

PictureKind: TypeAlias = Literal["pass", "reject", "small", "pouch"]
"""The full captures of a pass or a reject, or the compact picture of a reject or a pouch."""

COMPACT: tuple[PictureKind, ...] = ("small", "pouch")
PICTURES_A_FOLDER = 1000


@dataclass(frozen=True)
class Outcome:
    part: str
    activity: Activity
    at: datetime
    fate: Fate
    reasons: tuple[str, ...] = ()
    """Why it did not pass: the gate's reason, such as "late", and the verdict's."""

    verdict: Verdict | None = None
    """None if inspection never answered."""

    latency_ms: float | None = None
    """From the part's arrival at the camera until the gate had its verdict."""

    pouch: str | None = None
    order: Order | None = None

    @property
    def severity(self) -> Severity | None:
        """The class of its gravest defect, if inspection found one."""
        return self.verdict.severity if self.verdict else None

    @property
    def waived(self) -> bool:
        """It passed although no view showed its print."""
        return self.fate == "passed" and self.verdict is not None and self.verdict.unverified


@dataclass(frozen=True)
class NoOrder:
    """Why a part gets no order to be checked against."""

    reason: str


@dataclass(frozen=True)
class CapturesSaved:
    """A part's captures are on disk, one file a view. This may come before or after its outcome, or never."""

    part: str
    files: tuple[Path, ...]
    """Empty if they had to be dropped."""

    kind: PictureKind = "reject"
    of_pouch: bool = False


def picture_stem(folder: Path, part: str, kind: PictureKind) -> Path:
    """Where a part's files of this kind lie, without their view and ending."""
    run, _, number = part.rpartition("-")
    return folder / run / (f"{kind}-{int(number) // PICTURES_A_FOLDER:09}" if kind in COMPACT else "") / number
