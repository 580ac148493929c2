"""Teaches the network that finds tablets, on collages of the library's own captures."""

import warnings
from collections.abc import Sequence

import cv2
import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from models.pouch.arrays import Floats, Indices, Mask, Scene
from models.pouch.backdrop import Backdrop
from models.pouch.foreground import pixel_features, tablet_chance
from models.pouch.runtime import Graph
from tools.teach.tablets.collage import Cutout, collage
from tools.teach.tablets.graphs import network_graph
from tools.teach.tablets.tracing import retrace

LAYERS = (48, 24)
PIXELS_PER_COLLAGE = 1500
BATCH = 512
RATES = (0.01, 0.01, 0.004, 0.001)
QUICK, THOROUGH = (50, 2), (300, 3)  # collages, and passes at each rate
CLEAR_LOSS = 0.05  # where tablets stand out this well, as on a dark ground, more teaching gains nothing

Traced = Sequence[tuple[Scene, Mask]]


def teach_foreground(backdrop: Backdrop, traced: Traced, empties: Sequence[Scene]) -> bytes:
    """A first network corrects the traced outlines, by what they have in common, for a second to learn from."""
    graph, loss = _fit(backdrop, traced, empties, *QUICK)
    if loss < CLEAR_LOSS:
        return graph
    network = Graph(graph)
    corrected = [(scene, _corrected(backdrop, network, scene, mask)) for scene, mask in traced]
    return _fit(backdrop, corrected, empties, *THOROUGH)[0]


def _corrected(backdrop: Backdrop, network: Graph, scene: Scene, mask: Mask) -> Mask:
    chance = tablet_chance(network, backdrop, scene)
    count, labels = cv2.connectedComponents((chance > 0.5).view(np.uint8))
    if count == 1:
        return mask
    largest = (labels == 1 + np.bincount(labels.ravel())[1:].argmax()).view(np.uint8)
    corrected = retrace(backdrop, scene, largest, 2 * chance - 1)
    return mask if corrected is None else corrected


def _fit(
    backdrop: Backdrop, traced: Traced, empties: Sequence[Scene], collages: int, passes: int
) -> tuple[bytes, float]:
    features, labels = _examples(backdrop, traced, empties, collages)
    some = features[::16]
    centre = np.median(some, axis=0)
    scale = 2 * np.median(np.abs(some - centre), axis=0) + 0.1 * some.std(axis=0) + 1e-3
    features = (features - centre) / scale
    features /= 1 + np.abs(features)
    network = MLPClassifier(
        LAYERS, batch_size=min(BATCH, len(labels)), alpha=1e-3, max_iter=passes, warm_start=True, random_state=0
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # the passes are counted here
        for rate in RATES:
            network.set_params(learning_rate_init=rate).fit(features, labels)
    return network_graph(centre, scale, network.coefs_, network.intercepts_), float(network.loss_)


def _examples(backdrop: Backdrop, traced: Traced, empties: Sequence[Scene], collages: int) -> tuple[Floats, Indices]:
    rng = np.random.default_rng(0)
    cutouts = [Cutout.of(backdrop, *each) for each in traced]
    grounds = [*traced, *((scene, np.zeros(scene.shape[:2], np.uint8)) for scene in empties)]
    rows, labels = [], []
    for index in np.resize(rng.permutation(len(grounds)), collages):
        scene, cover = collage(rng, backdrop, *grounds[index], cutouts)
        places, features = pixel_features(backdrop, scene)
        inside = (cover > 0.5).view(np.uint8)
        rim = cv2.morphologyEx(inside, cv2.MORPH_GRADIENT, np.ones((5, 5))).ravel()[places]
        chosen = np.argsort(rng.exponential(size=len(places)) / (1 + rim))[:PIXELS_PER_COLLAGE]
        if len(chosen):
            rows.append(features[chosen])
            labels.append(inside.ravel()[places[chosen]])
    return np.concatenate(rows), np.concatenate(labels)
