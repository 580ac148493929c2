"""Sets the limits of faces, by how their captures fitted when they were held out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from models.arrays import Floats
from models.pictures import as_jpeg
from models.pouch.poses import FORM_FREEDOM, pose_spreads, poses_of
from models.pouch.stock import Faces, packed
from models.tables import joined
from tools.teach.pouch.sorting import Sorted, usual_spreads
from tools.teach.pouch.variation import HELD_OUT_QUANTILE, USUAL_WEIGHT, limit_beyond

LEAST_SPREAD = 0.8  # of the usual spreads stays, since a library is taken from one lot
OWN_WEIGHT = 4  # captures: how slowly an appearance's own scatter widens its limits
LEAST_OUTLINE_LIMIT = 5  # standard deviations
OUTLIER = 4  # standard deviations beyond which one capture no longer widens the spread of all
IMPRINT_HEADROOM = 2  # over the median held-out mismatch: a capsule that rolls raises that, and a crease does not
HALF_CHANCE = 0.1
RAREST_EDGE = 0.01
SECOND_EDGE = 0.1  # how much less likely a guessed edge is, once a real one has been seen


@dataclass(frozen=True)
class FaceVariation:
    """What is pooled over the library."""

    outline: Floats
    """The standard deviations of length, width, form and notch, as multiples of the usual ones."""

    outline_limit: Floats
    imprint_limit: Floats
    edge_chance: Floats


def measure_face_variation(appearances: Sequence[Sorted], fineness: float) -> tuple[FaceVariation, Floats]:
    """And how far each held-out outline was, in standard deviations."""
    errors, outline = np.concatenate([each.outline_errors for each in appearances]), np.ones(4)
    for _ in range(4):
        squares = np.minimum(errors**2, (OUTLIER * outline) ** 2).sum(axis=0)
        outline = np.sqrt((squares + USUAL_WEIGHT) / (len(errors) + USUAL_WEIGHT)).clip(LEAST_SPREAD)
    held_out = np.sqrt((errors / outline) ** 2 @ [1, 1, FORM_FREEDOM, 1])
    mismatches = np.concatenate([each.mismatches for each in appearances])
    least_imprint_limit = np.clip(_imprint_limit(mismatches, HELD_OUT_QUANTILE), fineness, 1)
    counts = np.array([(len(group) * (not flat), len(group)) for each in appearances for _, group, flat in each.faces])
    on_edge, taught = counts.sum(axis=0)
    return FaceVariation(
        outline,
        np.array([limit_beyond(held_out, LEAST_OUTLINE_LIMIT)]),
        np.array([max(least_imprint_limit, _imprint_limit(mismatches))]),
        np.array([max(RAREST_EDGE, (on_edge + 0.2) / (taught + 1))]),
    ), held_out


def face_rows(appearance: int, taught: Sorted, variation: FaceVariation) -> Faces:
    squares = np.minimum(taught.outline_errors**2, (OUTLIER * variation.outline) ** 2).sum(axis=0)
    own = np.sqrt((squares + OWN_WEIGHT * variation.outline**2) / (len(taught.outline_errors) + OWN_WEIGHT))
    imprint_limit = max(variation.imprint_limit[0], _imprint_limit(taught.mismatches))
    commonest = max(len(group) for _, group, _ in taught.faces)
    edge_chance = variation.edge_chance[0]
    guess_chance = edge_chance * (1 if all(flat for *_, flat in taught.faces) else SECOND_EDGE)
    rows = []
    for face, group, flat in taught.faces:
        spreads = np.maximum(own, variation.outline) * usual_spreads(face.harmonics) * np.sqrt(1 + 1 / len(group))
        rarity = -2 * np.log(len(group) / commonest * np.array([1, HALF_CHANCE, guess_chance]))
        if not flat:
            rarity += (0, -2 * np.log(edge_chance), np.inf)
        harmonics, origins = poses_of(face.harmonics)
        row = Faces(
            appearances=np.array([appearance]),
            captures=np.array([len(group)]),
            harmonics=harmonics[None],
            origins=origins[None],
            spreads=pose_spreads(face.harmonics, spreads[:-1])[None],
            rarity=np.array([rarity], np.float32),
            notches=np.array([(np.median([lesson.piece.notch for lesson in group]), spreads[-1])], np.float32),
            outline_limits=variation.outline_limit.astype(np.float32),
            imprints=packed(face.imprint)[None],
            steps=np.array([face.imprint.step], np.float32),
            imprint_limits=np.array([imprint_limit], np.float32),
            jpegs=np.array([as_jpeg(group[0].picture)]),
        )
        rows.append(row)
    return joined(rows)


def _imprint_limit(mismatches: Floats, quantile: float = 0.5) -> float:
    usual = float(np.quantile(mismatches, quantile, method="lower")) if len(mismatches) else 0
    return IMPRINT_HEADROOM * usual
