"""Each item's appearances, and how far a tablet may stray from them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from models.pouch.arrays import Floats, Indices, Polygon
from models.pouch.silhouette import AREA, ASYMMETRY, ELONGATION, NOTCH, shape_of
from models.pouch.stock import Stock
from tools.teach.tablets.library import Lesson

POSES = 16
HALF_TURNS = np.linspace(0, np.pi, 6, endpoint=False)
THICKNESSES = np.array([0.36, 0.45, 0.55, 0.68])
P = dict(tone=0.08, dark=0.004, lim=4.5, own=1.0, edge=4.0, halfrar=3.0, sep=12, szf=1.0)


@dataclass(frozen=True)
class Variation:
    """How tablets of one appearance differ on this rig, pooled over the library."""

    colour: Floats
    shape: Floats
    colour_limit: Floats


def measure_variation(items: Sequence[Sequence[Lesson]]) -> Variation:
    bands = items[0][0].spectra.shape[1]
    prior = np.diag(np.repeat([0.06, 0.014, 0.06, 0.02], [1, bands, 1, bands]) ** 2)
    shape_prior = np.array([0.03, 0.03, 0.08, 0.2])
    variation = Variation(prior * 2, shape_prior * 2, np.array([np.sqrt(len(prior)) + P["lim"]]))
    for _ in range(3):
        groups = [group for lessons in items for group in appearances(lessons, variation)]
        strays = np.concatenate(
            [np.empty((0, len(prior)))]
            + [_strays([each.colour for each in group]) for group in groups if len(group) > 1]
        )
        covariance = variation.colour
        for _ in range(4):
            squares = ((strays @ np.linalg.inv(covariance)) * strays).sum(axis=1)
            weights = np.minimum(1, 1.5 * len(prior) / np.maximum(squares, 1e-9))
            covariance = ((strays.T * weights) @ strays + 10 * prior) / (len(strays) + 10) + 0.15 * prior
        shapes = []
        for group in groups:
            s = np.array([e.shape for e in group])
            s = s[s[:, AREA] > np.quantile(s[:, AREA], 0.75) - 0.2]
            if len(s) > 1:
                shapes.append(_strays(s))
        shapes = np.concatenate([np.empty((0, 4))] + shapes)
        spread = np.sqrt(((shapes**2).sum(0) + 10 * shape_prior**2) / (len(shapes) + 10))
        variation = Variation(covariance, spread, variation.colour_limit)
    return variation


def _strays(rows) -> Floats:
    rows = np.array(rows)
    return (rows - rows.mean(axis=0)) * np.sqrt(len(rows) / (len(rows) - 1))


def _covariance(colour, variation):
    middle, span = np.split(colour, 2)
    level = np.exp(middle[0] + np.append(0, middle[1:]))
    return variation.colour + np.diag(np.tile((P["tone"] * span) ** 2 + (P["dark"] / level) ** 2 * 0.25, 2))


def appearances(lessons: Sequence[Lesson], variation: Variation) -> list[list[Lesson]]:
    if len(lessons) == 1:
        return [list(lessons)]
    colours = np.array([lesson.colour for lesson in lessons])
    whitened = colours @ np.linalg.cholesky(np.linalg.inv(_covariance(np.median(colours, axis=0), variation)))
    labels = fcluster(linkage(whitened, "single"), 1.3 * variation.colour_limit[0], "distance")
    return [
        [lesson for lesson, own in zip(lessons, labels, strict=True) if own == label] for label in np.unique(labels)
    ]


def describe(item: str, lessons: Sequence[Lesson], variation: Variation) -> Stock:
    count = len(lessons)
    colours = np.array([lesson.colour for lesson in lessons])
    colour = colours.mean(axis=0)
    covariance = _covariance(colour, variation) * (1 + 1 / count)
    covariance += P["own"] * (colours - colour).T @ (colours - colour) / (count + 3)
    whitening = np.linalg.inv(np.linalg.cholesky(covariance))
    shapes, spreads, rarity = _poses(lessons, variation)
    rarity += np.linalg.slogdet(covariance)[1] - np.linalg.slogdet(variation.colour)[1]
    picture = max(lessons, key=lambda lesson: lesson.shape[AREA]).picture
    f = lambda a: np.asarray(a, np.float32)[None]
    return Stock(
        np.array([item]),
        np.array([count]),
        f(colour),
        f(whitening),
        f(variation.colour_limit[0]),
        f(shapes),
        f(spreads),
        f(rarity),
        f(0.12 * np.exp(shapes[0, :, AREA].max())),
        np.array([-1]),
        picture[None],
    )


def _poses(lessons, variation):
    seen = np.array([lesson.shape for lesson in lessons])
    labels = fcluster(linkage(seen[:, :2] * [1, 0.5], "average"), 0.17, "distance") if len(seen) > 1 else np.ones(1)
    poses = sorted((np.flatnonzero(labels == label) for label in np.unique(labels)), key=lambda rows: -len(rows))[:4]
    own = sum(((seen[rows] - seen[rows].mean(axis=0)) ** 2).sum(axis=0) for rows in poses) / (
        len(seen) - len(poses) + 2
    )

    def spread(shape, count=1, extra=0):
        side = np.exp(shape[AREA] / 2)
        pixels = np.array([0.8 / side, 0.6 / side, 2.0 / side, 0.15]) * P["szf"]
        return np.sqrt((variation.shape**2 * 0.5 + own) * (1 + 1 / count) + pixels**2 + np.square(extra))

    wholes = [
        (m := seen[rows].mean(axis=0), spread(m, len(rows)), 2 * np.log(len(poses[0]) / len(rows))) for rows in poses
    ]
    flat = max(wholes, key=lambda pose: pose[0][AREA])[0]
    for thickness in THICKNESSES:
        edge = np.array(
            [flat[AREA] + np.log(1.08 * thickness), flat[ELONGATION] - np.log(thickness), 0.15, flat[NOTCH]]
        )
        wholes.append((edge, spread(edge, len(seen), [0.03, 0.03, 0, 0]), P["edge"]))
    halves = []
    for rows, whole in sorted(zip(poses, wholes), key=lambda each: -each[1][0][AREA])[:2]:
        typical = rows[np.abs(seen[rows] - whole[0])[:, :3].sum(axis=1).argmin()]
        for turn in HALF_TURNS:
            half = shape_of(_halved(lessons[typical].outline, turn))
            half[AREA], half[NOTCH] = whole[0][AREA] - np.log(2), whole[0][NOTCH]
            half[ASYMMETRY] *= 0.85
            halves.append(
                (
                    half,
                    spread(half, len(rows), [0.05, 0.08, 0.15, 0.1]),
                    whole[2] + P["halfrar"] * (whole[0][AREA] < flat[AREA] - 0.3),
                )
            )
    out = []
    for forms in wholes, halves:
        forms = [forms[i % len(forms)] for i in range(POSES)]
        a, b, c = (np.array(x) for x in zip(*forms))
        out.append((a, b, c + 2 * np.log(b / variation.shape).sum(1)))
    return (np.array(x) for x in zip(*out))


def _halved(outline: Polygon, turn: float) -> Polygon:
    centred = outline - outline.mean(axis=0)
    axes = np.linalg.eigh(centred.T @ centred)[1]
    direction = axes @ [np.sin(turn), np.cos(turn)]
    along = centred @ direction
    return (centred - np.outer(along.clip(0), direction)).astype(np.float32)
