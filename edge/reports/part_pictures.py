"""A stored part as people see it."""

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
    return mark(picture, part.verdict, manifest.item_names, view) if marks and part.verdict else picture
