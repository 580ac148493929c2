"""Teaches the U-Net that finds pieces: first on made-up tablets, and then on the library's own, which it traces."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from models.arrays import Floats
from models.pouch.backdrop import NEIGHBOURS, Backdrop, Scene
from models.pouch.runtime import Graph
from models.pouch.segmentation import COVER, DETAIL, OUTPUTS, OVERLAY, SEAMS, STRIDE, planes
from tools.progress import progress
from tools.teach.parallel import in_threads
from tools.teach.pouch.collage import SIDE, Collage, Ground
from tools.teach.pouch.network import Network
from tools.teach.pouch.sprites import cut_out
from tools.teach.pouch.tracing import (
    PRINT_VARIABILITY,
    STARK_PRINT,
    Traced,
    credible,
    lies_on_print,
    print_lies_over,
    trace,
)

BATCH, POOL = 3, 400  # collages: in a step, of which one is new, and kept to come back to
HARD_SHARE, HARD_REPEATS = 0.15, 3  # the tracings that the network fitted worst, and how much oftener they are pasted
HARD_PLACE = 0.25  # how often a collage is where it erred on one of those
HARD_AND_BARE = 0.4  # and is then left as it was
BARE = 0.05  # how often any other has no pieces added
CLEAR_ERROR, CLEAR_SHARE = 0.05, 0.8  # where so many tablets stand out so well, more rounds teach only print
SCENES_PER_STEP = 0.5  # a short round would not get to more of them
ANY_WIDTHS = np.geomspace(0.05, 0.2, 8)  # of the scene's short side, until tablets have been traced
RIM_IMPORTANCE, CRUMB_IMPORTANCE, SEAM_IMPORTANCE = 3, 2, 2  # beyond that of any other pixel
OVERLAY_IMPORTANCE = 0.7  # against the cover: outlines under print need most of so small a network
CRUMB = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (15, 15))  # what cannot hold this is one


def teach_segmentation(
    backdrop: Backdrop, scenes: Sequence[tuple[str, Scene]], empties: Sequence[Scene], rounds: Sequence[int]
) -> bytes:
    """`scenes` show one tablet each, of the item named. Each round traces them better, for the next to learn from."""
    network = Network(len(planes(backdrop, empties[0])))
    _fit(network, _examples(backdrop, empties, [], 0), rounds[0])
    for steps in rounds[1:]:
        sample = scenes[: round(steps * SCENES_PER_STEP)]
        traced = _trace_all(Graph(network.graph()), backdrop, sample)
        _fit(network, _examples(backdrop, empties, traced, steps), steps)
        clear = sum(each.worst_error < CLEAR_ERROR for each in traced) > CLEAR_SHARE * len(sample)
        if clear and not any(backdrop.variability_under(each.outline) > PRINT_VARIABILITY for each in traced):
            break
    return network.graph()


def _trace_all(network: Graph, backdrop: Backdrop, scenes: Sequence[tuple[str, Scene]]) -> list[Traced]:
    tracings = in_threads(lambda each: trace(network, backdrop, each[0], each[1]), scenes, "Tracing tablets")
    return credible([each for each in tracings if each])


def _fit(network: Network, examples: Iterator[Floats], steps: int) -> None:
    rng = np.random.default_rng(steps)
    pool, errors = np.empty((POOL, *(example := next(examples)).shape), np.float32), np.zeros(POOL)
    for step in progress(range(steps), "Learning to find tablets"):
        pool[step % POOL] = example
        # The rest of a batch is mostly what went worst before: the rare glint, the pale tablet on glare.
        urgency = errors[: step + 1] + errors[: step + 1].mean() + 1e-9
        chosen = np.append(step % POOL, rng.choice(len(urgency), BATCH - 1, p=urgency / urgency.sum()))
        pace = min((step + 1) / 20, 1, 1.1 * (1 - step / steps))
        gradients = network.gradients(*np.split(pool[chosen], [-2 * OUTPUTS, -OUTPUTS], axis=3))
        example = next(examples)  # while JAX works on another core
        errors[chosen] = network.learn(gradients, pace)


def _examples(backdrop: Backdrop, empties: Sequence[Scene], traced: Sequence[Traced], seed: int) -> Iterator[Floats]:
    """Collages, as rows × columns × (the planes, the truth, its importance)."""
    rng, frame = np.random.default_rng(seed), np.array(backdrop.variability.shape)
    side = np.minimum(SIDE, frame // STRIDE * STRIDE)
    grounds = [Ground(each.scene, each.outline) for each in traced]
    grounds += [Ground(empties[index % len(empties)]) for index in range(max(len(empties), len(traced) // 3))]
    places = np.reshape([each.outline.mean(axis=0) for each in traced], (-1, 2))
    widths = [min(cv2.minAreaRect(each.outline)[1]) for each in traced] or list(ANY_WIDTHS * frame.min())
    hardest = sorted(traced, key=lambda each: -each.worst_error)[: round(HARD_SHARE * len(traced))]
    printed_over, pasted = print_lies_over(backdrop, traced), [*traced, *HARD_REPEATS * hardest]
    if printed_over:  # print that came along with a tablet would be taught as its imprint
        pasted = [each for each in pasted if not lies_on_print(backdrop, each)] or pasted
    cutouts = [cut_out(backdrop, each) for each in pasted]
    unrest = np.cumsum(backdrop.variability.astype(np.float64) ** 2)  # print and barcodes take the most learning
    while True:
        ground, bare = grounds[rng.integers(len(grounds))], rng.random() < BARE
        middle = np.array(divmod(np.searchsorted(unrest, rng.random() * unrest[-1]), frame[1]))
        if hardest and rng.random() < HARD_PLACE:
            hard = hardest[rng.integers(len(hardest))]
            ground, bare = Ground(hard.scene, hard.outline), rng.random() < HARD_AND_BARE
            middle = hard.worst_place[::-1]
        top, left = (middle - rng.integers(side // 4, 3 * side // 4)).clip(0, frame - side)
        collage = Collage(rng, backdrop, ground, np.s_[top : top + side[0], left : left + side[1]], places)
        if not bare:
            collage.fill(cutouts, widths, printed_over)
        yield _stacked(backdrop, collage)


def _stacked(backdrop: Backdrop, collage: Collage) -> Floats:
    seen, truth = planes(backdrop, collage.scene, collage.box), collage.truth()
    rim = np.abs(truth[COVER] - cv2.blur(truth[COVER], (9, 9)))  # small pieces count for more than their area
    crumbs = cv2.morphologyEx(truth[COVER], cv2.MORPH_TOPHAT, CRUMB)
    inside = cv2.dilate(truth[COVER], NEIGHBOURS)  # an overlay or a seam means nothing elsewhere
    # A crease, or a stark barcode, would be taken for a crumb. Text has so many strokes that it would outweigh pieces.
    variability = backdrop.variability[collage.box]
    glints = (
        seen[DETAIL].clip(0, 1) * (1 - inside) * ((variability < PRINT_VARIABILITY / 2) | (variability > STARK_PRINT))
    )
    importance = [
        1 + RIM_IMPORTANCE * rim + CRUMB_IMPORTANCE * (crumbs + glints),
        inside * OVERLAY_IMPORTANCE * (1 + truth[OVERLAY]) * (1 - collage.unlabelled),
        inside * (1 + SEAM_IMPORTANCE * truth[SEAMS]),
    ]
    return np.moveaxis(np.concatenate([seen, truth, importance]), 0, 2)
