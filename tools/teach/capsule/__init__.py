"""Fits the detectors of a part that rolls."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from models.arrays import Plane
from models.capsule.alignment import RADIUS_PX, Aligner, Found
from models.capsule.detectors import PORTRAIT_ANGLES, PORTRAITS, CapsuleDetectors
from models.capsule.settings import CapsuleSettings, Shell
from models.part.geometry import Size
from models.part.view import View
from models.recipe import Recipe, array_bytes
from models.verdict import Capture
from tools.teach.capsule.appearance import AppearanceFitter
from tools.teach.capsule.prints import find_seam, learn_print, split_halves, upright
from tools.teach.gauges import fit_gauges, learn_rig, white_level
from tools.teach.sources import spread_over

OVAL = 0.94  # a part that fills less of its stadium has longer domes than a hard capsule
LEAST_ASYMMETRY = 0.03  # a third of what the cap's extra width gives a hard capsule of one colour
CLEAR = 0.4  # of the median asymmetry, for the weakest tenth. Noise alone gives 0.2
SECTORS = 6
PORTRAIT_VIEWS = 25


def measured_aligner(captures: Sequence[Capture], rough: Size, edge_level: float) -> Aligner:
    """One for the size that the captures' borders have, which is known only roughly."""
    fill = rough.fill if rough.fill < OVAL else 1
    find = Aligner(Size(rough.length, rough.radius, fill), edge_level).find
    sizes = [found.border.size for found in map(find, captures) if isinstance(found, Found)] or [rough]
    length, radius = np.median([(size.length, size.radius) for size in sizes], axis=0).tolist()
    return Aligner(Size(length, radius, fill), edge_level)


class CapsuleFitter:
    kind = "capsule"

    def __init__(self, aligner: Aligner, found: Sequence[Found]) -> None:
        cap_end = _cap_end(found)
        found = [each.cap_first(cap_end) if cap_end else each for each in found]
        pictures, softness = [each.pixels for each in found], np.array([each.border.softness for each in found])
        rig = learn_rig(
            aligner.size, aligner.edge_level, [each.thumbnail for each in found], white_level(pictures), softness
        )
        shell = Shell(
            cap_end=cap_end,
            colours=np.maximum(np.median([each.colours for each in found], axis=0), 1).tolist(),
            seam=find_seam(_median_of(pictures, 255 / rig.white)),
        )
        self.views = [aligner.view(each, rig, shell) for each in found]
        self.depths_px = [aligner.depth * RADIUS_PX]
        step = float(np.median([each.border.step for each in found]))
        halves = split_halves(shell.seam if cap_end else None, step, aligner.depth)
        if not cap_end:
            turned = [aligner.view(each.turned(), rig, shell) for each in found]
            self.views = upright(self.views, turned, halves[0], aligner.depth)
        prints = [learn_print(half, [view.aligned for view in self.views], aligner.depth) for half in halves]
        self.settings = CapsuleSettings(rig=rig, shell=shell, halves=tuple(each.half for each in prints))
        self._appearances, self._portraits = list(map(AppearanceFitter, prints)), _portraits(self.views)

    def fit(self, chosen: Plane) -> dict[str, bytes]:
        members = self._portraits | fit_gauges([[self.views[index] for index in chosen]])
        for appearance in self._appearances:
            members |= appearance.fit(chosen)
        return members

    def detectors(self, recipe: Recipe) -> CapsuleDetectors:
        return CapsuleDetectors(recipe)

    def describe(self) -> list[str]:
        lines = ["The part rolls."]
        for half in self.settings.halves:
            showing = "always in view, so a capsule without it is rejected" if half.always_shown else "at any roll"
            lines.append(f"The {half.name} has print, {showing}." if half.printed else f"The {half.name} has no print.")
        return lines


def _cap_end(found: Sequence[Found]) -> tuple[float, float, float, float] | None:
    """The usual asymmetry, signed so that the wider half is on the left, if it is clear in nearly every capture."""
    asymmetries = np.array([each.asymmetry for each in found])
    directions = asymmetries / np.maximum(np.linalg.norm(asymmetries, axis=1, keepdims=True), 1e-9)
    axis = np.linalg.eigh(directions.T @ directions)[1][:, -1]
    weakest, middle = np.quantile(np.abs(asymmetries @ axis), [0.1, 0.5])
    if middle < LEAST_ASYMMETRY or weakest < CLEAR * middle:
        return None
    usual = np.median(asymmetries * np.sign(asymmetries @ axis)[:, None], axis=0)
    red, green, blue, step = (usual if usual[3] >= 0 else -usual).tolist()
    return red, green, blue, step


def _median_of(pictures: Sequence[Plane], gain: float = 1) -> Plane:
    return cv2.convertScaleAbs(np.median(spread_over(pictures, PORTRAIT_VIEWS), axis=0), alpha=gain)


def _portraits(views: Sequence[View]) -> dict[str, bytes]:
    """The usual aligned image for each way that capsules lie, since the lamp does not turn with them."""
    angles = np.array([math.atan2(view.to_capture[1, 0], view.to_capture[0, 0]) for view in views])
    sectors = np.round((angles - angles[0]) / math.tau * SECTORS).astype(int) % SECTORS
    groups = [np.flatnonzero(sectors == sector).tolist() for sector in np.unique(sectors)]
    groups = [group for group in groups if len(group) >= len(views) / (2 * SECTORS)]
    return {
        PORTRAITS: array_bytes(np.array([_median_of([views[index].aligned for index in group]) for group in groups])),
        PORTRAIT_ANGLES: array_bytes(np.array([angles[group[0]] for group in groups])),
    }
