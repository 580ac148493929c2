"""Alarms that only a run of parts can show."""

from edge.contracts.outcome import Outcome
from edge.inspection.print_policy import DryPrinterDetector
from edge.services.drift import Drift
from models.recipe import Manifest

RIG_FAULTS_IN_A_ROW = 3  # one or two dark or blurred captures may be the part's own doing


class LineMonitor:
    def __init__(self, manifest: Manifest, views: int = 1) -> None:
        self.drift = Drift(manifest, views)
        self._printer = DryPrinterDetector(manifest)
        self._rig_faults = 0

    def fault_after(self, outcome: Outcome) -> str | None:
        verdict = outcome.verdict
        if verdict is None or outcome.activity.mode != "batch":
            return None
        self._rig_faults = self._rig_faults + 1 if verdict.rig_at_fault else 0
        if self._rig_faults >= RIG_FAULTS_IN_A_ROW:
            self._rig_faults = 0
            return "rig_at_fault"
        if outcome.fate != "passed":
            return None
        self.drift.observe(verdict)
        return "print_ran_dry" if self._printer.is_dry_after(verdict) else None
