"""Sorts an appearance's captures into faces, and notes how each fitted the captures before it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from models.arrays import Floats
from models.face.characters import has_characters
from models.face.comparison import Comparison, Face, FaceComparer
from models.face.outline import FORM, asymmetry, outline_of, sizes, turn_costs, turned
from models.face.registration import MIDDLE
from models.pouch.backdrop import NEIGHBOURS
from models.pouch.poses import FORM_FREEDOM
from models.pouch.regions import filled
from tools.teach.faces import SeenFace, average_face
from tools.teach.pouch.lessons import Lesson
from tools.teach.pouch.variation import clusters

ANOTHER_SIDE = 0.15  # in log length and width: a capture further from the others shows an edge
SAME_FACE = 0.45  # two captures show one face up to this mismatch
NEARLY_SAME, SAME_IMPRINT = 0.8, 0.45  # or up to this one, from this correlation
DOUBT, DOUBT_STEPS = 0.2, 1.5  # the variance of a mean from which it is not kept, over so wide a window
WITHIN_RIM = BESIDE_HIDDEN = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (13, 13))  # each reaches about 0.8 mm
MOST_FACES = 8  # of one side
LOPSIDED = 3  # usual standard deviations of form
UNMOVED = 2  # cells
SIDES = 2  # so many captures may each show a new face without being a sign that faces vary

# Standard deviations of length, width, form and notch, as shares of the radius and in cells besides, until captures
# say otherwise.
USUAL_SHARES, USUAL_CELLS = np.array([0.012, 0.02, 0.008, 0.006]), np.array([0.15, 0.15, 0.15, 0.2])


@dataclass(frozen=True)
class Sorted:
    """One appearance's faces, and its held-out errors."""

    faces: list[tuple[Face, list[Lesson], bool]]
    """Each with its captures, and whether it lies flat."""

    outline_errors: Floats
    """Captures × (length, width, form, notch), in the usual standard deviations."""

    mismatches: Floats


def sort_faces(lessons: Sequence[Lesson], comparer: FaceComparer, fineness: float) -> Sorted:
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
            misfit = found[nearest].misfit() if found else np.inf
            if not (found and _same_place(lesson, groups[nearest][1][0])):
                worst.append(misfit)
                errors += [_outline_errors(lesson, groups[nearest][1][0])] if found else []
            if found and (misfit < SAME_FACE or _nearly_same(found[nearest], fineness)):
                groups[nearest][1].append(lesson)
            elif len(groups) < MOST_FACES:
                groups.append((average_face([seen], comparer), [lesson]))
        wide = np.log(measures[rows, 1].mean() / widest) > -ANOTHER_SIDE
        for _, group in groups:
            face = _agreed_face(list(map(_seen, group)), comparer)
            flat = bool(wide or face.characters.any())  # a badly traced capture may be the widest
            faces.append((face if flat else _evened(face), group, flat))
        mismatches += sorted(worst)[:-SIDES]
    return Sorted(faces, np.reshape(errors, (-1, 4)), np.array(mismatches))


def _agreed_face(seen: Sequence[SeenFace], comparer: FaceComparer) -> Face:
    """Their mean, but not where it is in doubt, as where one of two has a crease that would pass for a stroke."""
    face = average_face(seen, comparer)
    mean, laid = face.imprint.mean, [each.against(face, comparer).seen for each in seen]
    counts = np.sum([each.weights for each in laid], axis=0)
    squares = np.sum([(each.mean - mean * each.weights) ** 2 for each in laid], axis=0)
    variances = squares / (counts * (counts - 1)).clip(2)
    inner = cv2.erode(filled(outline_of(face.harmonics) / face.imprint.step + MIDDLE, mean.shape), WITHIN_RIM)
    # What hid a place in every capture may reach further than it was seen to.
    unchecked = (counts < 1.5) & (cv2.dilate((inner > (counts > 0.5)).view(np.uint8), BESIDE_HIDDEN) > 0)
    sure = (cv2.dilate(cv2.GaussianBlur(variances, (0, 0), DOUBT_STEPS), NEIGHBOURS) < DOUBT) & ~unchecked
    return replace(face, imprint=replace(face.imprint, mean=mean * sure, weights=face.imprint.weights * sure))


def _evened(edge: Face) -> Face:
    """Shadow makes an edge a little lopsided, and so like a half. One that is far more so truly is."""
    if asymmetry(edge.harmonics) > LOPSIDED * usual_spreads(edge.harmonics)[FORM]:
        return edge
    return replace(edge, harmonics=(edge.harmonics + turned(edge.harmonics, math.pi)) / 2)


def _nearly_same(found: Comparison, fineness: float) -> bool:
    blank = not (found.face.characters.any() or has_characters(found.seen).any())  # those differ in their grain alone
    return found.misfit(fineness) < NEARLY_SAME and (blank or found.correlation > SAME_IMPRINT)


def _seen(lesson: Lesson) -> SeenFace:
    return SeenFace(lesson.relief, lesson.piece.shape)


def _same_place(lesson: Lesson, other: Lesson) -> bool:
    """One tablet that was photographed twice as it lay says nothing of how tablets vary."""
    first, second = lesson.piece.shape, other.piece.shape
    return bool(np.linalg.norm([*(first.centre - second.centre), *abs(first.harmonics - second.harmonics)]) < UNMOVED)


def usual_spreads(harmonics: Floats) -> Floats:
    length, width = sizes(harmonics)
    return np.asarray(np.hypot(USUAL_SHARES * [length, width, *[harmonics[0].real] * 2], USUAL_CELLS))


def _outline_errors(lesson: Lesson, other: Lesson) -> Floats:
    """Between two captures, and so scaled to the error of one."""
    seen, taught = lesson.piece.shape.harmonics, other.piece.shape.harmonics
    spreads = usual_spreads(taught)
    size_errors = (sizes(seen) - sizes(taught)) / spreads[:FORM]
    form = turn_costs(seen, taught[None], spreads[None, :-1].astype(np.float32)).min() - size_errors @ size_errors
    notch = (lesson.piece.notch - other.piece.notch) / spreads[-1]
    return np.asarray(np.divide([*size_errors, math.sqrt(max(form, 0) / FORM_FREEDOM), notch], math.sqrt(2)))
