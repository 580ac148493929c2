"""All of a recipe's witnesses, heard on one view."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from models.arrays import Plane
from models.capsule.gauges import GAUGES, Gauges
from models.capsule.printing import PrintReading, PrintWitness
from models.capsule.settings import Half, Witness
from models.capsule.strip import Finder
from models.capsule.surface import JUDGE, SurfaceReading, SurfaceWitness
from models.capsule.view import Fault, View
from models.recipe import Recipe

PORTRAITS, PORTRAIT_ANGLES = "portraits/strips.npy", "portraits/radians.npy"
WITHOUT_CAP = 0.86  # of the length: a body alone is about 0.85 of a closed capsule, or less
GROSSLY = 1.5  # times the shape's limit: the strip is then so far off that the other witnesses see phantoms
MOST_FAULTS = 6


@dataclass(frozen=True)
class Testimony:
    view: View
    deviations: dict[Witness, Plane]
    prints: tuple[PrintReading, ...]
    surface: SurfaceReading | None

    @cached_property
    def readings(self) -> dict[Witness, float]:
        readings = {gauge: float(deviations.max()) for gauge, deviations in self.deviations.items()}
        readings["cap_print"], readings["body_print"] = (each.on_print for each in self.prints)
        readings["cap_ink"], readings["body_ink"] = (each.of_ink for each in self.prints)
        readings["spots"] = max(each.off_print for each in self.prints)
        if self.surface:
            readings["surface"] = self.surface.reading
        return readings


class Panel:
    def __init__(self, recipe: Recipe, finder: Finder, halves: tuple[Half, ...]) -> None:
        self._finder = finder
        self._portraits, self._portrait_angles = recipe.array(PORTRAITS), recipe.array(PORTRAIT_ANGLES)
        self._gauges = Gauges(recipe, finder)
        self._prints = [PrintWitness(recipe, half, finder.depth()) for half in halves]
        self._surface = SurfaceWitness(recipe, finder.cell_depth()) if JUDGE in recipe.members else None

    def hear(self, view: View) -> Testimony:
        prints = tuple(witness.read(view.strip) for witness in self._prints)
        at_rim = [box for witness, each in zip(self._prints, prints, strict=True) for box in witness.ink_at_rim(each)]
        surface = self._surface.read(view.strip, at_rim) if self._surface else None
        return Testimony(view, self._gauges.deviations(view), prints, surface)

    def shares_shown(self, testimonies: list[Testimony]) -> dict[Half, float]:
        """How much of each printed half's ink the views showed between them."""
        return {
            witness.half: witness.share_shown([testimony.prints[index] for testimony in testimonies])
            for index, witness in enumerate(self._prints)
            if witness.half.printed
        }

    def faults(self, testimony: Testimony, limits: dict[Witness, float]) -> list[Fault]:
        """What is wrong, if any witness reaches its limit. A fault of the whole capsule explains lesser ones."""
        failed = {witness for witness, reading in testimony.readings.items() if reading / limits[witness] >= 1}
        if reason := self._whole_capsule_fault(testimony, limits):
            return [Fault(reason)]
        faults = []
        if "shape" in failed:
            bent = testimony.deviations["shape"] >= 0.6 * limits["shape"]
            faults.append(Fault("misshapen", self._finder.rim_around(bent, testimony.view.border)))
            if testimony.readings["shape"] >= GROSSLY * limits["shape"]:
                return faults
        on_print = [
            fault
            for witness, reading in zip(self._prints, testimony.prints, strict=True)
            for fault in witness.faults(reading, limits)
        ]
        on_surface = testimony.surface.faults(limits["surface"]) if testimony.surface and "surface" in failed else []
        for witness, reading in zip(self._prints, testimony.prints, strict=True):
            on_surface = [witness.renamed(fault, reading) for fault in on_surface]
        return [*faults, *_one_word_each(on_print, on_surface)][:MOST_FAULTS]

    def ideal_strip(self, view: View) -> Plane:
        """A good capsule lying as this one does, at its roll."""
        strip: Plane = self._portraits[np.cos(self._portrait_angles - view.border.pose.radians).argmax()].copy()
        for witness in self._prints:
            witness.repaint(strip, witness.read(view.strip))
        return strip

    def _whole_capsule_fault(self, testimony: Testimony, limits: dict[Witness, float]) -> str | None:
        """These figures only choose the word: the part is already rejected."""
        length, colour, shape = (testimony.readings[gauge] / limits[gauge] for gauge in GAUGES)
        if colour >= 1 and testimony.view.border.size.length < WITHOUT_CAP * self._finder.size.length:
            return "missing_cap"
        hues = testimony.deviations["colour"][:6].reshape(2, 3).max(axis=1) / limits["colour"]
        if hues.min() >= 2 or (colour >= 2 and max(length, shape) >= 1):
            return "foreign_capsule"
        if colour >= max(1, shape):
            return "wrong_colour"
        return "wrong_length" if length >= max(1, shape / 2) else None


def _one_word_each(on_print: list[Fault], on_surface: list[Fault]) -> list[Fault]:
    """Where both witnesses saw a fault, the print witness knows print better, and the surface witness shell."""
    of_print = [fault for fault in on_print if fault.reason != "spot"]
    of_shell = [fault for fault in on_surface if not any(_overlap(fault, other) for other in of_print)]
    spots = [fault for fault in on_print if fault.reason == "spot"]
    return [*of_print, *of_shell, *(spot for spot in spots if not any(_overlap(spot, other) for other in of_shell))]


def _overlap(a: Fault, b: Fault) -> bool:
    if a.points is None or b.points is None:
        return True
    return bool(np.all((a.points.min(axis=0) <= b.points.max(axis=0)) & (b.points.min(axis=0) <= a.points.max(axis=0))))
