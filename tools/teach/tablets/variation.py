"""How tablets of one appearance differ on a rig, and which of an item's captures share an appearance."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from models.pouch.arrays import Floats, Indices
from models.pouch.backdrop import Backdrop
from models.pouch.silhouette import AREA
from tools.teach.tablets.library import Lesson

# What is assumed until captures say otherwise, as standard deviations. With one capture a type it is all there is.
USUAL_COLOUR = (0.06, 0.012, 0.06, 0.025)  # log brightness and log hue, and the span of each
USUAL_SHAPE = np.array([0.03, 0.03, 0.08, 0.2])
USUAL_WEIGHT = 10  # captures
USUAL_FLOOR = 0.15  # of its variance stays: a library is taken on one day, from one lot

TONE_SPREAD = 0.08  # of a span: where two colours meet, a quantile can slide
DARK_NOISE, GROUND_LIGHT = 0.0015, 0.007  # of white, and of the ground: what blurs a band in which a tablet is dark
TAIL = 3.5  # standard deviations beyond a typical distance: real tablets stray further than Gaussian ones
ANOTHER_LOOK = 1.5  # colour limits
ON_EDGE = 0.25  # of log area below the flat pose


@dataclass(frozen=True)
class Variation:
    colour: Floats
    """The covariance of `colour_of`."""

    shape: Floats
    """The standard deviations of `shape_of`."""

    stray_light: Floats
    edge_counts: Indices
    """How many of the library's tablets stood on edge, and how many there were."""

    @property
    def colour_limit(self) -> float:
        """In standard deviations."""
        return float(np.sqrt(len(self.colour)) + TAIL)

    def around(self, colour: Floats) -> Floats:
        """The covariance for one colour: wider for a capsule's two tones, and in dark bands."""
        middle, span = np.split(colour, 2)
        level = np.exp(middle[0] + np.append(0, middle[1:]))
        return np.asarray(
            self.colour + np.diag(np.tile((TONE_SPREAD * span) ** 2 + (self.stray_light / level) ** 2, 2))
        )


def measure_variation(items: Sequence[Sequence[Lesson]], backdrop: Backdrop) -> Variation:
    """Appearances depend on the variation, and it is measured within appearances, so the two are found in turn."""
    bands = items[0][0].spectra.shape[1]
    usual = np.diag(np.repeat(USUAL_COLOUR, [1, bands, 1, bands]) ** 2)
    stray_light = np.array([DARK_NOISE + GROUND_LIGHT * np.median(backdrop.empty)])
    variation = Variation(2 * usual, USUAL_SHAPE, stray_light, np.zeros(2, int))
    for _ in range(3):
        groups = [group for lessons in items for group in appearances(lessons, variation)]
        strays = _strays([np.array([lesson.colour for lesson in group]) for group in groups])
        colour = variation.colour
        for _ in range(4):  # an odd capture must not loosen every item's limit
            squares = ((strays @ np.linalg.inv(colour)) * strays).sum(axis=1)
            weights = 1 / np.maximum(1, squares / (1.5 * len(usual)))
            colour = ((strays.T * weights) @ strays + USUAL_WEIGHT * usual) / (len(strays) + USUAL_WEIGHT)
            colour += USUAL_FLOOR * usual
        shapes = [np.array([lesson.shape for lesson in group]) for group in groups]
        flat = [each[each[:, AREA] > np.quantile(each[:, AREA], 0.75) - ON_EDGE] for each in shapes]
        squares = _strays(flat) ** 2
        squares = np.minimum(squares, 9 * (squares.sum(axis=0) + USUAL_SHAPE**2) / (len(squares) + 1))
        shape = np.sqrt((squares.sum(axis=0) + USUAL_WEIGHT * USUAL_SHAPE**2) / (len(squares) + USUAL_WEIGHT))
        count = sum(map(len, shapes))
        variation = Variation(colour, shape, stray_light, np.array([count - sum(map(len, flat)), count]))
    return variation


def appearances(lessons: Sequence[Lesson], variation: Variation) -> list[list[Lesson]]:
    colours = np.array([lesson.colour for lesson in lessons])
    whitened = colours @ np.linalg.cholesky(np.linalg.inv(variation.around(np.median(colours, axis=0))))
    return [
        [lessons[row] for row in rows] for rows in clusters(whitened, ANOTHER_LOOK * variation.colour_limit, "single")
    ]


def clusters(points: Floats, apart: float, method: str) -> list[Indices]:
    """The rows of each, largest first."""
    labels = fcluster(linkage(points, method), apart, "distance") if len(points) > 1 else np.ones(1)
    return sorted((np.flatnonzero(labels == label) for label in np.unique(labels)), key=len, reverse=True)


def _strays(groups: Sequence[Floats]) -> Floats:
    """Each row's difference from its group's mean, scaled up for what the mean took from it."""
    strays = [(rows - rows.mean(axis=0)) * np.sqrt(len(rows) / (len(rows) - 1)) for rows in groups if len(rows) > 1]
    return np.concatenate([groups[0][:0], *strays])
