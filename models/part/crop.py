"""The piece of a capture that holds a part, no finer than it needs to be, and the grid that it is resampled to."""

from dataclasses import dataclass

import cv2
import numpy as np

from models.arrays import Plane
from models.part.geometry import Pose, composed
from models.verdict import Capture

PX_PER_SAMPLE = 1.7  # bilinear samples this far apart still take in nearly every pixel
HALVED_FROM = 3  # pixels to a sample: from here, halving them first blurs no more than sampling twice as finely
GRID_PX = 8  # crops start on it, so that a pose that is a hair different halves the same pixels together
_HALVING = np.array([[0.5, 0, -0.25], [0, 0.5, -0.25]])


@dataclass(frozen=True)
class Crop:
    pixels: Capture
    from_capture: Plane
    """2 × 3."""

    @classmethod
    def around(cls, capture: Capture, outline: Plane, margin_px: float, scale: float) -> "Crop":
        """For samples that lie `scale` pixels of the capture apart. Reading it once, in order, is also fastest."""
        left, top, width, height = cv2.boundingRect(outline)
        margin = round(margin_px)
        x, y = (max(each - margin, 0) // GRID_PX * GRID_PX for each in (left, top))
        pixels = capture[y : top + height + margin, x : left + width + margin]
        from_capture = np.array([[1.0, 0, -x], [0, 1, -y]])
        while scale * from_capture[0, 0] >= HALVED_FROM:
            rows, columns = len(pixels) // 2, pixels.shape[1] // 2
            halved = cv2.resize(pixels[: 2 * rows, : 2 * columns], (columns, rows))
            pixels, from_capture = np.atleast_3d(halved), composed(_HALVING, from_capture)
        return cls(pixels, from_capture)


@dataclass(frozen=True)
class Frame:
    """The grid of an aligned image, with the part's centre in its middle."""

    width: int
    height: int
    scale: float
    """Capture pixels to each of its own."""

    @property
    def centre(self) -> Plane:
        return np.array([(self.width - 1) / 2, (self.height - 1) / 2])

    def to_capture(self, pose: Pose) -> Plane:
        matrix: Plane = pose.matrix * (self.scale, self.scale, 1)
        matrix[:, 2] -= matrix[:, :2] @ self.centre
        return matrix

    def sample(self, crop: Crop, to_capture: Plane) -> Plane:
        """As float32 colour: rounding would add more noise than is left after averaging."""
        to_crop, size = composed(crop.from_capture, to_capture), (self.width, self.height)
        if self.scale * crop.from_capture[0, 0] > PX_PER_SAMPLE:
            doubled = _warped(crop.pixels, composed(to_crop, _HALVING), (2 * self.width, 2 * self.height))
            pixels = cv2.resize(doubled.astype(np.float32), size)
        else:
            pixels = _warped(crop.pixels.astype(np.float32), to_crop, size)
        return cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB) if pixels.ndim == 2 else pixels


def _warped(pixels: Plane, to_pixels: Plane, size: tuple[int, int]) -> Plane:
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(pixels, to_pixels, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
