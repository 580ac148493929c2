"""Teaches the SVMs, measures how they overlap, and weights their votes (Lynge 2012, sections 5.2 to 5.6)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from models.pouch.arrays import Floats, Indices
from models.pouch.ensemble import Layout, Svms, Votes, histogram
from tools.teach.parallel import in_processes
from tools.teach.tablets.graphs import svm_graph
from tools.teach.tablets.svm import FAR_MARGIN, Svm, tune

PIXELS = 96  # of an appearance, and as many again against it
FOLDS = 3
FAVOUR_PRECISION = 0.44  # β: a pixel that votes for a type should be particular to it
NEIGHBOURS = 6  # the appearances nearest in spectrum give half of the pixels against
CLOSE_RESPONSE = 0.25  # of the diagonal
MOST_PAIRS = 3  # for one appearance
MEASURED_AT_ONCE = 20  # appearances, which bounds the memory
EVERYTHING = -1
AGREEMENT_SHARE, AGREEMENT_SLACK = 0.3, 0.2  # of the worst taught fold's: a weak signature then vetoes nothing

Pair = tuple[int, int]
"""The appearance that an SVM is for, and the one it is against, or EVERYTHING."""


@dataclass(frozen=True)
class PixelSpace:
    """Standard coordinates for log spectra, and the bare ground in them."""

    centre: Floats
    whitening: Floats
    ground: Floats

    def standard(self, spectra: Floats) -> Floats:
        standard: Floats = (spectra.astype(np.float64) - self.centre) @ self.whitening
        return standard


@dataclass(frozen=True)
class Samples:
    """Appearances × PIXELS: log spectra, and the fold of each. A capture's pixels share a fold, unless it is alone."""

    spectra: Floats
    folds: Indices


@dataclass(frozen=True)
class Ensemble:
    svms: dict[Pair, Svm]
    responses: Floats
    """The share of each column's pixels that each row's SVM against everything takes for its own."""

    def keeping(self, kept: Indices) -> "Ensemble":
        """Without the other appearances, and renumbered."""
        number = {int(old): new for new, old in enumerate(kept)} | {EVERYTHING: EVERYTHING}
        svms = {(number[a], number[b]): svm for (a, b), svm in self.svms.items() if a in number and b in number}
        return Ensemble(svms, self.responses[np.ix_(kept, kept)])

    @property
    def overlaps(self) -> Floats:
        """The response matrix, each row scaled to its diagonal."""
        overlaps: Floats = self.responses / np.maximum(self.responses.diagonal(), 1 / PIXELS)[:, None]
        return overlaps


def extended(ensemble: Ensemble, space: PixelSpace, samples: Samples, items: Indices) -> Ensemble:
    """With the appearances that `samples` has beyond it. Every old SVM is measured on them, and none is refitted."""
    old, count = len(ensemble.responses), len(items)
    pixels = space.standard(samples.spectra)
    centres = np.median(pixels, axis=1)
    lessons = [_against_everything(own, pixels, samples.folds, items, centres, space) for own in range(old, count)]
    fitted = in_processes(_tune_alone, lessons, "Teaching the SVMs")
    svms = ensemble.svms | {(own, EVERYTHING): svm for own, svm in enumerate(fitted, old)}

    exported = Svms(*svm_graph([svms[own, EVERYTHING] for own in range(count)], space.centre, space.whitening))
    responses = np.pad(ensemble.responses, (0, count - old))
    for first in range(0, count, MEASURED_AT_ONCE):
        last = min(first + MEASURED_AT_ONCE, count)
        rows = range(old if last <= old else 0, count)
        votes = exported.decide(np.concatenate(samples.spectra[first:last]), rows) > 0
        responses[rows, first:last] = votes.reshape(len(rows), last - first, PIXELS).mean(axis=2)

    ensemble = Ensemble(svms, responses)
    pairs = sorted({(min(pair), max(pair)) for pair in _close_pairs(ensemble, items)})
    lacking = [pair for pair in pairs if pair not in svms]
    positive = np.arange(2 * PIXELS) < PIXELS
    duels = [(np.concatenate(pixels[list(pair)]), positive, samples.folds[list(pair)].ravel(), 1.0) for pair in lacking]
    svms = svms | dict(zip(lacking, in_processes(tune, duels, "Teaching the pairs"), strict=True))
    return Ensemble({pair: svms[pair] for pair in [(own, EVERYTHING) for own in range(count)] + pairs}, responses)


