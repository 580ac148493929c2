"""A kind of product for tests, whose captures dictate their own verdicts. See `tests/models/dots.py`."""

import os

import numpy as np

from models.verdict import Finding, Sighting, Verdict

OUTLINE = ((8, 8), (24, 8), (24, 24), (8, 24))
NO_PRINT, NO_PART, RAISES, KILLS, NOT_A_NUMBER = 13, 252, 253, 254, 255


class Dots:
    orderable = frozenset({"dot"})

    def __init__(self, spot_limit):
        self.spot_limit = spot_limit

    def judge(self, captures, order):
        level, dots = max(capture[0, :2, 0].tolist() for capture in captures)
        if level == NO_PART:
            return Verdict.uninspected("no_part")
        if level == RAISES:
            raise ValueError("paracetamol")
        if level == KILLS:
            os._exit(1)
        if order is not None and order != ({"dot": dots} if dots else {}):
            return Verdict(2.0, (Finding("cannot_confirm" if dots == 9 else "missing", tuple(order)),))
        score = float("nan") if level == NOT_A_NUMBER else level / self.spot_limit
        findings = (Finding("spot", outline=OUTLINE),) if score >= 1 else ()
        return Verdict(
            score, findings, (Sighting("dot", dots, OUTLINE),) if order else (), unverified=level == NO_PRINT
        )

    def picture(self, capture):
        return np.repeat(capture[..., :1], 3, axis=2).astype(np.uint8)

    def expected(self, capture, order):
        return dict.fromkeys(order or [""], self.picture(capture))


def load(recipe):
    return Dots(recipe.manifest.settings.get("spot_limit", 100))
