"""From the views of a capsule to its verdict."""

import math
from collections.abc import Sequence
from statistics import fmean

import cv2
import numpy as np

from models.capsule.border import REACH, stadium
from models.capsule.panel import Panel
from models.capsule.printing import SHOWN
from models.capsule.search import SAME_SIZE
from models.capsule.settings import Rig, Settings
from models.capsule.strip import Finder, Unsighted, as_outline
from models.capsule.view import Fault, View
from models.recipe import Recipe
from models.verdict import Capture, Finding, Order, Picture, Verdict

DIMMEST, BRIGHTEST = 0.6, 1.5  # of the taught light: far outside drift, and before noise or glare hides defects
NO_PRINT_SCORE = 3.0  # not a matter of degree, so no choice of threshold passes it
VIEWS_ALL_ROUND = 3  # this many, spread over a turn, show every print


def load(recipe: Recipe) -> "CapsuleModel":
    return CapsuleModel(recipe)


def _is_blurred(view: View, rig: Rig) -> bool:
    sides, ends = np.greater(view.border.softness, rig.softest)
    # Where the capsule is of another size, the rays miss its border and say nothing about the lens.
    extra_length = abs(view.border.size.length - rig.size.length)
    return bool(
        (sides and extra_length < SAME_SIZE * rig.size.length) or (ends and extra_length < REACH * rig.size.radius)
    )


class CapsuleModel:
    def __init__(self, recipe: Recipe) -> None:
        self._settings = settings = Settings.model_validate(recipe.manifest.settings)
        self._rig = settings.rig
        self._limits = settings.rejecting_readings()
        self._finder = Finder(self._rig.size, self._rig.edge_level)
        self._panel = Panel(recipe, self._finder, settings.halves)

    def judge(self, captures: Sequence[Capture], order: Order | None) -> Verdict:
        views = []
        for number, capture in enumerate(captures):
            view = self._view(capture, number)
            if isinstance(view, Verdict):
                return view
            views.append(view)
        testimonies = [self._panel.hear(view) for view in views]
        scores = [self._settings.score(testimony.readings) for testimony in testimonies]
        findings = [
            self._finding(fault, testimony.view, number)
            for number, (testimony, score) in enumerate(zip(testimonies, scores, strict=True))
            if not score < 1
            for fault in self._panel.faults(testimony, self._limits)
        ]
        shown = self._panel.shares_shown(testimonies)
        unseen = [half for half, share in shown.items() if share < SHOWN]
        if any(half.always_shown for half in unseen):
            scores.append(NO_PRINT_SCORE)
            findings = findings or [self._finding(Fault("print_missing"), views[0], 0)]
        unproved = len(unseen) == len(shown) or len(views) >= VIEWS_ALL_ROUND
        return Verdict(
            max(scores) if all(map(math.isfinite, scores)) else math.nan,
            tuple(findings),
            print_verified=fmean(shown.values()) if shown else None,
            unverified=bool(unseen) and unproved and not findings,
            light=fmean(view.light for view in views),
        )

    def picture(self, capture: Capture) -> Picture:
        pixels = capture if capture.dtype == np.uint8 else cv2.convertScaleAbs(capture, alpha=255 / self._rig.white)
        return np.array(np.broadcast_to(pixels.reshape(*capture.shape[:2], -1), (*capture.shape[:2], 3)), np.uint8)

    def expected(self, capture: Capture, order: Order | None) -> dict[str, Picture]:
        """The capture with a good capsule in this one's place, at the same roll. Nothing, if there is no capsule."""
        sighted = self._finder.find(capture)
        if isinstance(sighted, Unsighted):
            return {}
        view = View.of(sighted, self._rig)
        strip = self._panel.ideal_strip(view)
        if capture.dtype == np.uint8:
            strip = cv2.convertScaleAbs(strip, alpha=self._rig.white / 255)
        picture, matrix = self.picture(capture), self._finder.to_capture(view.border.pose)
        size = picture.shape[1::-1]
        cover = cv2.warpAffine(np.clip(1 + 20 * self._finder.depth(), 0, 1).astype(np.float32), matrix, size)
        ideal = cv2.warpAffine(strip, matrix, size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
        return {"": np.asarray(cv2.blendLinear(ideal, picture, cover, 1 - cover), np.uint8)}

    def _view(self, capture: Capture, number: int) -> View | Verdict:
        """The view, or the verdict on a capture that cannot be judged."""
        rig, sighted = self._rig, self._finder.find(capture)
        ground = (sighted.ground + 0.01 * rig.white) / (rig.ground + 0.01 * rig.white)
        view = sighted if isinstance(sighted, Unsighted) else View.of(sighted, rig)
        light = view.light if isinstance(view, View) else ground
        # The lamp is to blame only if shell and ground agree. If not, it is the capsule that has another colour.
        if min(light, ground) < DIMMEST and max(light, ground) < 0.9:
            reason = "lamp_too_dim"
        elif max(light, ground) > BRIGHTEST and min(light, ground) > 1.1:
            reason = "lamp_too_bright"
        elif isinstance(view, Unsighted):
            return Verdict(None, (Finding(view.reason, view=number),))
        elif _is_blurred(view, rig):
            reason = "lens_blurred"
        else:
            return view
        return Verdict(None, (Finding(reason, view=number),), light=light, rig_at_fault=True)

    def _finding(self, fault: Fault, view: View, number: int) -> Finding:
        pose = view.border.pose
        if fault.points is None:
            return Finding(
                fault.reason, outline=as_outline(pose.to_capture(stadium(view.border.size, 40)[0])), view=number
            )
        return Finding(fault.reason, outline=self._finder.outline(pose, fault.points), view=number)
