"""Teaches the SVMs, measures how they overlap, and weights their votes (Lynge 2012, sections 5.2 to 5.6)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.distance import cdist

from models.arrays import Floats, Indices
from models.pouch.svms import SvmInputs, Svms, Votes, histogram
from tools.teach.parallel import in_processes
from tools.teach.pouch.graphs import svm_graph
from tools.teach.pouch.svm import FAR_MARGIN, Svm, tune

PIXELS = 96  # of an appearance, and as many again against it
FOLDS = 3
FAVOUR_PRECISION = 0.44  # β: a pixel that votes for a type should be particular to it
NEIGHBOURS = 6  # the appearances nearest in spectrum give half of the pixels against
CLOSE_RESPONSE = 0.25  # of the diagonal
MOST_PAIRS = 3  # for one appearance
MEASURED_AT_ONCE = 20  # appearances, which bounds the memory
EVERYTHING = -1
AGREEMENT_SHARE = 0.22  # of the worst taught fold's
ALIKE = 3.5  # standard deviations: spectra that are nearer cannot be told apart, so they are not set against each other
UNKNOWN_DISTANCES = (5, 9)  # and at which made-up spectra close an SVM's boundary where no other item does

Pair = tuple[int, int]
"""The appearance that an SVM is for, and the one it is against, or EVERYTHING."""

GROUND: Pair = (EVERYTHING, EVERYTHING)
"""The SVM for the film and its print, which comes first in the graph."""


@dataclass(frozen=True)
class PixelSpace:
    """Standard coordinates for log spectra, and in them the bare ground and how it may change."""

    centre: Floats
    whitening: Floats
    ground: Floats
    tints: Floats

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
    pairs = sorted({(min(pair), max(pair)) for pair in _close_pairs(ensemble, items, centres)})
    lacking = [pair for pair in pairs if pair not in svms]
    positive = np.arange(2 * PIXELS) < PIXELS
    duels = [(np.concatenate(pixels[list(pair)]), positive, samples.folds[list(pair)].ravel(), 1.0) for pair in lacking]
    svms = svms | dict(zip(lacking, in_processes(tune, duels, "Teaching the pairs"), strict=True))
    return Ensemble(
        {pair: svms[pair] for pair in [GROUND, *((own, EVERYTHING) for own in range(count)), *pairs]}, responses
    )


def _against_everything(
    own: int, pixels: Floats, folds: Indices, items: Indices, centres: Floats, space: PixelSpace
) -> tuple[Floats, Indices, Indices]:
    """A balanced sample. A fair draw among hundreds would miss the types that matter, so the nearest get a third."""
    rng = np.random.default_rng(own)
    distances = np.linalg.norm(centres - centres[own], axis=1)
    others = np.array([other for other in np.argsort(distances) if items[other] != items[own]], int)
    nearest = others[distances[others] > ALIKE][:NEIGHBOURS]
    sources = [each.reshape(-1, pixels.shape[2]) for each in (pixels[nearest], pixels[others], space.ground)]
    return _balanced(rng, pixels[own], folds[own], sources)


def _balanced(
    rng: np.random.Generator, own: Floats, folds: Indices, sources: Sequence[Floats]
) -> tuple[Floats, Indices, Indices]:
    """The pixels, and as many against them: from each source, and made up. Those that look like them are left out."""
    directions = rng.normal(size=(4 * len(own), own.shape[1]))
    directions *= rng.uniform(*UNKNOWN_DISTANCES, (len(directions), 1)) / np.linalg.norm(directions, axis=1)[:, None]
    drawn = [rng.choice(source, len(own)) for source in sources if len(source)] + [np.tile(own, (4, 1)) + directions]
    *known, unknown = (each[cdist(each, own).min(axis=1) > ALIKE] for each in drawn)
    against = np.concatenate([*(each[: len(own) // 6] for each in known), unknown])[: len(own)]
    positive = np.arange(len(own) + len(against)) < len(own)
    return np.concatenate([own, against]), positive, np.append(folds, np.arange(len(against)) % (folds.max() + 1))


def ground_svm(space: PixelSpace, tablets: Floats) -> Svm:
    """For how the bare ground may differ from the empty rig, against how a tablet's material would."""
    changes = space.standard(tablets.reshape(-1, tablets.shape[2])) - space.ground.mean(axis=0)
    folds = np.arange(len(space.tints)) % FOLDS
    return _tune_alone(*_balanced(np.random.default_rng(0), space.tints, folds, [changes]))


def _tune_alone(pixels: Floats, positive: Indices, folds: Indices) -> Svm:
    svm = tune(pixels, positive, folds, FAVOUR_PRECISION)
    return replace(svm, threshold=max(svm.threshold, min(svm.intercept + FAR_MARGIN, 0.5)))


def _close_pairs(ensemble: Ensemble, items: Indices, centres: Floats) -> list[Pair]:
    """Those that an SVM against everything confuses, though their pixels differ. The faces part the rest."""
    overlaps = np.where((items[:, None] == items) | (cdist(centres, centres) < ALIKE), 0, ensemble.overlaps)
    closest = np.argsort(-overlaps, axis=1, kind="stable")[:, :MOST_PAIRS]
    return [
        (own, int(rival)) for own, row in enumerate(closest) for rival in row if overlaps[own, rival] >= CLOSE_RESPONSE
    ]


def export(ensemble: Ensemble, space: PixelSpace, samples: Samples, items: Indices) -> tuple[bytes, SvmInputs, Votes]:
    """The graph, and the votes with the signatures that this very graph gives. They have no patch limits yet."""
    graph, inputs = svm_graph(list(ensemble.svms.values()), space.centre, space.whitening)
    number = {pair: index for index, pair in enumerate(ensemble.svms)}
    ballots = [[(number[own, EVERYTHING], ensemble.svms[own, EVERYTHING].trust[0])] for own in range(len(items))]
    for own, rival in _close_pairs(ensemble, items, np.median(space.standard(samples.spectra), axis=1)):
        pair = min(own, rival), max(own, rival)
        trust_for, trust_against = ensemble.svms[pair].trust
        ballots[own].append((number[pair], trust_for if own < rival else -trust_against))
    svms, weights = np.zeros((len(items), 1 + MOST_PAIRS), np.int64), np.zeros((len(items), 1 + MOST_PAIRS), np.float32)
    for own, ballot in enumerate(ballots):
        svms[own, : len(ballot)], weights[own, : len(ballot)] = zip(*ballot, strict=True)
        weights[own, 1:] /= max(1, len(ballot) - 1)
    weights *= 2 / np.abs(weights).sum(axis=1, keepdims=True)

    nothing = np.empty(0)
    votes, exported = Votes(svms, weights, nothing, nothing, nothing, nothing), Svms(graph, inputs)
    scores = [votes.scores(exported, own, spectra) for own, spectra in enumerate(samples.spectra)]
    histograms = np.array([histogram(each) for each in scores])
    responses = histograms.sum(axis=1)
    votes = replace(votes, signatures=histograms / np.maximum(responses, 1e-6)[:, None], responses=responses)
    worst = [
        min(votes.agreement(own, scores[own][folds == fold]) for fold in np.unique(folds))
        * ensemble.svms[own, EVERYTHING].held_out_recall
        for own, folds in enumerate(samples.folds)
    ]
    return graph, inputs, replace(votes, least_agreements=AGREEMENT_SHARE * np.array(worst))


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
