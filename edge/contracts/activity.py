"""What the station is doing with the parts that arrive."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias

Mode: TypeAlias = Literal["idle", "batch", "setup", "challenge"]
"""Only in "batch" can a part pass. Parts of the other modes are counted apart."""

Fate: TypeAlias = Literal["passed", "rejected", "unknown"]


@dataclass(frozen=True)
class Activity:
    mode: Mode = "idle"
    recipe: str | None = None
    """The version in use."""

    batch: str | None = None
    """The open batch, also while a challenge test or a pause interrupts it."""

    challenge: str | None = None
    collect: Path | None = None
    """In set-up, the folder that gathers teaching captures."""


@dataclass(frozen=True)
class Seen:
    """A part has reached the sensor, and is in flight until its outcome."""

    part: str
    """The gate's run, a hyphen and the part's number in that run: never used twice."""

    activity: Activity
