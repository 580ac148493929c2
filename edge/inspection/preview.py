"""The latest capture, made ready for a screen."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edge.inspection.compact import plain_picture
from models.inspector import Inspector
from models.marking import mark
from models.pictures import as_jpeg
from models.verdict import Capture, Picture, Verdict

SAMPLED_ROWS = 200  # enough for focus and exposure, at any camera's size
STEEPEST = 0.999  # the quantile of the steps between pixels: edges, but not a lone hot pixel
FULL_SCALES = (255, 1023, 4095, 16383, 65535)  # sensors of 10 to 14 bits deliver in 16


@dataclass(frozen=True)
class Preview:
    taken_s: float
    """By the monotonic clock, which all processes share."""

    verdict: Verdict | None
    jpeg: bytes
    sharpness: float
    """The steepest steps between neighbouring pixels, as a share of the capture's range. Focus for the highest."""

    saturation: float
    """The share of pixels that are clipped, in the worst band."""

    @property
    def age_s(self) -> float:
        return time.monotonic() - self.taken_s


def preview(
    taken_s: float, captures: Sequence[Capture], verdict: Verdict | None, inspector: Inspector | None
) -> Preview:
    view = worst_view(verdict)
    capture = captures[view]
    sample = capture[:: 1 + len(capture) // SAMPLED_ROWS].astype(np.float32)
    steps = np.abs(np.diff(sample, axis=1))
    sharpness = float(np.quantile(steps, STEEPEST) / max(np.ptp(sample), 1))
    full_scale = next(scale for scale in FULL_SCALES if scale >= sample.max())
    saturation = float((sample == full_scale).mean(axis=(0, 1)).max())
    return Preview(taken_s, verdict, as_jpeg(marked(capture, verdict, inspector, view)), sharpness, saturation)


def worst_view(verdict: Verdict | None) -> int:
    return verdict.findings[0].view if verdict and verdict.findings else 0


def marked(capture: Capture, verdict: Verdict | None, inspector: Inspector | None, view: int) -> Picture:
    if inspector is None:
        return plain_picture(capture)
    picture = inspector.picture(capture)
    return mark(picture, verdict, inspector.recipe.manifest.item_names, view) if verdict else picture
