"""Joins what the gate and inspection each say about a part into its outcome."""

from dataclasses import dataclass
from datetime import datetime, timezone

from edge.duty import Duty, Seen
from edge.gate.messages import Landed
from edge.inspection.messages import Judged
from edge.outcome import Outcome
from models.verdict import Order

VERDICT_PATIENCE_S = 0.25  # a late verdict is still worth recording


@dataclass
class OpenPart:
    duty: Duty
    judged: Judged | None = None
    pouch: str | None = None
    order: Order | None = None


class Ledger:
    def __init__(self) -> None:
        self.open: dict[str, OpenPart] = {}
        self._landed: list[tuple[float, datetime, Landed]] = []

    def see(self, seen: Seen) -> None:
        self.open[seen.part] = OpenPart(seen.duty)

    def judge(self, judged: Judged) -> None:
        if part := self.open.get(judged.part):
            part.judged = judged

    def land(self, landed: Landed, now_s: float) -> None:
        self._landed.append((now_s + VERDICT_PATIENCE_S, datetime.now(timezone.utc), landed))

    def close(self, now_s: float) -> list[Outcome]:
        """The outcomes that are whole, or will not become so."""
        outcomes, waiting = [], []
        for due_s, at, landed in self._landed:
            if landed.inspected and self.open[landed.part].judged is None and now_s < due_s:
                waiting.append((due_s, at, landed))
            else:
                outcomes.append(_outcome(landed, at, self.open.pop(landed.part)))
        self._landed = waiting
        return outcomes


def _outcome(landed: Landed, at: datetime, part: OpenPart) -> Outcome:
    verdict = part.judged.verdict if part.judged else None
    reasons = [landed.reason] if landed.reason else []
    if verdict and not verdict.passed:
        reasons += verdict.reasons
    if landed.fate == "rejected" and not reasons:
        reasons = ["rejected"]
    latency_ms = None if landed.latency_ns is None else landed.latency_ns / 1e6
    unique = tuple(dict.fromkeys(reasons))
    return Outcome(landed.part, landed.duty, at, landed.fate, unique, verdict, latency_ms, part.pouch, part.order)
