"""Alarms that only a run of parts can show."""

import math

from edge.drift import Drift
from edge.outcome import Outcome
from models.recipe import Manifest

RIG_FAULTS_IN_A_ROW = 3
FALSE_ALARM_ODDS = 1e-7  # for each part, of calling a working printer dry
TEACHING_DOUBT = 0.08  # how far a share measured on about a hundred capsules may be out
DRY_SHARES = (0.4, 0.95)  # of the prints that should have shown, gone: a failing printer and an empty one


class RecipeWatch:
    def __init__(self, manifest: Manifest, views: int = 1) -> None:
        self.drift = Drift(manifest, views)
        self._chance = min(manifest.unverified_share + TEACHING_DOUBT, 0.95)
        self._evidence = dict.fromkeys(DRY_SHARES, 0.0)
        self._rig_faults = 0

    def fault_after(self, outcome: Outcome) -> str | None:
        verdict = outcome.verdict
        if verdict is None or outcome.duty.mode != "batch":
            return None
        self._rig_faults = self._rig_faults + 1 if verdict.rig_at_fault else 0
        if self._rig_faults >= RIG_FAULTS_IN_A_ROW:
            self._rig_faults = 0
            return "rig_at_fault"
        if outcome.fate != "passed":
            return None
        self.drift.observe(verdict)
        return "print_ran_dry" if self._printer_is_dry(outcome.waived) else None

    def _printer_is_dry(self, waived: bool) -> bool:
        """Page's cumulative sum of log likelihood ratios, against the share of unseen prints in teaching."""
        for dry, evidence in self._evidence.items():
            ratio = 1 + dry * (1 - self._chance) / self._chance if waived else 1 - dry
            self._evidence[dry] = max(evidence + math.log(ratio), 0)
        if max(self._evidence.values()) < -math.log(FALSE_ALARM_ODDS):
            return False
        self._evidence = dict.fromkeys(DRY_SHARES, 0.0)
        return True
