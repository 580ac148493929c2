"""What the station does about a part that looks good, but whose print no view showed.

A capsule rolls, so its print may face away. Such a part is rejected, unless the product's settings waive that. With the
waiver a printer that has run dry would pass every part, and without it one of two printers could. So the share of parts
that show each print is watched.
"""

import math
from dataclasses import replace

from edge.config.sections import Product
from models.recipe import Manifest
from models.verdict import Finding, Verdict

FALSE_ALARM_ODDS = 1e-7  # for each part, of calling a working printer dry
SHARE_UNCERTAINTY = 0.12  # how far a share measured on about a hundred teaching parts may be out: 2.4 standard errors
DRY_SHARES = (0.4, 0.95)  # of the prints that should have shown, gone: a failing printer and an empty one


def reject_unseen_print(verdict: Verdict, product: Product) -> Verdict:
    if verdict.passed and verdict.unverified and not product.waive_unseen_print:
        return replace(verdict, findings=(Finding("print_unseen"),))
    return verdict


def share_rejected_unseen(manifest: Manifest, product: Product) -> float:
    """The share of good parts that are rejected because their one view shows no print."""
    return manifest.unverified_share if product.views == 1 and not product.waive_unseen_print else 0


class DryPrinterDetector:
    """Watches each print of the product, and the parts that showed none, against their shares in teaching."""

    def __init__(self, manifest: Manifest) -> None:
        self._any_print = _UnseenShareTest(manifest.unverified_share)
        self._prints = {name: _UnseenShareTest(1 - shown) for name, shown in manifest.print_shares.items()}

    def is_dry_after(self, passed: Verdict) -> bool:
        each = [test.has_risen_after(name not in passed.prints_shown) for name, test in self._prints.items()]
        return self._any_print.has_risen_after(passed.unverified) or any(each)


class _UnseenShareTest:
    """A CUSUM test (Page, 1954) of log likelihood ratios."""

    def __init__(self, taught_share: float) -> None:
        # For a print that teaching seldom saw, the allowance is half of what it did see.
        self._chance = min(taught_share + SHARE_UNCERTAINTY, (1 + taught_share) / 2)
        self._sums = dict.fromkeys(DRY_SHARES, 0.0)

    def has_risen_after(self, unseen: bool) -> bool:
        for dry, total in self._sums.items():
            ratio = 1 + dry * (1 - self._chance) / self._chance if unseen else 1 - dry
            self._sums[dry] = max(total + math.log(ratio), 0)
        if max(self._sums.values()) < -math.log(FALSE_ALARM_ODDS):
            return False
        self._sums = dict.fromkeys(DRY_SHARES, 0.0)
        return True
