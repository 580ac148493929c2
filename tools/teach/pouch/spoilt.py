"""Reads a tablet again, in case the fault lies with the library's capture of its face."""

from dataclasses import replace

import cv2
import numpy as np

from models.face.comparison import Comparison, Face, FaceComparer
from models.face.registration import sampled
from models.pouch.creases import thin_lines
from models.pouch.identification import Identifier
from models.pouch.parting import Part
from models.pouch.poses import ON_EDGE, WHOLE
from models.pouch.shortlist import Reading
from models.pouch.stock import Faces
from models.pouch.veils import marks_beyond
from models.verdict import Order
from tools.teach.faces import SeenFace, comparison_graph

MISSED, CORE = 0.08, 0.3  # the least mean square of a missing mark, and the share of its peak at which it is traced
SHORTEST, WIDEST = 14, 11  # steps: a crease is longer than most strokes, and has a line of shade beside it
AT_RIM, WELL_INSIDE = 0.2, 0.6  # in a face's inwardness


def turned_over(identifier: Identifier, part: Part, order: Order) -> list[Reading]:
    """With the outline of one side of an ordered item and the imprint of another, whose capture was badly traced."""
    faces, listed = identifier.faces, {each.face for each in part.shortlist if each.kind == WHOLE}
    flat = np.isfinite(faces.rarity[:, ON_EDGE])
    others = [
        replace(each, face=face)
        for each in part.shortlist
        if each.item in order and each.kind == WHOLE and flat[each.face]
        for face in np.flatnonzero(flat & (faces.appearances == each.appearance)).tolist()
        if face not in listed
    ]
    return identifier.read(part.piece, part.relief(), others) if others else []


def uncreased(reading: Reading, part: Part, faces: Faces) -> Reading:
    """Without a crease that the face's only capture may have had."""
    doubted = reading.kind == WHOLE and reading.imprint_misfit >= 1 and faces.captures[reading.face] == 1
    if not (doubted and reading.comparison and (face := _without_crease(reading.comparison))):
        return reading
    found = SeenFace(reading.comparison.relief, part.piece.shape).against(face, FaceComparer(comparison_graph()))
    return replace(reading, imprint_misfit=found.misfit(float(faces.imprint_limits[reading.face])))


def _without_crease(found: Comparison) -> Face | None:
    """That is a straight line that the seen face lacks, with one end at the rim, as no score line or stroke has."""
    face, taught = found.face, found.face.imprint
    squares = marks_beyond(taught, found.seen)
    for ends in thin_lines(squares > max(MISSED, CORE * squares.max()), SHORTEST, WIDEST):
        outer, inner = sorted(sampled(face.inwardness, np.array([ends]))[0])
        if outer < AT_RIM and inner > WELL_INSIDE:
            first, last = ((round(each.real), round(each.imag)) for each in ends)
            return replace(face, imprint=replace(taught, mean=cv2.line(taught.mean.copy(), first, last, 0, WIDEST)))
    return None
