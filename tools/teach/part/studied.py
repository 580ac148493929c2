"""What a recipe's detectors make of judged captures."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hw.images import read_image
from models.arrays import Plane
from models.inspector import Inspector
from models.part.checks import failed_checks
from models.part.examples import EXCUSABLE
from models.part.grading import PartModel, shares_shown
from models.part.view import View
from models.recipe import Recipe
from models.verdict import Verdict
from tools.progress import progress
from tools.teach.judged import Judged


@dataclass(frozen=True)
class Studied:
    file: Path
    good: bool
    """As it is labelled."""

    verdict: Verdict
    readings: dict[str, float]
    failed: set[str]
    print_shown: float
    """The share of the print that shows best."""

    descriptors: Plane
    """Of each cell, as float16. Empty if the recipe's surface detector gives none."""

    worst_cell: int
    marks: list[tuple[int, float]]
    """The cell and the size of each defect that an example could excuse, and none does."""

    def descriptor(self, cell: int) -> Plane:
        return np.asarray(self.descriptors[cell], np.float32)


def model_of(inspector: Inspector) -> PartModel:
    assert isinstance(inspector.model, PartModel)
    return inspector.model


def study(recipe: Recipe, judged: Sequence[Judged]) -> Iterator[Studied]:
    """Of captures that the recipe can inspect."""
    model = model_of(inspector := Inspector(recipe))
    limits = model.detectors.settings.limits
    for each in progress(judged, "Studying"):
        view = model.detectors.view(inspector.conform(read_image(each.file)))
        assert isinstance(view, View)
        examination = model.detectors.examine(view)
        verdict = model.verdict([view], [examination], limits)
        descriptors, worst_cell, marks = np.empty((0, 0), np.float16), 0, []
        if (surface := examination.surface) and surface.hidden is not None:
            descriptors, worst_cell = surface.descriptors.astype(np.float16), surface.worst_cell()
            defects = [] if verdict.passed else examination.defects(limits.readings)
            excusable = [defect for defect in defects if defect.reason in EXCUSABLE and defect.novelty >= 1]
            marks = [(surface.worst_cell(defect), defect.size_px) for defect in excusable]
        yield Studied(
            file=each.file,
            good=not each.defect,
            verdict=verdict,
            readings=examination.readings,
            failed=failed_checks(examination.readings, limits.readings),
            print_shown=max(shares_shown([examination]).values(), default=0),
            descriptors=descriptors,
            worst_cell=worst_cell,
            marks=marks,
        )
