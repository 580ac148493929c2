"""Teaches the network that finds tablets, on collages of the library's own captures."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from models.pouch.arrays import Floats, Scene
from models.pouch.backdrop import Backdrop
from models.pouch.foreground import planes, tablet_chance
from models.pouch.runtime import Graph
from tools.progress import progress
from tools.teach.parallel import in_threads
from tools.teach.tablets.collage import Cutout, collage
from tools.teach.tablets.graphs import network_graph
from tools.teach.tablets.network import Network
from tools.teach.tablets.tracing import Traced, credible, retrace

PATCH = 40  # pixels
BATCH, FRESH, POOL = 10, 4, 1000  # patches: in a step, new in a step, and kept to come back to
PATCHES_PER_COLLAGE = 24
ROUNDS = (200, 800, 2000)  # steps
ONLY_ROUND = 400  # with fewer steps, some networks take a crease for a crumb
CLEAR_ERROR = 0.005  # where tablets stand out this well, as on a dark ground, more rounds and looks gain nothing
PALEST, PALEST_REPEATS = 0.2, 3  # the hardest tablets are shown more often


def teach_foreground(backdrop: Backdrop, traced: Sequence[Traced], empties: Sequence[Scene], quick: bool) -> bytes:
    """Each round corrects the traced outlines, by what they have in common, for the next to learn from."""
    network = Network(len(planes(backdrop, empties[0])))
    _fit(network, backdrop, credible(traced), empties, ONLY_ROUND if quick else ROUNDS[0])
    if quick:
        return network_graph(network)
    for steps in ROUNDS[1:]:
        graph = Graph(network_graph(network))
        corrected = credible(in_threads(partial(_corrected, backdrop, graph), traced, "Correcting the tracings"))
        if _fit(network, backdrop, corrected, empties, steps) < CLEAR_ERROR:
            return network_graph(network)
    return network_graph(network, second_look=True)


def _corrected(backdrop: Backdrop, graph: Graph, traced: Traced) -> Traced:
    chance = tablet_chance(graph, backdrop, traced.scene)
    outline = retrace(backdrop, traced.scene, (chance > 0.5).view(np.uint8), 2 * chance - 1, chance)
    return traced if outline is None else replace(traced, outline=outline)


def _fit(network: Network, backdrop: Backdrop, traced: Sequence[Traced], empties: Sequence[Scene], steps: int) -> float:
    """Returns the error on fresh patches, over the last fifth of the steps."""
    rng = np.random.default_rng(steps)
    patches = _collage_patches(rng, backdrop, traced, empties)
    pool = np.empty((POOL, *next(patches).shape), np.float32)
    errors, made, fresh_errors = np.zeros(POOL), 0, []
    for step in progress(range(steps), "Learning to find tablets"):
        fresh = np.arange(made, made := made + (FRESH if step else BATCH)) % POOL
        pool[fresh] = [next(patches) for _ in fresh]
        # The rest of a batch is mostly what went worst before: the rare glint, the pale tablet on glare.
        urgency = errors[:made] + 0.3 * errors[:made].mean() + 1e-9
        chosen = np.append(fresh, rng.choice(len(urgency), BATCH - len(fresh), p=urgency / urgency.sum()))
        batch = np.array(
            [_turned(pool[index], turn) for index, turn in zip(chosen, rng.integers(8, size=BATCH), strict=True)]
        )
        pace = min((step + 1) / 20, 1, 1.5 * (1 - step / steps))
        errors[chosen] = network.learn(batch[..., :-2], batch[..., -2], batch[..., -1], pace)
        fresh_errors.append(errors[fresh].mean())
    return float(np.mean(fresh_errors[-steps // 5 :]))


def _collage_patches(
    rng: np.random.Generator, backdrop: Backdrop, traced: Sequence[Traced], empties: Sequence[Scene]
) -> Iterator[Floats]:
    cutouts = sorted((Cutout.of(backdrop, each.scene, each.mask) for each in traced), key=lambda each: each.contrast)
    cutouts += PALEST_REPEATS * cutouts[: int(PALEST * len(cutouts))]
    grounds = [(each.scene, each.mask) for each in traced]
    grounds += [(scene, np.zeros(scene.shape[:2], np.uint8)) for scene in empties]
    while True:
        scene, cover = collage(rng, backdrop, *grounds[rng.integers(len(grounds))], cutouts)
        yield from _patches(rng, planes(backdrop, scene), cover)


def _patches(rng: np.random.Generator, seen: Floats, cover: Floats) -> Iterator[Floats]:
    """PATCH × PATCH × (the planes, the cover, its weight), around tablets and around whatever else stands out."""
    cover = cover[: seen.shape[1], : seen.shape[2]]
    inside = (cover > 0.5).astype(np.float32)
    exposed = inside * (1 - cv2.blur(inside, (15, 15)))  # small pieces count for more than their area
    striking = np.abs(seen[:-2, ::4, ::4]).max(axis=0).clip(0, 1.5) ** 2
    interest = (0.4 * striking + 2 * exposed[::4, ::4] + 0.005).astype(np.float64)
    stack = np.concatenate([seen, [cover, 1 + 1.5 * exposed]])
    for place in rng.choice(interest.size, PATCHES_PER_COLLAGE, p=interest.ravel() / interest.sum()):
        corner = 4 * np.array(divmod(place, interest.shape[1])) - rng.integers(PATCH // 4, 3 * PATCH // 4, 2)
        top, left = corner.clip(0, np.subtract(cover.shape, PATCH))
        yield np.moveaxis(stack[:, top : top + PATCH, left : left + PATCH], 0, 2)


def _turned(patch: Floats, turn: int) -> Floats:
    """One of the square's eight symmetries."""
    return (patch.swapaxes(0, 1) if turn & 4 else patch)[:: -1 if turn & 2 else 1, :: -1 if turn & 1 else 1]
