"""One appearance as a row of the stock: its colour, and its silhouettes lying flat, on edge and halved."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from models.pouch.arrays import Floats, Polygon
from models.pouch.silhouette import AREA, ASYMMETRY, ELONGATION, NOTCH, shape_of
from models.pouch.stock import Stock, readings
from tools.teach.tablets.ensemble import FOLDS, PIXELS, Samples
from tools.teach.tablets.library import Lesson
from tools.teach.tablets.variation import ON_EDGE, Variation, clusters

MOST_SEEN_POSES, MOST_HALVED_POSES = 6, 2
ANOTHER_POSE = 0.17  # of log area
HALF_CUTS = np.linspace(0, np.pi / 2, 4)  # from across the tablet to along it
THICKNESSES = (0.36, 0.45, 0.55, 0.68)  # of the width: a tablet may stand on edge although no capture showed it so
EDGE_LENGTHS = (1, 0.85)  # of the length: the thin ends of a domed tablet are lost in its shadow
POSES = MOST_SEEN_POSES + len(THICKNESSES) * len(EDGE_LENGTHS)
EDGE_SPREAD = np.array([0.03, 0.06, 0.08, 0])
HALF_SPREAD = np.array([0.05, 0.08, 0.13, 0.1])  # tablets do not break evenly
PIXEL_SPREAD = np.array([0.8, 0.6, 1.3])  # what an outline's pixel of doubt does to a shape one pixel across
NOTCH_SPREAD = (0.15, 0.006)  # pixels, and of the tablet's size
BLUNTED_AREA = 35  # pixels: the lens rounds the corners of a half this small, which halves its asymmetry
SMALLEST_FRAGMENT, NOISE_AREA = 0.05, 6  # of the tablet, and pixels beyond that
RAREST_EDGE = 0.01
SECOND_EDGE = 0.1  # how much less likely a guessed edge is, once a real one has been seen
HELD_OUT_APPEARANCES, HELD_OUT_CAPTURES = 30, 3


class _Pose(NamedTuple):
    shape: Floats
    spread: Floats
    chance: float


def describe(item: str, lessons: Sequence[Lesson], variation: Variation) -> Stock:
    colours, count = np.array([lesson.colour for lesson in lessons]), len(lessons)
    colour = colours.mean(axis=0)
    covariance = variation.around(colour) * (1 + 1 / count) + (colours - colour).T @ (colours - colour) / (count + 3)
    poses = [[each[index % len(each)] for index in range(POSES)] for each in _poses(lessons, variation)]
    shapes, spreads, chances = (np.array([[pose[field] for pose in each] for each in poses]) for field in range(3))
    rarity = 2 * np.log(spreads / variation.shape)[..., :NOTCH].sum(axis=2) - 2 * np.log(chances)
    rarity += np.linalg.slogdet(covariance)[1] - np.linalg.slogdet(variation.colour)[1]

    def row(values: Floats | float) -> Floats:
        return np.array([values], np.float32)

    return Stock(
        items=np.array([item]),
        captures=np.array([count]),
        colours=row(colour),
        colour_whitening=row(np.linalg.inv(np.linalg.cholesky(covariance))),
        colour_limit=row(variation.colour_limit),
        shapes=row(shapes),
        shape_spreads=row(spreads),
        rarity=row(rarity),
        speck_areas=row(SMALLEST_FRAGMENT * np.exp(shapes[..., AREA].max()) + NOISE_AREA),
        twins=np.array([-1]),
        pictures=sorted(lessons, key=lambda lesson: lesson.shape[AREA])[2 * count // 3].picture[None],
    )


def samples_of(lessons: Sequence[Lesson], variation: Variation) -> Samples:
    """Neighbouring captures share a fold, since they often show one tablet in one place."""
    pixel, count = np.arange(PIXELS), len(lessons)
    capture = pixel * 37 % PIXELS * count // PIXELS  # a stride that deals bright and dark pixels to every capture
    folds = capture * min(FOLDS, count) // count if count > 1 else pixel % 2
    spectra = np.array([lesson.spectra for lesson in lessons])[capture, pixel]
    # A few tablets do not show how tablets vary, so each pixel is moved as another tablet's might be.
    size = 1 + spectra.shape[1]
    moves = np.random.default_rng(0).multivariate_normal(np.zeros(size), variation.colour[:size, :size], PIXELS)
    return Samples((spectra + moves[:, :1] + moves[:, 1:]).astype(np.float32)[None], folds[None].astype(np.int8))


def held_out_score(groups: Sequence[Sequence[Lesson]], variation: Variation) -> float | None:
    """The median score of a pouch of three tablets, from tablets that their appearances were described without."""
    held_out = [
        readings(describe("", [*group[:held], *group[held + 1 :]], variation), lesson.colour, lesson.shape, 0)[0]
        for group in [group for group in groups if len(group) > 1][:HELD_OUT_APPEARANCES]
        for held, lesson in enumerate(group[:HELD_OUT_CAPTURES])
    ]
    return float(np.quantile([each.strangeness for each in held_out], 0.5 ** (1 / 3))) if held_out else None


def _poses(lessons: Sequence[Lesson], variation: Variation) -> tuple[list[_Pose], list[_Pose]]:
    """Those of a whole tablet, the commonest first, and those of a half."""
    seen = np.array([lesson.shape for lesson in lessons])
    groups = clusters(seen[:, [AREA, ELONGATION]] * [1, 0.5], ANOTHER_POSE, "average")[:MOST_SEEN_POSES]
    scatter = sum(((seen[rows] - seen[rows].mean(axis=0)) ** 2).sum(axis=0) for rows in groups)
    variance = 0.8 * variation.shape**2 + scatter / (len(seen) - len(groups) + 3)

    variance[NOTCH] = min(variance[NOTCH], 2 * variation.shape[NOTCH] ** 2)  # or a fragment could hide beside it

    def pose(shape: Floats, captures: int, chance: float, spread: Floats | float = 0) -> _Pose:
        side = np.exp(shape[AREA] / 2)
        pixels = np.append(PIXEL_SPREAD / side, NOTCH_SPREAD[0] + NOTCH_SPREAD[1] * side)
        return _Pose(shape, np.sqrt(variance * (1 + 1 / captures) + pixels**2 + np.square(spread)), chance)

    wholes = [pose(seen[rows].mean(axis=0), len(rows), len(rows) / len(groups[0])) for rows in groups]
    flat = max(wholes, key=lambda each: each.shape[AREA]).shape
    on_edge, taught = variation.edge_counts
    edge_chance = max(RAREST_EDGE, (on_edge + 0.2) / (taught + 1))
    edge_seen = any(each.shape[AREA] < flat[AREA] - ON_EDGE for each in wholes)
    edges = []
    for thickness, length in product(THICKNESSES, EDGE_LENGTHS):
        shape = np.array([np.log(1.08 * thickness * length), np.log(length / thickness), 0, 0]) + flat
        shape[ASYMMETRY] = 0.15  # an edge is squarer than a face, hence the 8%, and symmetric whatever the face is
        edges.append(pose(shape, len(seen), edge_chance * (SECOND_EDGE if edge_seen else 1), EDGE_SPREAD))
    halves = []
    for rows, whole in list(zip(groups, wholes, strict=True))[:MOST_HALVED_POSES]:
        typical = lessons[rows[np.abs(seen[rows] - whole.shape)[:, :NOTCH].sum(axis=1).argmin()]]
        for cut in HALF_CUTS:
            shape = shape_of(_halved(typical.outline, cut))
            shape[AREA], shape[NOTCH] = whole.shape[AREA] - np.log(2), whole.shape[NOTCH]
            shape[ASYMMETRY] /= 1.1 + BLUNTED_AREA / np.exp(shape[AREA])
            chance = whole.chance * (edge_chance if whole.shape[AREA] < flat[AREA] - ON_EDGE else 1)
            halves.append(pose(shape, len(rows), chance, HALF_SPREAD))
    return wholes + edges, halves


def _halved(outline: Polygon, cut: float) -> Polygon:
    centred = outline - outline.mean(axis=0)
    normal = np.linalg.eigh(centred.T @ centred)[1] @ [np.sin(cut), np.cos(cut)]
    return np.asarray(centred - np.outer((centred @ normal).clip(0), normal), np.float32)
