"""From the views of a capsule or tablet to its verdict."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Protocol

import cv2
import numpy as np

from models.arrays import Plane
from models.part.checks import SEVERITY_OF_REASON, Defect
from models.part.geometry import as_outline
from models.part.settings import Limits, PartSettings
from models.part.surface import SurfaceDetector, SurfaceReading
from models.part.view import NotFound, View
from models.verdict import SEVERITIES, Capture, Finding, Order, Picture, Verdict

DIMMEST, BRIGHTEST = 0.6, 1.5  # of the taught light: far outside drift, and before noise or glare hides defects
AGREEMENT = 0.1  # the lamp is to blame only if part and ground have both changed by this much, the same way
NO_PRINT_SCORE = 3.0  # not a matter of degree, so no tuning passes it
SHOWN = 0.2  # of a print's ink: less is a sliver, which proves nothing
MOST_FINDINGS = 6


@dataclass(frozen=True)
class Examination:
    """What the detectors made of one view."""

    readings: dict[str, float]
    """For each check."""

    ink_seen: dict[str, Plane]
    """For each print of the product, the share of its ink in each piece of it, or 0 for a piece out of view."""

    defects: Callable[[Mapping[str, float]], list[Defect]]
    """At these limits. It gives at least one if any reading reaches its limit."""

    surface: SurfaceReading | None


class Detectors(Protocol):
    """What a kind of part provides."""

    @property
    def settings(self) -> PartSettings: ...

    @property
    def surface(self) -> SurfaceDetector | None: ...

    def view(self, capture: Capture) -> View | NotFound: ...

    def examine(self, view: View) -> Examination: ...

    def lacks_print(self, shown: Sequence[str]) -> bool:
        """Whether a print that teaching nearly always saw is not among those shown."""

    def is_verified(self, shown: Sequence[str], views: int) -> bool:
        """Whether these prints, from this many views, are all that can be asked for."""

    def ideal(self, view: View) -> tuple[Plane, Plane]:
        """A good part in this view's place, as an aligned image, and each pixel's distance inside its outline."""


def shares_shown(examinations: Sequence[Examination]) -> dict[str, float]:
    """How much of each print the views showed between them."""
    return {
        name: min(float(np.maximum.reduce([each.ink_seen[name] for each in examinations]).sum()), 1)
        for name in examinations[0].ink_seen
    }


def prints_shown(shares: Mapping[str, float]) -> tuple[str, ...]:
    return tuple(name for name, share in shares.items() if share >= SHOWN)


def _graded(examination: Examination, limits: Limits) -> tuple[float, list[Defect]]:
    """A view's score, and its defects that are too large and too strange to pass."""
    score = limits.score(examination.readings)
    if score < 1 or not math.isfinite(score):
        return score, []
    # Just under each limit, so that rounding leaves no reject without a reason.
    rejecting = {name: limit * (1 - 1e-6) for name, limit in limits.readings.items()}
    defects = examination.defects(rejecting)
    shares = [min(_share_of_size_limit(defect, limits), defect.novelty) for defect in defects]
    if defects and max(shares) < 1:
        return max(shares), []
    return score, _distinct([defect for defect, share in zip(defects, shares, strict=True) if share >= 1])


def _share_of_size_limit(defect: Defect, limits: Limits) -> float:
    limit = limits.sizes_px.get(defect.severity, 0)
    return defect.size_px / limit if limit and defect.excusable else math.inf


def _distinct(defects: Sequence[Defect]) -> list[Defect]:
    """One word for each place: the gravest, or among equals the first."""
    kept: list[Defect] = []
    for defect in sorted(defects, key=lambda defect: SEVERITIES.index(defect.severity)):
        if not any(map(defect.overlaps, kept)):
            kept.append(defect)
    return kept[:MOST_FINDINGS]


