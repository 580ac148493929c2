"""One pixel SVM: fitted, pruned and tuned by cross-validation (Lynge 2012, sections 4.3.5 and 5.3)."""

from dataclasses import dataclass, replace

import numpy as np
from sklearn import config_context
from sklearn.svm import SVC

from models.arrays import Floats, Indices

SIGMAS = (32, 8, 2)  # for each band, in squared standard deviations of a tablet's pixels
PRUNINGS = (0.9, 0.3)  # d
THRESHOLDS = np.array([0, -0.2, 0.2, -0.4, 0.4, 0.6])
SOFT_MARGIN, HARD_MARGIN = 3.0, 1e4  # C
FAR_MARGIN = 0.05  # a spectrum far from all that was taught falls this much below the threshold
GOOD_ENOUGH = 0.005  # of F; the candidates stand simplest first, and a later one must gain more than this


@dataclass(frozen=True)
class Svm:
    vectors: Floats
    coefficients: Floats
    intercept: float
    sigma: float
    threshold: float = 0

    held_out_recall: float = 0
    trust: tuple[float, float] = (1, 1)
    """The chance that a held-out pixel is positive given a vote for, and negative given a vote against."""

    @classmethod
    def of(cls, fitted: SVC) -> "Svm":
        return cls(fitted.support_vectors_, fitted.dual_coef_[0], float(fitted.intercept_[0]), 0.5 / fitted.gamma)

    def decide(self, pixels: Floats) -> Floats:
        squares = (pixels**2).sum(axis=1)[:, None] - 2 * pixels @ self.vectors.T + (self.vectors**2).sum(axis=1)
        decisions: Floats = np.exp(squares / (-2 * self.sigma)) @ self.coefficients + self.intercept
        return decisions


def f_score(precision: Floats, recall: Floats, beta: float) -> Floats:
    score: Floats = (1 + beta**2) * precision * recall / np.maximum(beta**2 * precision + recall, 1e-9)
    return score


def fit(pixels: Floats, positive: Indices, sigma: float, cost: float) -> Svm:
    with config_context(assume_finite=True, skip_parameter_validation=True):
        return Svm.of(SVC(C=cost, gamma=0.5 / sigma, tol=0.01).fit(pixels, positive))


def pruned(soft: Svm, pixels: Floats, positive: Indices, pruning: float) -> Svm:
    """Separable case approximation: a hard margin through the samples with y·f(x) ≥ d."""
    clear = np.where(positive, 1, -1) * soft.decide(pixels) >= pruning
    if positive[clear].all() or not positive[clear].any():
        return soft  # the classes lie on top of each other
    return fit(pixels[clear], positive[clear], soft.sigma, HARD_MARGIN)


def tune(pixels: Floats, positive: Indices, folds: Indices, beta: float) -> Svm:
    """The SVM whose σ, d and threshold give the best Fβ on held-out folds."""
    best_score, best = -1.0, (0.0, 0.0, 0.0, positive)
    for sigma in np.multiply(SIGMAS, pixels.shape[1]):
        decisions = np.empty((len(PRUNINGS), len(pixels)))
        for fold in np.unique(folds):
            held, taught = folds == fold, (pixels[folds != fold], positive[folds != fold])
            soft = fit(*taught, sigma, SOFT_MARGIN)
            decisions[:, held] = [pruned(soft, *taught, pruning).decide(pixels[held]) for pruning in PRUNINGS]
        for pruning, held_out in zip(PRUNINGS, decisions, strict=True):
            votes = held_out > THRESHOLDS[:, None]
            hits = (votes & positive).sum(axis=1)
            scores = f_score(hits / np.maximum(votes.sum(axis=1), 1), hits / positive.sum(), beta)
            for threshold, vote, score in zip(THRESHOLDS, votes, scores, strict=True):
                if score > best_score + GOOD_ENOUGH:
                    best_score, best = score, (sigma, pruning, threshold, vote)
        if best_score >= 1 - GOOD_ENOUGH:
            break
    sigma, pruning, threshold, vote = best
    svm = pruned(fit(pixels, positive, sigma, SOFT_MARGIN), pixels, positive, pruning)
    trust = tuple(
        float(((side & truth).sum() + 1) / (side.sum() + 2)) for side, truth in ((vote, positive), (~vote, ~positive))
    )
    return replace(svm, threshold=float(threshold), held_out_recall=float(vote[positive].mean()), trust=trust)  # type: ignore[arg-type]
