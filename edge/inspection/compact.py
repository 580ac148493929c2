"""Compact pictures: JPEG files small enough to keep one of every reject and every pouch."""

from pathlib import Path

import cv2
import numpy as np

from models.verdict import Capture, Picture

REJECT_SIDE_PX = 400  # shows which defect it was, in about a millisecond
POUCH_SIDE_PX = 1024  # 2 mm print on an 80 mm pouch stands 25 pixels high
POUCH_BYTES = 110_000  # 20,000 pouches a day for 90 days then take at most 200 GB
QUALITIES = (80, 65, 50, 35, 20, 10)


def plain_picture(capture: Capture, longest_side_px: int | None = None) -> Picture:
    """Needs no recipe: the first, middle and last band become red, green and blue."""
    height, width, bands = capture.shape
    colours = (
        capture if bands == 3 else cv2.merge([cv2.extractChannel(capture, at) for at in (0, bands // 2, bands - 1)])
    )
    if longest_side_px and (scale := longest_side_px / max(height, width)) < 1:
        while scale <= 0.5:  # OpenCV is quick at halving, and interpolation alone would alias
            colours, scale = cv2.resize(colours, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), 2 * scale
        colours = cv2.resize(colours, None, fx=scale, fy=scale, interpolation=cv2.INTER_LINEAR)
    if capture.dtype != np.uint8:
        # Deep captures are linear in light. Without a screen's gamma, print on dark film could not be read.
        roots = cv2.sqrt(colours.astype(np.float32))
        colours = cv2.convertScaleAbs(roots, alpha=255 / max(float(roots.max()), 1))
    return np.asarray(colours, np.uint8)


def write_reject_picture(stem: Path, capture: Capture) -> Path:
    return _write(stem, plain_picture(capture, REJECT_SIDE_PX))


def write_pouch_picture(stem: Path, capture: Capture) -> Path:
    return _write(stem, plain_picture(capture, POUCH_SIDE_PX))


def _write(stem: Path, picture: Picture) -> Path:
    pixels, path = cv2.cvtColor(picture, cv2.COLOR_RGB2BGR), stem.with_name(f"{stem.name}.jpg")
    for quality in QUALITIES:
        if len(jpeg := cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]) <= POUCH_BYTES:
            break
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(jpeg.tobytes())
    return path
