"""How the colour of one appearance differs from tablet to tablet, and which of an item's captures share one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from models.arrays import Floats, Indices
from models.pouch.backdrop import Backdrop
from tools.teach.pouch.lessons import Lesson

# What is assumed until captures say otherwise, as standard deviations. With one capture a type it is all there is.
USUAL_COLOUR = (0.06, 0.012, 0.06, 0.025)  # log brightness and log hue, and the span of each
USUAL_WEIGHT = 10  # captures
USUAL_FLOOR = 0.15  # of its variance stays: a library is taken on one day, from one lot

TONE_SPREAD = 0.08  # of a span: where two colours meet, a quantile can slide
DARK_NOISE, GROUND_LIGHT = 0.0015, 0.007  # of white, and of the ground: what blurs a band in which a tablet is dark
TAIL = 3.5  # standard deviations beyond a typical distance: real tablets stray further than Gaussian ones
ANOTHER_LOOK = 1.5  # colour limits
OWN_WEIGHT = 3  # captures: how slowly an appearance's own scatter widens its limits
HELD_OUT_QUANTILE, HEADROOM = 0.95, 1.3  # a limit lies this far beyond that share; the rest may be spoilt captures


@dataclass(frozen=True)
class ColourVariation:
    covariance: Floats
    """Of `colour_of`."""

    stray_light: Floats
    limit: Floats
    """In standard deviations."""

    def around(self, colour: Floats) -> Floats:
        """The covariance for one colour: wider for a capsule's two tones, and in dark bands."""
        middle, span = np.split(colour, 2)
        level = np.exp(middle[0] + np.append(0, middle[1:]))
        return np.asarray(
            self.covariance + np.diag(np.tile((TONE_SPREAD * span) ** 2 + (self.stray_light / level) ** 2, 2))
        )

    def fit(self, colours: Floats) -> tuple[Floats, Floats]:
        """An appearance's colour from those of its captures, and the whitening of a new tablet's difference from it."""
        colour, count = colours.mean(axis=0), len(colours)
        scatter = (colours - colour).T @ (colours - colour) / (count + OWN_WEIGHT)
        return colour, np.linalg.inv(np.linalg.cholesky(self.around(colour) * (1 + 1 / count) + scatter))


def measure_colour_variation(items: Sequence[Sequence[Lesson]], backdrop: Backdrop) -> tuple[ColourVariation, Floats]:
    """And the distance of each capture from its appearance as the others alone describe it.

    Appearances depend on the variation, and it is measured within appearances, so the two are found in turn.
    """
    usual = np.diag(np.repeat(USUAL_COLOUR, [1, len(backdrop.white)] * 2) ** 2)
    stray_light = np.array([DARK_NOISE + GROUND_LIGHT * np.median(backdrop.empty)])
    variation = ColourVariation(2 * usual, stray_light, np.array([np.sqrt(len(usual)) + TAIL]))
    for _ in range(3):
        groups = [_colours(group) for lessons in items for group in appearances(lessons, variation)]
        strays = [(rows - rows.mean(axis=0)) * np.sqrt(len(rows) / (len(rows) - 1)) for rows in groups if len(rows) > 1]
        variation = replace(
            variation, covariance=_pooled(np.concatenate([usual[:0], *strays]), variation.covariance, usual)
        )
    held_out = []
    for rows in groups:
        for index in range(len(rows) if len(rows) > 1 else 0):
            colour, whitening = variation.fit(np.delete(rows, index, axis=0))
            held_out.append(float(np.linalg.norm(whitening @ (rows[index] - colour))))
    return replace(variation, limit=np.array([limit_beyond(held_out, variation.limit[0])])), np.array(held_out)


def limit_beyond(held_out: Sequence[float] | Floats, least: float) -> float:
    """A limit that nearly all held-out captures keep. Too few of them cannot show a tail, so it is at least `least`."""
    return (
        max(least, HEADROOM * float(np.quantile(held_out, HELD_OUT_QUANTILE, method="lower")))
        if len(held_out)
        else least
    )


def appearances(lessons: Sequence[Lesson], variation: ColourVariation) -> list[list[Lesson]]:
    colours = _colours(lessons)
    whitened = colours @ np.linalg.cholesky(np.linalg.inv(variation.around(np.median(colours, axis=0))))
    return [[lessons[row] for row in rows] for rows in clusters(whitened, ANOTHER_LOOK * variation.limit[0], "single")]


def clusters(points: Floats, apart: float, method: str) -> list[Indices]:
    """The rows of each, largest first."""
    labels = fcluster(linkage(points, method), apart, "distance") if len(points) > 1 else np.ones(1)
    return sorted((np.flatnonzero(labels == label) for label in np.unique(labels)), key=len, reverse=True)


def _colours(lessons: Sequence[Lesson]) -> Floats:
    return np.array([lesson.piece.colour for lesson in lessons])


def _pooled(strays: Floats, covariance: Floats, usual: Floats) -> Floats:
    """A robust covariance: an odd capture must not loosen every item's limit."""
    for _ in range(4):
        squares = ((strays @ np.linalg.inv(covariance)) * strays).sum(axis=1)
        weights = 1 / np.maximum(1, squares / (1.5 * len(usual)))
        covariance = ((strays.T * weights) @ strays + USUAL_WEIGHT * usual) / (len(strays) + USUAL_WEIGHT)
        covariance += USUAL_FLOOR * usual
    return covariance
