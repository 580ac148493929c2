"""What the station does about a part that looks good, but whose print no view showed.

A capsule rolls, so its print may face away. Such a part is rejected, unless the product's settings waive that. With the
waiver a printer that has run dry would pass every part, so the share of waived parts is watched.
"""

import math
from dataclasses import replace

from edge.config.sections import Product
from models.recipe import Manifest
from models.verdict import Finding, Verdict

FALSE_ALARM_ODDS = 1e-7  # for each part, of calling a working printer dry
SHARE_UNCERTAINTY = 0.08  # how far a share measured on about a hundred teaching parts may be out
HIGHEST_SHARE = 0.95  # below 1, so that an unseen print always counts as some evidence
DRY_SHARES = (0.4, 0.95)  # of the prints that should have shown, gone: a failing printer and an empty one


def reject_unseen_print(verdict: Verdict, product: Product) -> Verdict:
    if verdict.passed and verdict.unverified and not product.waive_unseen_print:
        return replace(verdict, findings=(Finding("print_unseen"),))
    return verdict


def share_rejected_unseen(manifest: Manifest, product: Product) -> float:
    """The share of good parts that are rejected because their one view shows no print."""
    return manifest.unverified_share if product.views == 1 and not product.waive_unseen_print else 0


class DryPrinterDetector:
    """A CUSUM test (Page, 1954) of log likelihood ratios, against the share of unseen prints in teaching."""

    def __init__(self, manifest: Manifest) -> None:
        self._chance = min(manifest.unverified_share + SHARE_UNCERTAINTY, HIGHEST_SHARE)
        self._sums = dict.fromkeys(DRY_SHARES, 0.0)

    def is_dry_after(self, passed: Verdict) -> bool:
        for dry, total in self._sums.items():
            ratio = 1 + dry * (1 - self._chance) / self._chance if passed.unverified else 1 - dry
            self._sums[dry] = max(total + math.log(ratio), 0)
        if max(self._sums.values()) < -math.log(FALSE_ALARM_ODDS):
            return False
        self._sums = dict.fromkeys(DRY_SHARES, 0.0)
        return True
