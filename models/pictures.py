"""Pictures made ready for a screen or a report."""

import cv2
import numpy as np

from models.verdict import Picture

LONGEST_SIDE_PX = 1000
JPEG_QUALITY = 85


def shrunk(picture: Picture, longest_side_px: int = LONGEST_SIDE_PX) -> Picture:
    if (scale := longest_side_px / max(picture.shape[:2])) >= 1:
        return picture
    return np.asarray(cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA), np.uint8)


def as_jpeg(picture: Picture, longest_side_px: int = LONGEST_SIDE_PX) -> bytes:
    small = cv2.cvtColor(shrunk(picture, longest_side_px), cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1].tobytes()


def from_jpeg(jpeg: bytes) -> Picture:
    return np.asarray(cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR), np.uint8)[..., ::-1].copy()
