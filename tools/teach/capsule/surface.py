"""Teaches the surface witness: what good cells look like, and which departures from them mean damage."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from joblib import Parallel, delayed

from models.arrays import Plane
from models.capsule.strip import Finder
from models.capsule.surface import FILTERS, JUDGE, REASONS, RIM, filter_input
from models.litert import Graph
from tools.teach.capsule.blemishes import UNSURE, blemished
from tools.teach.capsule.classifier import Classifier, train
from tools.teach.capsule.filters import export_filters
from tools.teach.capsule.weights import Filters
from tools.teach.tflite import GraphWriter

BLEMISHED_STRIPS = 420
SLIMMING_STRIPS = 10
MEMORY = 128  # cells for each column
TEMPERATURE = 0.5  # of the usual squared distance to the nearest good cell: near ties are blended
WHITENING_FLOOR = 0.01  # of the mean variance
SOUND_CELLS_KEPT = 0.5
WORKERS = 2


class SurfaceLessons:
    """Features of the good strips and of blemished copies, from which any subset can be fitted."""

    def __init__(self, strips: Sequence[Plane], finder: Finder, filters: Filters) -> None:
        self._on_capsule = (finder.cell_depth() > RIM).T
        depth = finder.depth()
        copies = np.arange(max(BLEMISHED_STRIPS, len(strips))) % len(strips)
        self._sources = np.concatenate([np.arange(len(strips)), copies])

        def example(index: int) -> tuple[Plane, Plane]:
            strip, rng = strips[self._sources[index]], np.random.default_rng(index)
            if index < len(strips):
                return strip, np.zeros(self._on_capsule.T.shape, int)
            return blemished(_jostled(strip, rng), depth, rng)

        def describe(indices: Plane) -> list[tuple[Plane, Plane]]:
            graph = Graph(self._filters)
            return [(graph(filter_input(strip))[0], labels) for strip, labels in map(example, indices)]

        self._filters = export_filters(filters, [example(-n % len(self._sources))[0] for n in range(SLIMMING_STRIPS)])
        chunks = np.array_split(np.arange(len(self._sources)), WORKERS)
        described = Parallel(WORKERS, prefer="threads")(delayed(describe)(chunk) for chunk in chunks)
        features, labels = zip(*(each for chunk in described for each in chunk), strict=True)
        self._features = np.stack([each.transpose(1, 0, 2) for each in features], axis=1)  # column, strip, row, channel
        self._labels = np.stack([each.T for each in labels], axis=1)

    def fit(self, chosen: Plane, steps: int) -> dict[str, bytes]:
        """The recipe members that the chosen strips give."""
        good = self._features[:, chosen]
        mean, whitening = _whitening(good, self._on_capsule)
        usable = np.isin(self._sources, chosen)[:, None] & (self._labels != UNSURE) & self._on_capsule[:, None]
        usable &= (self._labels > 0) | (np.random.default_rng(0).random(usable.shape) < SOUND_CELLS_KEPT)
        memories, samples = [], []
        for column, cells in enumerate(usable):
            memory = _remember(good, self._on_capsule, column, mean, whitening)
            features = (self._features[column][cells] - mean) @ whitening
            own = self._sources[cells.nonzero()[0], None] == chosen[memory.sources]
            samples.append(_compared(features, memory.cells, own))
            memories.append(memory.cells)
        classifier = train(np.concatenate(samples), self._labels[usable], 1 + len(REASONS), steps)
        rows = self._features.shape[2]
        return {FILTERS: self._filters, JUDGE: _export(rows, mean, whitening, np.array(memories), classifier)}


@dataclass(frozen=True)
class _Memory:
    cells: Plane
    sources: Plane


def _jostled(strip: Plane, rng: np.random.Generator) -> Plane:
    """Another good capsule might have lain a little further along, under a slightly different lamp."""
    nudge = np.array([[1, 0, rng.integers(-4, 5)], [0, 1, 0]], np.float32)
    moved = cv2.warpAffine(strip, nudge, strip.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)
    return moved * np.float32(rng.normal(1, 0.02))


def _neighbourhood(good: Plane, on_capsule: Plane, column: int) -> Plane:
    """Strip × cell × channel, from this column and the next ones, at any height: roll moves things only across."""
    near = slice(max(column - 1, 0), column + 2)
    cells: Plane = good[near].transpose(1, 0, 2, 3)[:, on_capsule[near] | ~on_capsule[near].any()]
    return cells


def _whitening(good: Plane, on_capsule: Plane) -> tuple[Plane, Plane]:
    """A mean, and a matrix under which good cells miss their nearest match equally in all directions, by about 1."""
    misses = []
    for column in np.flatnonzero(on_capsule.any(axis=1)).tolist():
        asked = good[column, :80:2][:, on_capsule[column]].reshape(-1, good.shape[3])
        known = _neighbourhood(good[:, 1:48:2], on_capsule, column).reshape(-1, good.shape[3])
        misses.append(asked - known[_affinity(asked, known).argmax(axis=1)])
    variances, axes = np.linalg.eigh(np.cov(np.concatenate(misses).T))
    scales = np.sqrt((variances + WHITENING_FLOOR * variances.mean() + 1e-9) * len(variances))
    return good.mean(axis=(0, 1, 2), dtype=np.float64).astype(np.float32), (axes / scales).astype(np.float32)


def _remember(good: Plane, on_capsule: Plane, column: int, mean: Plane, whitening: Plane) -> _Memory:
    """Each cell is the one farthest from those before it, so that few cover all."""
    near = _neighbourhood(good, on_capsule, column)
    cells = (near.reshape(-1, near.shape[2]) - mean) @ whitening
    norms, distances, picks = (cells**2).sum(axis=1), np.full(len(cells), math.inf, np.float32), [0]
    while len(picks) < MEMORY:
        np.minimum(distances, norms + norms[picks[-1]] - cells @ (2 * cells[picks[-1]]), out=distances)
        picks.append(int(distances.argmax()))
    return _Memory(cells[picks], np.array(picks) // near.shape[1])


def _affinity(cells: Plane, memory: Plane) -> Plane:
    """The negative squared distance, up to a constant for each cell."""
    affinity: Plane = cells @ (2 * memory.T) - (memory**2).sum(axis=1)
    return affinity


def _compared(cells: Plane, memory: Plane, own: Plane) -> Plane:
    """The classifier's input, as `_export` computes it. A cell may not recall its own capsule: a new one could not."""
    affinity = np.where(own, np.float32(-1e9), _affinity(cells, memory) / TEMPERATURE)
    weights = np.exp(np.maximum(affinity - affinity.max(axis=1, keepdims=True), -30))
    misses = np.abs(cells - weights @ memory / weights.sum(axis=1, keepdims=True))
    return np.column_stack([cells, misses, misses.sum(axis=1)])


