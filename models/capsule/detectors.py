"""All of a capsule recipe's detectors, run on one view."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from models.arrays import Plane
from models.capsule.alignment import RADIUS_PX, Aligner
from models.capsule.printing import PrintDetector, PrintReading
from models.capsule.settings import CapsuleSettings
from models.part.checks import Defect, failed_checks
from models.part.examples import Examples
from models.part.gauges import Gauges
from models.part.grading import Examination
from models.part.outline import bent_stretches
from models.part.shades import Shades
from models.part.surface import CELL_PX, CLASSIFIER, SurfaceDetector, SurfaceReading
from models.part.surroundings import Surroundings, with_foreign_objects
from models.part.view import NotFound, View
from models.recipe import Recipe
from models.verdict import Capture

PORTRAITS, PORTRAIT_ANGLES = "portraits/aligned.npy", "portraits/radians.npy"
VIEWS_ALL_ROUND = 3  # this many, spread over a turn, show every print
WITHOUT_CAP = -0.14  # of the length: a body alone is about 0.85 of a closed capsule, or less
CRUSHED = 0.06  # radii: with an outline this far out the image is misaligned, and other detectors see false defects
TRUST_AT_RIM = 0.3  # print at the rim looks like a crack, and is new at every roll


class CapsuleDetectors:
    def __init__(self, recipe: Recipe) -> None:
        self.settings = settings = CapsuleSettings.model_validate(recipe.manifest.settings)
        self.aligner = aligner = Aligner(settings.rig.size, settings.rig.edge_level)
        self._portraits, self._portrait_angles = recipe.array(PORTRAITS), recipe.array(PORTRAIT_ANGLES)
        self._gauges = Gauges(recipe, "length")
        self._shades, self._examples = Shades(recipe, self._gauges, settings.rig), Examples(recipe)
        self._surroundings = Surroundings(recipe, settings.rig)
        self._prints = [PrintDetector(recipe, half, aligner.depth) for half in settings.halves]
        self._depth_px = aligner.depth * RADIUS_PX
        self.surface = SurfaceDetector(recipe, [self._depth_px], hollow=True) if CLASSIFIER in recipe.members else None

    def view(self, capture: Capture) -> View | NotFound:
        if isinstance(found := self.aligner.find(capture), NotFound):
            return found
        rig, shell = self.settings.rig, self.settings.shell
        if shell.cap_end:
            return self._shades.applied(self.aligner.view(found.cap_first(shell.cap_end), rig, shell))
        either_way = [self._shades.applied(self.aligner.view(each, rig, shell)) for each in (found, found.turned())]
        return max(either_way, key=lambda view: sum(each.likeness(view) for each in self._prints if each.half.printed))

    def examine(self, view: View) -> Examination:
        surroundings = self._surroundings.read(view)
        prints = [detector.read(view) for detector in self._prints]
        surface = self.surface.read(view, self._trust(view, prints)) if self.surface else None
        readings = surroundings.readings | self._gauges.readings(view) | (surface.readings if surface else {})
        for each in prints:
            readings |= each.readings

        def defects(limits: Mapping[str, float]) -> list[Defect]:
            of_capsule = self._defects(view, readings, prints, surface, limits)
            return with_foreign_objects(of_capsule, surroundings.defects(limits["foreign"]), view)

        ink_seen: dict[str, Plane] = {
            detector.half.name: detector.ink_seen(reading)
            for detector, reading in zip(self._prints, prints, strict=True)
            if detector.half.printed
        }
        return self._examples.applied(Examination(readings, ink_seen, defects, surface))

    def lacks_print(self, shown: Sequence[str]) -> bool:
        return any(half.always_shown and half.name not in shown for half in self.settings.halves)

    def is_verified(self, shown: Sequence[str], views: int) -> bool:
        printed = sum(half.printed for half in self.settings.halves)
        return len(shown) >= (printed if views >= VIEWS_ALL_ROUND else min(printed, 1))

    def ideal(self, view: View) -> tuple[Plane, Plane]:
        """A good capsule lying as this one does, at its roll."""
        radians = math.atan2(view.to_capture[1, 0], view.to_capture[0, 0])
        aligned: Plane = self._portraits[np.cos(self._portrait_angles - radians).argmax()].copy()
        for detector in self._prints:
            detector.repaint(aligned, detector.read(view))
        return aligned, self._depth_px

    def _trust(self, view: View, prints: list[PrintReading]) -> Plane:
        trust = np.ones((view.aligned.shape[0] // CELL_PX, view.aligned.shape[1] // CELL_PX), np.float32)
        for detector, reading in zip(self._prints, prints, strict=True):
            for top, bottom, left, right in detector.ink_at_rim(reading):
                trust[top // CELL_PX : bottom // CELL_PX, left // CELL_PX : right // CELL_PX + 1] = TRUST_AT_RIM
        return trust

    def _defects(
        self,
        view: View,
        readings: dict[str, float],
        prints: list[PrintReading],
        surface: SurfaceReading | None,
        limits: Mapping[str, float],
    ) -> list[Defect]:
        failed = failed_checks(readings, limits)
        if reason := self._whole_capsule_reason(view, failed):
            return [view.defect(reason)]
        on_surface = surface.defects(limits) if surface else []
        if "outline" in failed and np.abs(self._gauges.differences(view, "outline")).max() > CRUSHED:
            return [view.defect("misshapen"), *(each for each in on_surface if each.reason == "crack_or_hole")]
        on_print = []
        for detector, reading in zip(self._prints, prints, strict=True):
            on_surface = detector.explained(on_surface, reading, limits)
            on_print += detector.defects(reading, limits, on_surface)
        bent = bent_stretches(view.outline, self._gauges.deviations(view, "outline"), limits["outline"], "misshapen")
        defects = sorted([*on_surface, *on_print, *bent], key=lambda defect: defect.reason == "damaged")  # says least
        return [*defects, view.defect("wrong_shade")] if "shade" in failed else defects

    def _whole_capsule_reason(self, view: View, failed: set[str]) -> str | None:
        """A defect of the whole capsule explains any lesser ones."""
        if "colour" in failed:
            if view.measures["size"][0] < WITHOUT_CAP:
                return "missing_cap"
            return "wrong_product" if failed & {"length", "cap.identity", "body.identity"} else "wrong_colour"
        return "wrong_length" if "length" in failed else None
