"""Marks the stretches of a part's outline that are not as taught."""

import cv2
import numpy as np

from models.arrays import Plane
from models.part.checks import Defect
from models.part.geometry import extent

FRINGE = 0.6  # of the limit: a stretch takes in the rays beside it that are this far out
MARGIN = 0.04  # of the part's width, drawn round a stretch


def bent_stretches(outline: Plane, deviations: Plane, limit: float, notch: str) -> list[Defect]:
    """`deviations` has one for each point of the outline, negative inwards. A stretch that falls short is a `notch`."""
    sizes = np.abs(deviations)
    if sizes.max() < limit:
        return []
    start = int(sizes.argmin())  # so that no stretch wraps round the end
    rays = np.roll(np.arange(len(sizes)), -start)
    runs = np.split(rays, np.flatnonzero(np.diff(sizes[rays] >= FRINGE * limit)) + 1)
    margin = (
        MARGIN * min(cv2.minAreaRect(outline.astype(np.float32))[1]) * np.array([(1, 1), (1, -1), (-1, 1), (-1, -1)])
    )
    defects = []
    for run in sorted((run for run in runs if sizes[run].max() >= limit), key=lambda run: -sizes[run].max()):
        around = cv2.convexHull((outline[run, None] + margin).reshape(-1, 2).astype(np.float32)).reshape(-1, 2)
        stretch = outline[np.r_[run[0] - 1, run]]
        defects.append(Defect(notch if deviations[run].mean() < 0 else "misshapen", around, extent(stretch)))
    return defects
