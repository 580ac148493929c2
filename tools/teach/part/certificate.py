"""Measures the smallest speck, chip, crack, changed character and excess length that a part's recipe catches."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from hw.images import read_image
from models.certificate import Claim, Fault
from models.inspector import Inspector
from models.part.view import View
from models.recipe import Recipe
from models.verdict import Capture
from tools.progress import progress
from tools.teach.painting import smallest_caught
from tools.teach.parallel import one_thread
from tools.teach.part.faults import FAULTS, Sample
from tools.teach.part.studied import model_of
from tools.teach.sources import spread_over

SAMPLES, SAMPLE_BYTES = 10, 150 * 2**20  # good captures that the recipe keeps, so that each later version is certified
TRIALS = 30
# The smallest that was always caught lies on the edge of a limit, where a fault of another shape may pass. So a claim
# is a quarter longer. A chip's area grows with the cube of its length.
ROOM: dict[Fault, float] = {"speck": 1.25, "crack": 1.25, "length": 1.25, "chip": 1.25**3}


def sample_members(paths: Sequence[Path]) -> dict[str, bytes]:
    """The samples of a recipe. Eight bits are kept as JPEG, at a quality that changes no reading."""
    captures = [read_image(path) for path in spread_over(paths, SAMPLES)]
    captures = captures[: max(SAMPLE_BYTES // captures[0].nbytes, 1)]
    exact = [cv2.IMWRITE_JPEG_QUALITY, 98, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]
    files = [
        cv2.imencode(".jpg", each, exact) if each.dtype == np.uint8 else cv2.imencode(".png", each) for each in captures
    ]
    return {f"certificate/{number}": file.tobytes() for number, (_, file) in enumerate(files)}


def sample_captures(recipe: Recipe) -> list[Capture]:
    """A recipe from Pillsight 0.1.0 has only its reference frames."""
    files = [file for name, file in sorted(recipe.members.items()) if name.startswith("certificate/")]
    captures = [cv2.imdecode(np.frombuffer(file, np.uint8), cv2.IMREAD_UNCHANGED) for file in files]
    return [np.atleast_3d(np.asarray(each)) for each in captures] or [
        recipe.array(each.member) for each in recipe.manifest.references
    ]


def certified(recipe: Recipe) -> Recipe:
    """The recipe with a certificate for its present limits."""
    inspector = Inspector(recipe)
    with one_thread():
        samples = _samples(inspector)
        claims = [_claim(inspector, fault, samples) for fault in progress(FAULTS, "Certifying")]
    return Recipe(recipe.manifest.model_copy(update={"certificate": tuple(filter(None, claims))}), recipe.members)


def _samples(inspector: Inspector) -> list[Sample]:
    recipe, model = inspector.recipe, model_of(inspector)
    rig, samples = model.detectors.settings.rig, []
    for capture in sample_captures(recipe):
        if (verdict := inspector.inspect([capture])).passed and isinstance(view := model.detectors.view(capture), View):
            ideal, depth_px = model.detectors.ideal(view)
            samples.append(
                Sample(capture, view, ideal, depth_px, rig.white, 2 * rig.size.radius, bool(verdict.prints_shown))
            )
    return samples


def _claim(inspector: Inspector, fault: Fault, samples: Sequence[Sample]) -> Claim | None:
    paint, sizes = FAULTS[fault]
    if not (samples := [each for each in samples if fault != "character" or each.characters]):
        return None

    def catches(size: float, trial: int) -> bool:
        return not inspector.inspect([paint(samples[trial % len(samples)], size, np.random.default_rng(trial))]).passed

    size, caught = smallest_caught(sizes.tolist(), catches, TRIALS)
    size *= ROOM.get(fault, 1) if caught == TRIALS else 1
    if fault in ("speck", "crack"):
        return Claim(fault=fault, caught=caught, painted=TRIALS, size_px=round(size * samples[0].width_px, 1))
    return Claim(fault=fault, caught=caught, painted=TRIALS, share=round(size, 4))
