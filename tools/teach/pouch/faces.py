"""Sorts an appearance's captures into faces, and sets their limits by how each fitted the captures before it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from models.arrays import Floats
from models.face.comparison import Face, FaceComparer
from models.face.outline import FORM, sizes, turn_costs
from models.pouch.identification import BLANK_IMPRINT_LIMIT
from models.pouch.poses import FORM_FREEDOM, pose_spreads, poses_of
from models.pouch.stock import Faces, packed
from models.tables import joined
from models.tablet.characters import has_characters
from tools.teach.faces import SeenFace, average_face
from tools.teach.pouch.lessons import Lesson
from tools.teach.pouch.variation import USUAL_WEIGHT, clusters, limit_beyond

ANOTHER_SIDE = 0.15  # in log length and width: a capture further from the others shows an edge
SAME_FACE, SAME_IMPRINT = 0.6, 0.45  # two captures show one face up to this mismatch, or from this correlation
MOST_FACES = 8  # of one side
UNMOVED = 2  # cells
SIDES = 2  # so many captures may each show a new face without being a sign that faces vary

# Standard deviations of length, width, form and notch, as shares of the radius and in cells besides, until captures
# say otherwise. LEAST_SPREAD of them stays, since a library is taken from one lot.
USUAL_SHARES, USUAL_CELLS = np.array([0.012, 0.02, 0.008, 0.006]), np.array([0.15, 0.15, 0.15, 0.2])
LEAST_SPREAD = 0.8
OWN_WEIGHT = 4  # captures: how slowly an appearance's own scatter widens its limits
LEAST_OUTLINE_LIMIT = 5.5  # standard deviations
OUTLIER = 4  # standard deviations beyond which one capture no longer widens the spread of all
IMPRINT_HEADROOM = 2  # over the median held-out mismatch: a capsule that rolls raises that, and a crease does not
HALF_CHANCE = 0.1
RAREST_EDGE = 0.01
SECOND_EDGE = 0.1  # how much less likely a guessed edge is, once a real one has been seen


@dataclass(frozen=True)
class Sorted:
    """One appearance's faces, and its held-out errors."""

    faces: list[tuple[Face, list[Lesson], bool]]
    """Each with its captures, and whether it lies flat."""

    outline_errors: Floats
    """Captures × (length, width, form, notch), in the usual standard deviations."""

    mismatches: Floats


@dataclass(frozen=True)
class FaceVariation:
    """What is pooled over the library."""

    outline: Floats
    """The standard deviations of length, width, form and notch, as multiples of the usual ones."""

    outline_limit: Floats
    imprint_limit: Floats
    edge_chance: Floats


def sort_faces(lessons: Sequence[Lesson], comparer: FaceComparer) -> Sorted:
    measures = np.array([sizes(lesson.piece.shape.harmonics) for lesson in lessons])
    sides = clusters(np.log(measures), ANOTHER_SIDE, "average")
    widest = max(measures[rows, 1].mean() for rows in sides if 3 * len(rows) > len(sides[0]))
    faces, errors, mismatches = [], [], []
    for rows in sides:
        groups: list[tuple[Face, list[Lesson]]] = []
        worst = []
        for lesson in sorted((lessons[row] for row in rows), key=lambda each: -each.relief.weights.mean()):
            seen = _seen(lesson)
            found = [seen.against(face, comparer) for face, _ in groups]
            nearest = int(np.argmin([each.mismatch - each.correlation for each in found] or [0]))
            mismatch, correlation = (found[nearest].mismatch, found[nearest].correlation) if found else (np.inf, 0)
            if not (found and _same_place(lesson, groups[nearest][1][0])):
                worst.append(mismatch)
                errors += [_outline_errors(lesson, groups[nearest][1][0])] if found else []
            if mismatch < SAME_FACE or (mismatch < 1 and correlation > SAME_IMPRINT):
                groups[nearest][1].append(lesson)
            elif len(groups) < MOST_FACES:
                groups.append((average_face([seen], comparer), [lesson]))
        flat = bool(np.log(measures[rows, 1].mean() / widest) > -ANOTHER_SIDE)
        faces += [(average_face(list(map(_seen, group)), comparer), group, flat) for _, group in groups]
        mismatches += sorted(worst)[:-SIDES]
    return Sorted(faces, np.reshape(errors, (-1, 4)), np.array(mismatches))


def measure_face_variation(appearances: Sequence[Sorted]) -> tuple[FaceVariation, Floats]:
    """And how far each held-out outline was, in standard deviations."""
    errors, outline = np.concatenate([each.outline_errors for each in appearances]), np.ones(4)
    for _ in range(4):
        squares = np.minimum(errors**2, (OUTLIER * outline) ** 2).sum(axis=0)
        outline = np.sqrt((squares + USUAL_WEIGHT) / (len(errors) + USUAL_WEIGHT)).clip(LEAST_SPREAD)
    held_out = np.sqrt((errors / outline) ** 2 @ [1, 1, FORM_FREEDOM, 1])
    mismatches = np.concatenate([each.mismatches for each in appearances])
    counts = np.array([(len(group) * (not flat), len(group)) for each in appearances for _, group, flat in each.faces])
    on_edge, taught = counts.sum(axis=0)
    return FaceVariation(
        outline,
        np.array([limit_beyond(held_out, LEAST_OUTLINE_LIMIT)]),
        np.array([_imprint_limit(mismatches)]),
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
        spreads = np.maximum(own, variation.outline) * _usual_spreads(face.harmonics) * np.sqrt(1 + 1 / len(group))
        rarity = -2 * np.log(len(group) / commonest * np.array([1, HALF_CHANCE, guess_chance]))
        if not flat:
            rarity += (0, -2 * np.log(edge_chance), np.inf)
        harmonics, origins = poses_of(face.harmonics)
        blank = not has_characters(face.imprint).any()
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
            imprint_limits=np.array([max(imprint_limit, BLANK_IMPRINT_LIMIT * blank)], np.float32),
            pictures=group[0].picture[None],
        )
        rows.append(row)
    return joined(rows)


def _imprint_limit(mismatches: Floats) -> float:
    usual = float(np.quantile(mismatches, 0.5, method="lower")) if len(mismatches) else 0
    return max(1, IMPRINT_HEADROOM * usual)


def _seen(lesson: Lesson) -> SeenFace:
    return SeenFace(lesson.relief, lesson.piece.shape)


def _same_place(lesson: Lesson, other: Lesson) -> bool:
    """One tablet that was photographed twice as it lay says nothing of how tablets vary."""
    first, second = lesson.piece.shape, other.piece.shape
    return bool(np.linalg.norm([*(first.centre - second.centre), *abs(first.harmonics - second.harmonics)]) < UNMOVED)


def _usual_spreads(harmonics: Floats) -> Floats:
    length, width = sizes(harmonics)
    return np.asarray(np.hypot(USUAL_SHARES * [length, width, *[harmonics[0].real] * 2], USUAL_CELLS))


def _outline_errors(lesson: Lesson, other: Lesson) -> Floats:
    """Between two captures, and so scaled to the error of one."""
    seen, taught = lesson.piece.shape.harmonics, other.piece.shape.harmonics
    spreads = _usual_spreads(taught)
    size_errors = (sizes(seen) - sizes(taught)) / spreads[:FORM]
    form = turn_costs(seen, taught[None], spreads[None, :-1].astype(np.float32)).min() - size_errors @ size_errors
    notch = (lesson.piece.notch - other.piece.notch) / spreads[-1]
    return np.asarray(np.divide([*size_errors, math.sqrt(max(form, 0) / FORM_FREEDOM), notch], math.sqrt(2)))
