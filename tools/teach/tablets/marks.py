"""How deep a mark the bare ground can show by itself."""

from collections.abc import Sequence

import cv2
import numpy as np

from models.pouch.arrays import Scene
from models.pouch.backdrop import Backdrop, brightness_of
from models.pouch.foreground import tablet_chance
from models.pouch.marks import Marks, mark_depths
from models.pouch.runtime import Graph
from models.pouch.silhouette import find_clumps
from tools.teach.tablets.tracing import SMALLEST_TABLET

PALE = 0.25  # of white; on a darker ground crumbs are bright, and the network finds them
PRINT = 0.08  # marks that vary this much between captures are ink, which may be anywhere on the next pouch
HEADROOM = 1.3  # over the deepest mark that teaching saw
SHALLOWEST = 0.015  # in square roots of white


def teach_marks(backdrop: Backdrop, network: Graph, scenes: Sequence[Scene]) -> Marks:
    limits = np.full(backdrop.unrest.shape, np.inf, np.float32)
    pale = cv2.blur(brightness_of(backdrop.empty), (15, 15)) > PALE
    if not pale.any():
        return Marks(limits)
    clumps = (find_clumps(tablet_chance(network, backdrop, scene), SMALLEST_TABLET) for scene in scenes)
    depths = np.array(
        [mark_depths(scene, [each.outline for each in found]) for scene, found in zip(scenes, clumps, strict=True)]
    )
    low, high = np.quantile(depths, [0.4, 0.9], axis=0)
    if (high - low).max() < PRINT:
        usual = cv2.blur(cv2.dilate(np.sqrt(np.mean(depths**2, axis=0)), np.ones((3, 3))), (3, 3))
        usual += np.median(usual) / 2 + 1e-4
        limits[pale] = np.maximum(HEADROOM * (depths / usual)[:, pale].max() * usual[pale], SHALLOWEST)
    return Marks(limits)
