"""The spectral witness: pixel SVMs, their weighted votes, and each appearance's signature (Lynge 2012, section 5)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from models.pouch.arrays import Floats, Indices
from models.pouch.runtime import Graph

GRAPH = "svms.onnx"
BLOCK = 8  # support vectors; an SVM takes whole blocks, so that any choice of SVMs is one dense product
SVMS_AT_ONCE = 12
KERNELS_AT_ONCE = 100_000  # stays in a core's cache
VOTING_PIXELS = 48  # of a piece; more change no verdict
BINS = np.linspace(1, 2, 11, dtype=np.float32)
SMOOTHING = 0.2  # of the score


class Svms:
    """The exported SVMs. Only those that are asked for are evaluated."""

    def __init__(self, graph: bytes, first_blocks: Indices) -> None:
        self._graph, self._first_blocks = Graph(graph), first_blocks

    def decide(self, spectra: Floats, svms: Sequence[int] | Indices) -> Floats:
        """SVMs × pixels: each decision value, less the SVM's threshold."""
        decisions = np.empty((len(svms), len(spectra)), np.float32)
        for first in range(0, len(svms), SVMS_AT_ONCE):
            spans = [np.arange(*self._first_blocks[svm : svm + 2]) for svm in svms[first : first + SVMS_AT_ONCE]]
            blocks = np.concatenate(spans)
            owners = np.eye(len(spans), dtype=np.float32).repeat([len(span) for span in spans], axis=1)
            tile = max(64, KERNELS_AT_ONCE // (BLOCK * len(blocks)) // 16 * 16)
            for start in range(0, len(spectra), tile):
                decisions[first : first + SVMS_AT_ONCE, start : start + tile] = self._graph(
                    spectra=spectra[start : start + tile], blocks=blocks, owners=owners
                )
        return decisions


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
    first_blocks: Indices
    """Where each SVM starts in the graph, and where the last one ends."""

    def scores(self, svms: Svms, appearance: int, spectra: Floats) -> Floats:
        """From −2 to 2 for each pixel."""
        voting = self.weights[appearance] != 0
        scores: Floats = self.weights[appearance, voting] @ np.sign(svms.decide(spectra, self.svms[appearance, voting]))
        return scores

    def agreement(self, appearance: int, scores: Floats) -> float:
        """The share of the expected histogram that these scores fill."""
        expected = self.signatures[appearance] * self.responses[appearance]
        return float(np.minimum(histogram(scores), expected).sum() / max(expected.sum(), 1e-6))

    def misfit(self, appearance: int, scores: Floats) -> float:
        """1 at the limit."""
        return (1 - self.agreement(appearance, scores)) / (1 - float(self.least_agreements[appearance]))


def histogram(scores: Floats) -> Floats:
    """Smoothed, over `BINS`. Its area is the share of the scores that are 1 or more."""
    spread = np.exp(-0.5 * ((scores[scores >= 1, None] - BINS) / SMOOTHING) ** 2)
    counts: Floats = (spread / spread.sum(axis=1, keepdims=True)).sum(axis=0) / len(scores)
    return counts
