"""A second look at a face that does not fit: for a crease or print of the film's that the first look left uncovered."""

from dataclasses import replace

import cv2
import numpy as np

from models.arrays import Floats, Mask
from models.face.comparison import Comparison
from models.face.registration import Imprint, beyond
from models.pouch.backdrop import NEIGHBOURS, Backdrop, root
from models.pouch.creases import creases_among
from models.pouch.pieces import Frame, Piece

MARK_STEPS, MARKED = 1.5, 0.04  # the window over which an untaught mark is sought, and its mean square there
FACE_BLUR = 4  # pixels: over this, the bare face around print is averaged
LEAST_PRINTED = 0.06  # of a piece: less overlay is no line of text
FAINTEST_PRINT = 0.008  # in square roots of white, on average over the overlay
PRINT_LIKENESS = 0.8  # of that average
LINE_SPACING = 10  # pixels from the print that was seen


def unveiled(frame: Frame, backdrop: Backdrop, printed: Mask, piece: Piece, found: Comparison | None) -> Frame:
    """The frame with more of an overlay on that piece. `printed` is where the film carries print."""
    overlay = frame.segments.overlay.copy()
    box = overlay[piece.box]
    box[like_the_print(frame.scene[piece.box], box, piece.body) & printed[piece.box]] = 1
    if found and backdrop.creased:
        marks = _untaught_marks(piece, found, overlay.shape)
        overlay[creases_among(marks, frame.scene, backdrop, frame.segments.cover, piece.outline) > 0] = 1
    return replace(frame, segments=replace(frame.segments, overlay=overlay))


def like_the_print(scene: Floats, overlay: Floats, body: Mask) -> Mask:
    """Pixels near the print that differ from the bare face as the print does."""
    hidden = body & (overlay > 0.5)
    if hidden.sum() < LEAST_PRINTED * body.sum():
        return np.zeros_like(body)
    roots, bare = root(scene), (body > hidden).astype(np.float32)
    sums, counts = (cv2.GaussianBlur(each, (0, 0), FACE_BLUR) for each in (roots * bare[..., None], bare))
    changes = roots - sums.reshape(roots.shape) / (counts[..., None] + 1e-6)
    usual = changes[hidden & (counts > 0.01)].sum(axis=0) / hidden.sum()
    strength = float(usual @ usual)
    near = body & (cv2.distanceTransform((~hidden).view(np.uint8), cv2.DIST_L2, 3) < LINE_SPACING)
    alike = near & (changes @ usual > PRINT_LIKENESS * strength) & (strength > len(usual) * FAINTEST_PRINT**2)
    return cv2.dilate(alike.view(np.uint8), NEIGHBOURS) > 0


def marks_beyond(ours: Imprint, theirs: Imprint) -> Floats:
    """The mean square, about each place, of what one face shows and the other lacks."""
    return np.asarray(cv2.GaussianBlur(beyond(ours, theirs) ** 2, (0, 0), MARK_STEPS))


def _untaught_marks(piece: Piece, found: Comparison, shape: tuple[int, ...]) -> Mask:
    """In the scene."""
    to_scene = np.linalg.inv(piece.to_cells) @ found.to_cells
    return cv2.warpAffine(marks_beyond(found.seen, found.face.imprint), to_scene, shape[::-1]) > MARKED
