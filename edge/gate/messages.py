"""The gate's commands and reports."""

from dataclasses import dataclass, field
from typing import TypeAlias

from edge.contracts.activity import Activity, Fate, Seen

Window: TypeAlias = tuple[int, int]
"""The times between which one frame must have been exposed."""


@dataclass(frozen=True)
class Permit:
    """Services renews this only while it can record. Without a fresh one, nothing passes."""

    activity: Activity = field(default_factory=Activity)
    product: str | None = None
    faults: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Decision:
    part: str
    passed: bool


@dataclass(frozen=True)
class Shoot:
    """Take a capture with no part, for the live view or a calibration."""

    request: str
    lit: bool


@dataclass(frozen=True)
class Resume:
    """A person has dealt with the pouch that stopped the strip."""


@dataclass(frozen=True)
class Stop:
    """Stop the line, and exit once it stands still."""


@dataclass(frozen=True)
class Job:
    """Tells inspection when a part's frames were exposed: a window for each band of each view."""

    part: str
    activity: Activity | None
    """None for a shot with no part."""

    views: tuple[tuple[Window, ...], ...]
    deadline_ns: int | None = None


@dataclass(frozen=True)
class Landed:
    part: str
    activity: Activity
    fate: Fate
    reason: str | None
    """The gate's own reason. None if it only followed the verdict."""

    inspected: bool
    """Inspection was given a job for it."""

    latency_ns: int | None


@dataclass(frozen=True)
class Tripped:
    alarm: str


@dataclass(frozen=True)
class ResetPressed:
    pass


@dataclass(frozen=True)
class GateStarted:
    real_time: bool
    """Whether the system granted its priority."""


@dataclass(frozen=True)
class GateAlive:
    """The answer to a permit."""

    permit: Permit
    travel_mm: float | None
    """How far the belt has carried the latest part since the sensor."""


Command: TypeAlias = Permit | Decision | Shoot | Resume | Stop
Report: TypeAlias = Job | Seen | Landed | Tripped | ResetPressed | GateAlive
