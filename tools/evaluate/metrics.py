"""How well scores tell good parts from bad, and how sure those figures are."""

import math
from statistics import NormalDist
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Scores: TypeAlias = ArrayLike
"""At least one score. A part that could not be inspected ranks as infinity."""

Interval: TypeAlias = tuple[float, float]

CONFIDENCE = 0.95
_TAIL = (1 - CONFIDENCE) / 2
_BISECTIONS = 50  # to the precision of a float


def auroc(good: Scores, bad: Scores) -> float:
    """The chance that a bad part scores above a good one, with ties counting half."""
    ranked = np.sort(_array(good))
    below, up_to = np.searchsorted(ranked, _array(bad), "left"), np.searchsorted(ranked, _array(bad), "right")
    return float((below + up_to).mean() / (2 * len(ranked)))


def auroc_interval(good: Scores, bad: Scores) -> Interval:
    """The 95% score interval (Newcombe 2006, method 5), which keeps a width when the scores separate fully."""
    area, goods, bads = auroc(good, bad), len(_array(good)), len(_array(bad))
    z = NormalDist().inv_cdf(1 - _TAIL)

    def plausible(true: float) -> bool:
        spread = 1 + ((goods + bads) / 2 - 1) * ((1 - true) / (2 - true) + true / (1 + true))
        return (area - true) ** 2 <= z**2 * true * (1 - true) * spread / (goods * bads)

    def edge(inside: float, outside: float) -> float:
        for _ in range(_BISECTIONS):
            middle = (inside + outside) / 2
            inside, outside = (middle, outside) if plausible(middle) else (inside, middle)
        return inside

    return edge(area, 0), edge(area, 1)


def separation(good: Scores, bad: Scores) -> float:
    """D: the distance between two sets of finite scores, in mean standard deviations (Možina et al., eq. 9)."""
    good, bad = _array(good), _array(bad)
    distance, spread = float(abs(good.mean() - bad.mean())), float(good.std() + bad.std()) / 2
    return distance / spread if spread else math.inf if distance else 0.0


def rate_interval(hits: int, total: int) -> Interval:
    """The exact (Clopper-Pearson) 95% interval, which never claims more than a small sample shows."""
    from scipy.special import betaincinv  # the beta distribution's quantiles; `scipy.stats` takes far longer to import

    misses = total - hits
    low = float(betaincinv(hits, misses + 1, _TAIL)) if hits else 0.0
    high = float(betaincinv(hits + 1, misses, 1 - _TAIL)) if misses else 1.0
    return low, high


def trade_off(good: Scores, bad: Scores) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The shares falsely rejected and caught, at every threshold from the highest down."""
    good, bad = np.sort(_array(good)), np.sort(_array(bad))
    thresholds = np.unique(np.concatenate([good, bad]))[::-1]
    rejected, caught = (np.append(0, 1 - np.searchsorted(scores, thresholds) / len(scores)) for scores in (good, bad))
    return rejected, caught


def _array(scores: Scores) -> NDArray[np.float64]:
    return np.asarray(scores, np.float64)
