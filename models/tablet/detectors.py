"""All of a tablet recipe's detectors, run on one view."""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from models.arrays import Plane
from models.face.comparison import GRAPH, Face, FaceComparer
from models.face.registration import Imprint
from models.part.checks import Defect, failed_checks
from models.part.examples import Examples
from models.part.gauges import Gauges
from models.part.geometry import extent
from models.part.grading import Examination
from models.part.outline import bent_stretches
from models.part.shades import Shades
from models.part.surface import CLASSIFIER, SurfaceDetector, SurfaceReading, cell_means
from models.part.surroundings import Surroundings, with_foreign_objects
from models.part.view import NotFound, View
from models.recipe import Recipe
from models.tablet.alignment import Finder, TabletView, TaughtFace
from models.tablet.marks import MEANS, MarksDetector, MarksReading
from models.tablet.settings import TabletSettings
from models.tablet.strokes import StrokesDetector, StrokesReading
from models.tablet.tracing import OutlineGauge
from models.verdict import Capture

FACE_ARRAYS = tuple(f"faces/{name}.npy" for name in ("harmonics", "relief", "weights", "outline"))
IMPRINT = "imprint"
BLANK_WEIGHT = 0.5  # a blank face proves nothing, and its score line looks different at every turn under one lamp
LARGEST_SPECK_CELLS = 12  # about 1.5 mm: a larger spot could be a character
LARGEST_CRACK = 0.1  # of a face's area: a larger mark could be another imprint
CHIP_REACH = 1.5  # times a chip's size: what the surface detector sees there, up to this size, is the chip


class TabletDetectors:
    def __init__(self, recipe: Recipe) -> None:
        self.settings = settings = TabletSettings.model_validate(recipe.manifest.settings)
        rig = settings.rig
        self._finder, self._comparer = Finder(rig.size, rig.edge_level, rig.white), FaceComparer(recipe.members[GRAPH])
        self._faces = [
            TaughtFace(
                Face(harmonics, Imprint(relief, weights, face.step)), np.array(face.colours), OutlineGauge(outline)
            )
            for face, harmonics, relief, weights, outline in zip(
                settings.faces, *map(recipe.array, FACE_ARRAYS), strict=True
            )
        ]
        self._depths = [self._finder.depth_px(face.outline.points) for face in self._faces]
        self._means = recipe.array(MEANS)
        self._gauges = Gauges(recipe, "dimensions")
        self._shades, self._examples = Shades(recipe, self._gauges, rig), Examples(recipe)
        self._surroundings = Surroundings(recipe, rig)
        self._marks, self._strokes = MarksDetector(recipe, self._depths), StrokesDetector(recipe, self._depths)
        self.surface = SurfaceDetector(recipe, self._depths, hollow=False) if CLASSIFIER in recipe.members else None

    def view(self, capture: Capture) -> View | NotFound:
        if isinstance(found := self._finder.find(capture), NotFound):
            return found
        return self._shades.applied(self._finder.view(capture, found, self.settings.rig, self._faces, self._comparer))

    def examine(self, view: View) -> Examination:
        assert isinstance(view, TabletView)
        surroundings, strokes = self._surroundings.read(view), self._strokes.read(view)
        marks = self._marks.read(view, strokes.trust)
        imprinted = self.settings.faces[view.face].imprinted
        surface = self.surface.read(view, cell_means(strokes.trust)) if self.surface else None
        readings = surroundings.readings | self._gauges.readings(view) | {"imprint": view.mismatch * self._weight(view)}
        readings |= marks.readings | strokes.readings | (surface.readings if surface else {})

        def defects(limits: Mapping[str, float]) -> list[Defect]:
            of_tablet = self._defects(view, failed_checks(readings, limits), marks, strokes, surface, limits)
            return with_foreign_objects(of_tablet, surroundings.defects(limits["foreign"]), view)

        return self._examples.applied(Examination(readings, {IMPRINT: np.array([imprinted], float)}, defects, surface))

    def lacks_print(self, shown: Sequence[str]) -> bool:
        return False  # a face without its imprint matches no taught face, unless the product has a blank one

    def is_verified(self, shown: Sequence[str], views: int) -> bool:
        return IMPRINT in shown

    def ideal(self, view: View) -> tuple[Plane, Plane]:
        return self._means[view.face], self._depths[view.face]

    def _weight(self, view: View) -> float:
        return 1 if self.settings.faces[view.face].imprinted else BLANK_WEIGHT

    def _defects(
        self,
        view: TabletView,
        failed: set[str],
        marks: MarksReading,
        strokes: StrokesReading,
        surface: SurfaceReading | None,
        limits: Mapping[str, float],
    ) -> list[Defect]:
        chips = bent_stretches(view.outline, self._gauges.deviations(view, "outline"), limits["outline"], "chip")
        chips = [each for each in chips if each.reason == "chip"] or chips  # a chip skews the fit of the rest
        if any(chip.reason == "chip" and chip.size_px > self.settings.rig.size.radius / 2 for chip in chips):
            failed.discard("dimensions")
        on_surface = surface.defects(limits) if surface else []
        local = chips + [each for each in on_surface if not any(_is_part_of(each, chip) for chip in chips)]
        if "imprint" in failed and self._weight(view) * self._mismatch_beside(view, local, marks) < limits["imprint"]:
            failed.remove("imprint")
        # The surface detector tells a spot from a scratch, which the marks detector cannot.
        local += [each for each in marks.defects(limits["marks"]) if not any(map(each.overlaps, local))]
        return _explained(view, failed, strokes.with_wrong_characters(local, limits["strokes"]))

    def _mismatch_beside(self, view: TabletView, local: list[Defect], marks: MarksReading) -> float:
        """The imprint's mismatch without a chip, and without the boldest mark if that is a crack or a speck."""
        hidden, reasons = [each.outline for each in local if each.reason == "chip"], {each.reason for each in local}
        boldest = marks.boldest()
        small = extent(boldest) < LARGEST_SPECK_CELLS * self._finder.cell
        thin = cv2.contourArea(boldest) < LARGEST_CRACK * self.settings.rig.size.area
        if ("spot" in reasons and small) or ("crack_or_hole" in reasons and thin):
            hidden.append(boldest)
        if not hidden:
            return view.mismatch
        taught = self._faces[view.face]
        return self._finder.match(view.found.without(hidden), taught.face, taught.colours, self._comparer).mismatch


def _is_part_of(defect: Defect, chip: Defect) -> bool:
    return chip.reason == "chip" and defect.overlaps(chip) and defect.size_px < CHIP_REACH * chip.size_px


def _explained(view: View, failed: set[str], local: list[Defect]) -> list[Defect]:
    """Another identity explains any other defects."""
    of_identity = {"colour": "wrong_colour", "dimensions": "wrong_dimensions", "imprint": "print_wrong"}
    if wrong := [reason for check, reason in of_identity.items() if check in failed]:
        return [view.defect(wrong[0] if len(wrong) == 1 else "wrong_product")]
    if any(each.reason == "print_wrong" for each in local):
        return [each for each in local if each.severity == "critical"]
    return [*local, view.defect("wrong_shade")] if "shade" in failed else local