def _against_everything(
    own: int, pixels: Floats, folds: Indices, items: Indices, centres: Floats, space: PixelSpace
) -> tuple[Floats, Indices, Indices]:
    """A balanced sample. A fair draw among hundreds would miss the types that matter, so the nearest get half."""
    rng = np.random.default_rng(own)
    others = np.flatnonzero(items != items[own])
    others = others[np.argsort(np.linalg.norm(centres[others] - centres[own], axis=1))]
    rows = (
        np.concatenate([rng.choice(others[:NEIGHBOURS], PIXELS // 2), rng.choice(others, PIXELS // 4)])
        if len(others)
        else others
    )
    columns = rng.integers(PIXELS, size=len(rows))
    ground = space.ground[rng.integers(len(space.ground), size=PIXELS - len(rows))]
    own_folds = folds[own].max() + 1
    against_folds = np.concatenate([folds[rows, columns], np.arange(len(ground))]) % own_folds
    sample = np.concatenate([pixels[own], pixels[rows, columns], ground])
    return sample, np.arange(2 * PIXELS) < PIXELS, np.concatenate([folds[own], against_folds])


def _tune_alone(pixels: Floats, positive: Indices, folds: Indices) -> Svm:
    svm = tune(pixels, positive, folds, FAVOUR_PRECISION)
    return replace(svm, threshold=max(svm.threshold, min(svm.intercept + FAR_MARGIN, 0.5)))


def _close_pairs(ensemble: Ensemble, items: Indices) -> list[Pair]:
    overlaps = np.where(items[:, None] == items, 0, ensemble.overlaps)
    closest = np.argsort(-overlaps, axis=1, kind="stable")[:, :MOST_PAIRS]
    return [
        (own, int(rival)) for own, row in enumerate(closest) for rival in row if overlaps[own, rival] >= CLOSE_RESPONSE
    ]


def export(ensemble: Ensemble, space: PixelSpace, samples: Samples, items: Indices) -> tuple[bytes, Layout, Votes]:
    """The graph, and the votes with the signatures that this very graph gives."""
    graph, layout = svm_graph(list(ensemble.svms.values()), space.centre, space.whitening)
    number = {pair: index for index, pair in enumerate(ensemble.svms)}
    ballots = [[(number[own, EVERYTHING], ensemble.svms[own, EVERYTHING].trust[0])] for own in range(len(items))]
    for own, rival in _close_pairs(ensemble, items):
        pair = min(own, rival), max(own, rival)
        trust_for, trust_against = ensemble.svms[pair].trust
        ballots[own].append((number[pair], trust_for if own < rival else -trust_against))
    svms, weights = np.zeros((len(items), 1 + MOST_PAIRS), np.int64), np.zeros((len(items), 1 + MOST_PAIRS), np.float32)
    for own, ballot in enumerate(ballots):
        svms[own, : len(ballot)], weights[own, : len(ballot)] = zip(*ballot, strict=True)
        weights[own, 1:] /= max(1, len(ballot) - 1)
    weights *= 2 / np.abs(weights).sum(axis=1, keepdims=True)

    nothing = np.empty(0)
    votes, exported = Votes(svms, weights, nothing, nothing, nothing), Svms(graph, layout)
    scores = [votes.scores(exported, own, spectra) for own, spectra in enumerate(samples.spectra)]
    histograms = np.array([histogram(each) for each in scores])
    responses = histograms.sum(axis=1)
    votes = replace(votes, signatures=histograms / np.maximum(responses, 1e-6)[:, None], responses=responses)
    worst = [
        min(votes.agreement(own, scores[own][folds == fold]) for fold in np.unique(folds))
        * responses[own]
        * ensemble.svms[own, EVERYTHING].held_out_recall
        for own, folds in enumerate(samples.folds)
    ]
    return graph, layout, replace(votes, least_agreements=AGREEMENT_SHARE * np.array(worst) - AGREEMENT_SLACK)


@dataclass(frozen=True)
class Packed:
    """An ensemble as plain arrays, which a recipe keeps for the day that an item is added."""

    pairs: Indices
    settings: Floats
    counts: Indices
    vectors: Floats
    coefficients: Floats
    responses: Floats

    @classmethod
    def of(cls, ensemble: Ensemble) -> "Packed":
        svms: Sequence[Svm] = list(ensemble.svms.values())
        return cls(
            np.array(list(ensemble.svms)),
            np.array([(svm.intercept, svm.sigma, svm.threshold, svm.held_out_recall, *svm.trust) for svm in svms]),
            np.array([len(svm.vectors) for svm in svms]),
            np.concatenate([svm.vectors for svm in svms]),
            np.concatenate([svm.coefficients for svm in svms]),
            ensemble.responses,
        )

    def unpacked(self) -> Ensemble:
        vectors, coefficients = (
            np.split(each, np.cumsum(self.counts)[:-1]) for each in (self.vectors, self.coefficients)
        )
        svms = {
            (own, rival): Svm(vectors[index], coefficients[index], intercept, sigma, threshold, recall, (yes, no))
            for index, ((own, rival), (intercept, sigma, threshold, recall, yes, no)) in enumerate(
                zip(self.pairs.tolist(), self.settings.tolist(), strict=True)
            )
        }
        return Ensemble(svms, self.responses)
