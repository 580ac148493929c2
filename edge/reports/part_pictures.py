"""A stored part as people see it."""

from dataclasses import replace

import cv2
import numpy as np

from edge.inspection.compact import plain_picture
from edge.records.stored_parts import StoredPart
from hw.images import read_image
from models.inspector import Inspector
from models.marking import mark
from models.verdict import Picture


def part_picture(part: StoredPart, view: int, inspector: Inspector | None, marks: bool = True) -> Picture:
    """From its full capture while that is kept, and then from its compact picture. Raises `UnreadableImage`."""
    pixels = read_image(part.views[view])
    if inspector is None:
        return plain_picture(pixels)
    manifest = inspector.recipe.manifest
    # Outlines are in the capture's pixels.
    picture = (
        inspector.picture(pixels) if part.files else np.asarray(cv2.resize(pixels, manifest.shape[1::-1]), np.uint8)
    )
    if not (marks and part.verdict):
        return picture
    # A finding with no place, such as a missing tablet, is listed beside the picture: on it, it would cover others.
    placed = replace(part.verdict, findings=tuple(each for each in part.verdict.findings if each.outline))
    return mark(picture, placed, manifest.item_names, view)
