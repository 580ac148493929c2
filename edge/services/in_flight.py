"""Joins what the gate and inspection each say about a part into its outcome."""

from dataclasses import dataclass
from datetime import datetime, timezone

from edge.contracts.activity import Activity, Seen
from edge.contracts.outcome import Outcome
from edge.gate.messages import Landed
from edge.inspection.messages import Inspected
from models.verdict import Order

VERDICT_PATIENCE_S = 0.25  # after landing: a late verdict is still worth recording


@dataclass
class OpenPart:
    activity: Activity
    inspected: Inspected | None = None
    pouch: str | None = None
    order: Order | None = None


class PartsInFlight:
    def __init__(self) -> None:
        self.open: dict[str, OpenPart] = {}
        self._landed: list[tuple[float, datetime, Landed]] = []

    def see(self, seen: Seen) -> None:
        self.open[seen.part] = OpenPart(seen.activity)

    def add_verdict(self, inspected: Inspected) -> None:
        if part := self.open.get(inspected.part):
            part.inspected = inspected

    def land(self, landed: Landed, now_s: float) -> None:
        self._landed.append((now_s + VERDICT_PATIENCE_S, datetime.now(timezone.utc), landed))

    def take_outcomes(self, now_s: float) -> list[Outcome]:
        """Of the parts that have landed, and have their verdict or will get none."""
        outcomes, waiting = [], []
        for due_s, at, landed in self._landed:
            if landed.inspected and self.open[landed.part].inspected is None and now_s < due_s:
                waiting.append((due_s, at, landed))
            else:
                outcomes.append(_outcome(landed, at, self.open.pop(landed.part)))
        self._landed = waiting
        return outcomes


def _outcome(landed: Landed, at: datetime, part: OpenPart) -> Outcome:
    verdict = part.inspected.verdict if part.inspected else None
    reasons = [landed.reason] if landed.reason else []
    if verdict and not verdict.passed:
        reasons += verdict.reasons
    if landed.fate == "rejected" and not reasons:
        reasons = ["rejected"]
    latency_ms = None if landed.latency_ns is None else landed.latency_ns / 1e6
    unique = tuple(dict.fromkeys(reasons))
    return Outcome(landed.part, landed.activity, at, landed.fate, unique, verdict, latency_ms, part.pouch, part.order)
