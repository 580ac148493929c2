"""Teaches the surface detector: what good cells look like, and which departures from them mean damage."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from joblib import Parallel, delayed

from models.arrays import Plane
from models.litert import Graph
from models.part.checks import SEVERITY_OF_REASON
from models.part.surface import CLASSIFIER, COUNTED, FILTERS, REASONS, cells_on_part, filter_input
from models.part.view import View
from models.recipe import array_bytes
from tools.teach.surface.blemishes import UNSURE, Blemisher
from tools.teach.surface.classifier import Classifier, train
from tools.teach.surface.filters import export_filters
from tools.teach.tflite import GraphWriter
from tools.teach.weights import Filters

COPIES, BLEMISHED_IMAGES = 8, (720, 1200)  # blemished ones of each view, and the fewest and most in all
PRUNING_IMAGES = 10
CORESET = 64  # cells for each column: twice as many find no more
TEMPERATURE = 0.5  # of the usual squared distance to the nearest good cell: near ties are blended
WHITENING_FLOOR = 0.01  # of the mean variance
WORKERS = 2


class SurfaceFitter:
    """Features of the good images and of blemished copies, from which any subset can be fitted."""

    def __init__(
        self, views: Sequence[View], depths_px: list[Plane], hollow: bool, filters: Filters, int8: bool
    ) -> None:
        on_face = np.array([cells_on_part(depth).T for depth in depths_px])
        self._on_part: Plane = on_face.max(axis=0)
        blemishers = [Blemisher(depth, hollow) for depth in depths_px]
        copies = np.arange(np.clip(COPIES * len(views), *BLEMISHED_IMAGES)) % len(views)
        self._sources = np.concatenate([np.arange(len(views)), copies])

        def example(index: int) -> tuple[Plane, Plane]:
            view, rng = views[self._sources[index]], np.random.default_rng(index)
            if index < len(views):
                return view.aligned, np.where(on_face[view.face].T, 0, UNSURE)
            damaged, labels = blemishers[view.face].blemished(_jostled(view.aligned, rng), rng)
            return damaged, np.where(on_face[view.face].T, labels, UNSURE)

        def describe(indices: Plane) -> list[tuple[Plane, Plane]]:
            graph = Graph(self._filters)
            return [(graph(filter_input(image))[0], labels) for image, labels in map(example, indices)]

        samples = [example(-n % len(self._sources))[0] for n in range(PRUNING_IMAGES)]
        self._filters = export_filters(filters, samples, int8)
        chunks = np.array_split(np.arange(len(self._sources)), WORKERS)
        described = Parallel(WORKERS, prefer="threads")(delayed(describe)(chunk) for chunk in chunks)
        features, labels = zip(*(each for chunk in described for each in chunk), strict=True)
        self._features = np.stack([each.transpose(1, 0, 2) for each in features], axis=1)  # column, image, row, channel
        self._labels = np.stack([each.T for each in labels], axis=1)

    def fit(self, chosen: Plane) -> dict[str, bytes]:
        """The recipe members that the chosen images give."""
        good = self._features[:, chosen]
        mean, whitening = _whitening(good, self._on_part)
        usable = np.isin(self._sources, chosen)[:, None] & (self._labels != UNSURE)
        coresets, samples = [], []
        for column, cells in enumerate(usable):
            coreset = _coreset(good, self._on_part, column, mean, whitening)
            features = (self._features[column][cells] - mean) @ whitening
            own = self._sources[cells.nonzero()[0], None] == chosen[coreset.sources]
            samples.append(_compared(features, coreset.cells, own))
            coresets.append(coreset.cells)
        classifier = train(np.concatenate(samples), self._labels[usable], 1 + len(REASONS))
        rows = self._features.shape[2]
        graph = _export(rows, mean, whitening, np.array(coresets), classifier)
        severities = [SEVERITY_OF_REASON[reason] for reason in REASONS]
        counted = np.array([(True, each == "major", each == "critical") for each in severities], np.float32)
        return {FILTERS: self._filters, CLASSIFIER: graph, COUNTED: array_bytes(counted)}


@dataclass(frozen=True)
class _Coreset:
    cells: Plane
    sources: Plane


def _jostled(image: Plane, rng: np.random.Generator) -> Plane:
    """Another good part might have lain a little further along, under a slightly different lamp."""
    nudge = np.array([[1, 0, rng.integers(-3, 4)], [0, 1, 0]], np.float32)
    moved = cv2.warpAffine(image, nudge, image.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)
    return moved * np.float32(rng.normal(1, 0.02))


def _neighbourhood(good: Plane, on_part: Plane, column: int) -> Plane:
    """Image × cell × channel, from this column and the next ones, at any height: roll moves things only across."""
    near = slice(max(column - 1, 0), column + 2)
    cells: Plane = good[near].transpose(1, 0, 2, 3)[:, on_part[near] | ~on_part[near].any()]
    return cells


def _whitening(good: Plane, on_part: Plane) -> tuple[Plane, Plane]:
    """A mean, and a matrix under which good cells miss their nearest match equally in all directions, by about 1."""
    misses = []
    for column in np.flatnonzero(on_part.any(axis=1)).tolist():
        asked = good[column, :80:2][:, on_part[column]].reshape(-1, good.shape[3])
        known = _neighbourhood(good[:, 1:48:2], on_part, column).reshape(-1, good.shape[3])
        misses.append(asked - known[_affinity(asked, known).argmax(axis=1)])
    variances, axes = np.linalg.eigh(np.cov(np.concatenate(misses).T))
    scales = np.sqrt((variances + WHITENING_FLOOR * variances.mean() + 1e-9) * len(variances))
    return good.mean(axis=(0, 1, 2), dtype=np.float64).astype(np.float32), (axes / scales).astype(np.float32)


def _coreset(good: Plane, on_part: Plane, column: int, mean: Plane, whitening: Plane) -> _Coreset:
    """Greedy farthest-point sampling, so that few cells cover all."""
    near = _neighbourhood(good, on_part, column)
    cells = (near.reshape(-1, near.shape[2]) - mean) @ whitening
    norms, distances, picks = (cells**2).sum(axis=1), np.full(len(cells), math.inf, np.float32), [0]
    while len(picks) < CORESET:
        np.minimum(distances, norms + norms[picks[-1]] - cells @ (2 * cells[picks[-1]]), out=distances)
        picks.append(int(distances.argmax()))
    return _Coreset(cells[picks], np.array(picks) // near.shape[1])


def _affinity(cells: Plane, coreset: Plane) -> Plane:
    """The negative squared distance, up to a constant for each cell."""
    affinity: Plane = cells @ (2 * coreset.T) - (coreset**2).sum(axis=1)
    return affinity


def _compared(cells: Plane, coreset: Plane, own: Plane) -> Plane:
    """The classifier's input, as `_export` computes it. A cell may not match its own part: a new part's could not."""
    affinity = np.where(own, np.float32(-1e9), _affinity(cells, coreset) / TEMPERATURE)
    weights = np.exp(np.maximum(affinity - affinity.max(axis=1, keepdims=True), -30))
    misses = np.abs(cells - weights @ coreset / weights.sum(axis=1, keepdims=True))
    return np.column_stack([cells, misses, misses.sum(axis=1)])


def _export(rows: int, mean: Plane, whitening: Plane, coresets: Plane, classifier: Classifier) -> bytes:
    """From features to each cell's log-odds of each kind of damage, and to the hidden layer that describes it."""
    graph = GraphWriter()
    columns, _, channels = coresets.shape

    def dense(cells: int, matrix: Plane, bias: Plane, relu: bool = False) -> int:
        return graph.convolve(cells, matrix.T[:, None, None], bias, relu=relu)

    cells = graph.transpose(dense(graph.input(1, rows, columns, channels), whitening, -mean @ whitening), 0, 2, 1, 3)
    affinity = graph.matmul(cells, graph.constant(2 * coresets.transpose(0, 2, 1)[None] / TEMPERATURE))
    affinity = graph.subtract(affinity, graph.constant((coresets**2).sum(axis=2)[None, :, None] / TEMPERATURE))
    misses = graph.absolute(
        graph.subtract(cells, graph.matmul(graph.softmax(affinity), graph.constant(coresets[None])))
    )
    weights = classifier.hidden[:-1].copy()
    weights[channels:] += classifier.hidden[-1]  # the sum of the misses
    hidden = dense(graph.join(cells, misses), weights, classifier.hidden_bias, relu=True)
    output, bias = classifier.output, classifier.output_bias
    log_odds = dense(hidden, output[:, 1:] - output[:, :1], bias[1:] - bias[0])
    return graph.to_bytes(graph.transpose(log_odds, 0, 2, 1, 3), hidden)