def _export(rows: int, mean: Plane, whitening: Plane, memories: Plane, classifier: Classifier) -> bytes:
    """From features to each cell's log-odds of each kind of damage."""
    graph = GraphWriter()
    columns, _, channels = memories.shape

    def dense(cells: int, matrix: Plane, bias: Plane, relu: bool = False) -> int:
        return graph.convolve(cells, matrix.T[:, None, None], bias, relu=relu)

    cells = graph.transpose(dense(graph.input(1, rows, columns, channels), whitening, -mean @ whitening), 0, 2, 1, 3)
    affinity = graph.matmul(cells, graph.constant(2 * memories.transpose(0, 2, 1)[None] / TEMPERATURE))
    affinity = graph.subtract(affinity, graph.constant((memories**2).sum(axis=2)[None, :, None] / TEMPERATURE))
    misses = graph.absolute(
        graph.subtract(cells, graph.matmul(graph.softmax(affinity), graph.constant(memories[None])))
    )
    weights = classifier.hidden[:-1].copy()
    weights[channels:] += classifier.hidden[-1]  # the sum of the misses
    hidden = dense(graph.join(cells, misses), weights, classifier.hidden_bias, relu=True)
    output, bias = classifier.output, classifier.output_bias
    return graph.to_bytes(graph.transpose(dense(hidden, output[:, 1:] - output[:, :1], bias[1:] - bias[0]), 0, 2, 1, 3))
