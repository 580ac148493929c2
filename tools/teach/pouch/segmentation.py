"""Teaches the U-Net that finds pieces: first on made-up tablets, and then on the library's own, which it traces."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from models.arrays import Floats
from models.pouch.backdrop import Backdrop, Scene
from models.pouch.regions import NEIGHBOURS
from models.pouch.runtime import Graph
from models.pouch.segmentation import COVER, OUTPUTS, OVERLAY, STRIDE, planes
from tools.progress import progress
from tools.teach.parallel import in_threads
from tools.teach.pouch.collage import SIDE, Collage, Ground
from tools.teach.pouch.network import Network
from tools.teach.pouch.sprites import cut_out
from tools.teach.pouch.tracing import Traced, credible, print_lies_over, trace

PATCH = 56  # pixels
BATCH, FRESH, POOL = 10, 5, 1200  # patches: in a step, new in a step, and kept to come back to
PATCHES_PER_COLLAGE = 8
HARD_SHARE, HARD_REPEATS = 0.15, 3  # the tracings that the network fitted worst, and how much oftener they are pasted
HARD_PLACE, BARE = 0.5, 0.15  # how often the next patch is where it erred on one of them, and a collage has no pieces
CLEAR_ERROR, CLEAR_SHARE = 0.05, 0.8  # where so many tablets stand out so well, more rounds gain nothing
SCENES_PER_STEP = 0.3  # a short round would not get to more of them
ANY_WIDTHS = np.geomspace(0.05, 0.2, 8)  # of the scene's short side, until tablets have been traced
RIM_IMPORTANCE = 1.5  # beyond that of any other pixel
OVERLAY_IMPORTANCE = 0.5  # against the cover: finding a white tablet on white film needs most of so small a network


def teach_segmentation(
    backdrop: Backdrop, scenes: Sequence[tuple[str, Scene]], empties: Sequence[Scene], rounds: Sequence[int]
) -> bytes:
    """`scenes` show one tablet each, of the item named. Each round traces them better, for the next to learn from."""
    network = Network(len(planes(backdrop, empties[0])))
    _fit(network, _patches(backdrop, empties, [], 0), rounds[0])
    for steps in rounds[1:]:
        sample = scenes[: round(steps * SCENES_PER_STEP)]
        traced = _trace_all(Graph(network.graph()), backdrop, sample)
        _fit(network, _patches(backdrop, empties, traced, steps), steps)
        if sum(each.worst_error < CLEAR_ERROR for each in traced) > CLEAR_SHARE * len(sample):
            break
    return network.graph()


def _trace_all(network: Graph, backdrop: Backdrop, scenes: Sequence[tuple[str, Scene]]) -> list[Traced]:
    tracings = in_threads(lambda each: trace(network, backdrop, each[0], each[1]), scenes, "Tracing tablets")
    return credible([each for each in tracings if each])


def _fit(network: Network, patches: Iterator[Floats], steps: int) -> None:
    rng = np.random.default_rng(steps)
    pool, errors, made = np.empty((POOL, *next(patches).shape), np.float32), np.zeros(POOL), 0
    for step in progress(range(steps), "Learning to find tablets"):
        fresh = np.arange(made, made := made + (FRESH if step else BATCH)) % POOL
        pool[fresh] = [next(patches) for _ in fresh]
        # The rest of a batch is mostly what went worst before: the rare glint, the pale tablet on glare.
        urgency = errors[:made] + errors[:made].mean() + 1e-9
        chosen = np.append(fresh, rng.choice(len(urgency), BATCH - len(fresh), p=urgency / urgency.sum()))
        pace = min((step + 1) / 20, 1, 1.1 * (1 - step / steps))
        seen, truth, importance = np.split(pool[chosen], [-2 * OUTPUTS, -OUTPUTS], axis=3)
        errors[chosen] = network.learn(seen, truth, importance, pace)


def _patches(backdrop: Backdrop, empties: Sequence[Scene], traced: Sequence[Traced], seed: int) -> Iterator[Floats]:
    """Rows × columns × (the planes, the truth, its importance), mostly where something stands out."""
    rng, frame = np.random.default_rng(seed), np.array(backdrop.variability.shape)
    patch, side = min(PATCH, frame.min() // STRIDE * STRIDE), np.minimum(SIDE, frame)
    grounds = [Ground(each.scene, each.outline) for each in traced]
    grounds += [Ground(empties[index % len(empties)]) for index in range(max(len(empties), len(traced) // 3))]
    places = np.reshape([each.outline.mean(axis=0) for each in traced], (-1, 2))
    widths = [min(cv2.minAreaRect(each.outline)[1]) for each in traced] or list(ANY_WIDTHS * frame.min())
    hardest = sorted(traced, key=lambda each: -each.worst_error)[: round(HARD_SHARE * len(traced))]
    cutouts = [cut_out(backdrop, each) for each in traced] + HARD_REPEATS * [
        cut_out(backdrop, each) for each in hardest
    ]
    printed_over = print_lies_over(backdrop, traced)
    while True:
        if hardest and rng.random() < HARD_PLACE:
            hard = hardest[rng.integers(len(hardest))]
            top, left = (hard.worst_place[::-1] - rng.integers(patch // 4, 3 * patch // 4, 2)).clip(0, frame - patch)
            box = np.s_[top : top + patch, left : left + patch]
            yield _stacked(backdrop, Collage(rng, backdrop, Ground(hard.scene, hard.outline), box, places))[0]
            continue
        top, left = (rng.integers(frame) - side // 2).clip(0, frame - side)
        box = np.s_[top : top + side[0], left : left + side[1]]
        collage = Collage(rng, backdrop, grounds[rng.integers(len(grounds))], box, places)
        if rng.random() > BARE:
            collage.fill(cutouts, widths, printed_over)
        stack, interest = _stacked(backdrop, collage)
        for place in rng.choice(interest.size, PATCHES_PER_COLLAGE, p=interest.ravel() / interest.sum()):
            corner = 4 * np.array(divmod(place, interest.shape[1])) - rng.integers(patch // 4, 3 * patch // 4, 2)
            top, left = corner.clip(0, side - patch)
            yield stack[top : top + patch, left : left + patch]


def _stacked(backdrop: Backdrop, collage: Collage) -> tuple[Floats, Floats]:
    """And how much there is to learn at every fourth pixel."""
    seen, truth = planes(backdrop, collage.scene, collage.box), collage.truth()
    rim = np.abs(truth[COVER] - cv2.blur(truth[COVER], (9, 9)))  # small pieces count for more than their area
    inside = cv2.dilate(truth[COVER], NEIGHBOURS)  # an overlay means nothing elsewhere
    importance = [1 + 2 * RIM_IMPORTANCE * rim, inside * OVERLAY_IMPORTANCE * (1 + truth[OVERLAY])]
    striking = np.abs(seen[:-2, ::4, ::4]).max(axis=0).clip(0, 1.5) ** 2
    interest = (0.3 * striking + 2 * rim[::4, ::4] + 0.3 * truth[OVERLAY, ::4, ::4] + 0.01).astype(np.float64)
    return np.moveaxis(np.concatenate([seen, truth, importance]), 0, 2), interest