class PartModel:
    def __init__(self, detectors: Detectors, mm_per_px: float | None) -> None:
        self.detectors, self._mm_per_px = detectors, mm_per_px
        self._rig, self._limits = detectors.settings.rig, detectors.settings.limits

    def judge(self, captures: Sequence[Capture], order: Order | None) -> Verdict:
        return self.judge_under(captures, [self._limits])[0]

    def judge_under(self, captures: Sequence[Capture], settings: Sequence[Limits]) -> list[Verdict]:
        """A verdict under each set of limits."""
        views = []
        for number, capture in enumerate(captures):
            view = self._view(capture, number)
            if isinstance(view, Verdict):
                return [view] * len(settings)
            views.append(view)
        examinations = [self.detectors.examine(view) for view in views]
        return [self.verdict(views, examinations, limits) for limits in settings]

    def picture(self, capture: Capture) -> Picture:
        pixels = capture if capture.dtype == np.uint8 else cv2.convertScaleAbs(capture, alpha=255 / self._rig.white)
        return np.array(np.broadcast_to(pixels.reshape(*capture.shape[:2], -1), (*capture.shape[:2], 3)), np.uint8)

    def expected(self, capture: Capture, order: Order | None) -> dict[str, Picture]:
        """The capture with a good part in this one's place. Nothing, if there is no part."""
        if isinstance(view := self.detectors.view(capture), NotFound):
            return {}
        ideal, depth_px = self.detectors.ideal(view)
        ideal = cv2.convertScaleAbs(ideal, alpha=self._rig.white / 255 if capture.dtype == np.uint8 else 1)
        picture = self.picture(capture)
        size = picture.shape[1::-1]
        cover = cv2.warpAffine(np.clip(1 + depth_px / 2, 0, 1).astype(np.float32), view.to_capture, size)
        ideal = cv2.warpAffine(ideal, view.to_capture, size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
        return {"": np.asarray(cv2.blendLinear(ideal, picture, cover, 1 - cover), np.uint8)}

    def verdict(self, views: list[View], examinations: list[Examination], limits: Limits) -> Verdict:
        scores, findings = [], []
        for number, examination in enumerate(examinations):
            score, defects = _graded(examination, limits)
            scores.append(score)
            findings += [self._finding(defect, number) for defect in defects]
        shares = shares_shown(examinations)
        shown = prints_shown(shares)
        if self.detectors.lacks_print(shown):
            scores.append(NO_PRINT_SCORE)
            if not any(finding.severity == "critical" for finding in findings):
                findings.append(self._finding(views[0].defect("print_missing"), 0))
        return Verdict(
            max(scores) if all(map(math.isfinite, scores)) else math.nan,
            tuple(sorted(findings, key=lambda finding: SEVERITIES.index(finding.severity))),
            print_verified=fmean(shares.values()) if shares else None,
            prints_shown=shown,
            unverified=not findings and not self.detectors.is_verified(shown, len(views)),
            light=fmean(view.lighting.light for view in views),
        )

    def _view(self, capture: Capture, number: int) -> View | Verdict:
        """The view, or the verdict on a capture that cannot be judged."""
        rig, view = self._rig, self.detectors.view(capture)
        black = 0.03 * rig.white  # keeps the ratio steady on a black belt
        ground = (float(view.thumbnail.ground.sum()) + black) / (sum(rig.ground) + black)
        light = view.lighting.light if isinstance(view, View) else ground
        if min(light, ground) < DIMMEST and max(light, ground) < 1 - AGREEMENT:
            reason = "lamp_too_dim"
        elif max(light, ground) > BRIGHTEST and min(light, ground) > 1 + AGREEMENT:
            reason = "lamp_too_bright"
        elif isinstance(view, NotFound):
            return Verdict(None, (Finding(view.reason, view=number, severity=SEVERITY_OF_REASON.get(view.reason)),))
        elif view.softness[0] > rig.softest[0] or view.softness[1] > rig.softest[1]:
            reason = "lens_blurred"
        else:
            return view
        return Verdict(None, (Finding(reason, view=number),), light=light, rig_at_fault=True)

    def _finding(self, defect: Defect, view: int) -> Finding:
        return Finding(
            defect.reason,
            outline=as_outline(defect.outline),
            view=view,
            severity=defect.severity,
            size_px=round(defect.size_px, 1),
            size_mm=round(defect.size_px * self._mm_per_px, 2) if self._mm_per_px else None,
        )
