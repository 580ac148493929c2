"""What pixels are made of: pixel SVMs, their weighted votes and each appearance's signature (Lynge 2012, section 5)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import cv2
import numpy as np

from models.arrays import Floats, Indices, Mask
from models.pouch.runtime import Graph

GRAPH = "svms.onnx"
PIXELS_AT_ONCE, KERNELS_AT_ONCE = 4096, 400_000  # enough to hide the cost of a call, and still in cache
VOTING_PIXELS = 48  # of a piece
BINS = np.linspace(1, 2, 11, dtype=np.float32)
LESS_SURE = 0.6  # of the median decision value: light differs between captures, but hardly within one piece
SMOOTHING = 0.2  # of the score


@dataclass(frozen=True)
class SvmInputs:
    """How to call the graph."""

    centre: Floats
    whitening: Floats
    """Standardise log spectra. In float32, a kernel would otherwise lose its digits."""

    first_vectors: Indices
    """Where each SVM's support vectors start in the graph, and where the last one's end, at a vector of no weight."""


class Svms:
    """The exported SVMs. Only those that are asked for are evaluated."""

    def __init__(self, graph: bytes, inputs: SvmInputs) -> None:
        self._graph, self._inputs, self.centre = Graph(graph), inputs, inputs.centre
        self._batches = lru_cache(maxsize=4096)(self._plan)

    def decide(self, spectra: Floats, svms: Sequence[int]) -> Floats:
        """SVMs × pixels: each decision value, less the SVM's threshold."""
        decisions = np.empty((len(svms), len(spectra)), np.float32)
        tiles = -(-len(spectra) // PIXELS_AT_ONCE)
        for start, end in pairwise(len(spectra) * tile // max(tiles, 1) for tile in range(tiles + 1)):
            terms = np.ones((spectra.shape[1] + 2, end - start), np.float32)
            x = np.matmul(self._inputs.whitening.T, (spectra[start:end] - self._inputs.centre).T, out=terms[:-2])
            np.einsum("bp,bp->p", x, x, out=terms[-2])
            for places, chosen, vectors in self._batches(
                tuple(svms), KERNELS_AT_ONCE >> (end - start - 1).bit_length()
            ):
                decisions[places, start:end] = self._graph(terms=terms, svms=chosen, vectors=vectors)
        return decisions

    def _plan(self, svms: tuple[int, ...], most_vectors: int) -> list[tuple[Indices, Indices, Indices]]:
        """SVMs of like size go together, since each is padded to the largest of its batch."""
        firsts, numbers = self._inputs.first_vectors, np.array(svms, np.int64)
        sizes = firsts[numbers + 1] - firsts[numbers]
        waiting, batches = np.argsort(-sizes, kind="stable"), []
        while len(waiting):
            ranks = np.arange(sizes[waiting[0]])
            places, waiting = np.split(waiting, [max(1, most_vectors // len(ranks))])
            vectors = np.where(ranks < sizes[places, None], firsts[numbers[places], None] + ranks, firsts[-1])
            batches.append((places, numbers[places], vectors))
        return batches


@dataclass(frozen=True)
class Votes:
    """A row for each appearance."""

    svms: Indices
    weights: Floats
    """Of those SVMs' votes: their sizes add up to 2, and 0 fills a short row."""

    signatures: Floats
    """Of area 1 over `BINS`."""

    responses: Floats
    """The share of its own pixels that score 1 or more."""

    least_agreements: Floats
    patch_limits: Floats
    """The largest patch of it, in pixels, that its SVM may refuse: its own print, or a highlight."""

    def scores(self, svms: Svms, appearance: int, spectra: Floats) -> Floats:
        """From −2 to 2 for each pixel."""
        voting = self.weights[appearance] != 0
        scores: Floats = self.weights[appearance, voting] @ np.sign(
            svms.decide(spectra, self.svms[appearance, voting].tolist())
        )
        return scores

    def agreement(self, appearance: int, scores: Floats) -> float:
        """The share of the expected histogram that these scores fill."""
        expected = self.signatures[appearance] * self.responses[appearance]
        return float(np.minimum(histogram(scores), expected).sum() / max(expected.sum(), 1e-6))

    def misfit(self, appearance: int, scores: Floats) -> float:
        """1 at the limit."""
        return (1 - self.agreement(appearance, scores)) / (1 - float(self.least_agreements[appearance]))

    def refused(self, svms: Svms, appearance: int, spectra: Floats, inside: Mask) -> Mask:
        """The pixels of a piece's box that are far less surely of this appearance's material than most of it."""
        refused = np.zeros(inside.shape, np.uint8)
        decisions = svms.decide(spectra[inside], [int(self.svms[appearance, 0])])[0]
        refused[inside] = decisions < max(0, LESS_SURE * float(np.median(decisions)))
        return refused


def histogram(scores: Floats) -> Floats:
    """Smoothed, over `BINS`. Its area is the share of the scores that are 1 or more."""
    spread = np.exp(-0.5 * ((scores[scores >= 1, None] - BINS) / SMOOTHING) ** 2)
    counts: Floats = (spread / spread.sum(axis=1, keepdims=True)).sum(axis=0) / len(scores)
    return counts


def largest_patch(mask: Mask) -> Mask:
    count, labels, boxes, _ = cv2.connectedComponentsWithStats(mask, connectivity=4)
    return mask if count == 1 else (labels == 1 + boxes[1:, cv2.CC_STAT_AREA].argmax()).view(np.uint8)
