"""From a capture to the aligned image: the capsule level, cap to the left, at a fixed scale and colour."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from models.arrays import Plane
from models.capsule.border import REACH, Border, BorderFollower
from models.capsule.settings import Shell
from models.part.crop import Crop, Frame
from models.part.edges import without_lint
from models.part.geometry import Size, transformed
from models.part.lighting import Lighting, corrected
from models.part.search import SAME_SIZE, Thumbnail
from models.part.settings import Rig
from models.part.surface import CELL_PX
from models.part.view import NotFound, View
from models.verdict import Capture

RADIUS_PX = 42  # a print's strokes are 3 px wide or more, and a finer image finds no more
HEIGHT = 96
BLUR_SWELL = 1.3  # blur lengthens a capsule in the thumbnail, by up to this many times the rays' reach
STEP_WEIGHT = 3  # makes the cap's extra width outweigh uneven light on a capsule of one colour


@dataclass(frozen=True)
class Found:
    """A capsule as it was found: either end first, in the capture's own levels."""

    border: Border
    pixels: Plane
    colours: Plane
    """Of the left and the right half's shell: 2 × 3."""

    thumbnail: Thumbnail

    @property
    def asymmetry(self) -> Plane:
        """How the left half differs from the right in colour and width. It changes sign when the capsule turns."""
        difference = (self.colours[0] - self.colours[1]) / max(self.colours.sum() / 3, 1e-6)
        return np.array([*difference, STEP_WEIGHT * self.border.step])

    def cap_first(self, cap_end: tuple[float, ...]) -> "Found":
        return self if np.dot(self.asymmetry, cap_end) >= 0 else self.turned()

    def turned(self) -> "Found":
        return Found(self.border.turned(), cv2.flip(self.pixels, -1), self.colours[::-1], self.thumbnail)


class Aligner:
    def __init__(self, size: Size, edge_level: float) -> None:
        self.size, self.edge_level = size, edge_level
        self.follower = BorderFollower(size)
        scale = size.radius / RADIUS_PX
        self.frame = Frame(CELL_PX * math.ceil((size.length / scale + CELL_PX) / CELL_PX), HEIGHT, scale)
        y, x = np.mgrid[:HEIGHT, : self.frame.width]
        self.depth = size.depth((x - self.frame.centre[0]) * scale, (y - self.frame.centre[1]) * scale)
        """How far inside the outline each aligned pixel lies, in radii."""

    def find(self, capture: Capture) -> Found | NotFound:
        thumbnail = Thumbnail.for_size(capture, self.size)
        parts = thumbnail.parts(self.size, self.edge_level)
        if len(parts) != 1:
            return NotFound("two_parts" if parts else "no_capsule", thumbnail)
        crop = Crop.around(capture, parts[0].hull, REACH * self.size.radius, self.frame.scale)
        border = self.follower.follow(crop, parts[0].pose)
        if not border.settled:
            border = self.follower.follow(crop, border.pose)
        # Where the capsule is of another length, the rays miss its border and say nothing about the lens.
        extra_length = abs(parts[0].size.length - self.size.length)
        if extra_length > SAME_SIZE * self.size.length:
            border = replace(border, pose=parts[0].pose, size=parts[0].size, softness=(0, 0))
        elif max(extra_length / BLUR_SWELL, abs(border.size.length - self.size.length)) > REACH * self.size.radius:
            border = replace(border, softness=(border.softness[0], 0))
        pixels = self.frame.sample(crop, self.frame.to_capture(border.pose))
        return Found(border, pixels, _shell_colours(pixels), thumbnail)

    def view(self, found: Found, rig: Rig, shell: Shell) -> View:
        border, size = found.border, self.size
        lighting = Lighting.of(found.colours, np.array(shell.colours), found.thumbnail.ground, rig)
        extra_length = border.size.length - size.length
        stretch = np.abs(self.follower.normals[:, 0]) * extra_length / (2 * size.radius)
        offsets = without_lint(border.offsets - stretch)
        outline = self.follower.points + self.follower.normals * ((offsets + stretch) * size.radius)[:, None]
        return View(
            corrected(found.pixels, lighting.gains, shell.seam),
            shell.seam,
            self.frame.to_capture(border.pose),
            transformed(outline, border.pose.matrix),
            {"size": np.array([extra_length / size.length]), "colour": lighting.change, "outline": offsets},
            lighting,
            border.softness,
            found.thumbnail,
        )


def _shell_colours(pixels: Plane) -> Plane:
    """A median along each line of the capsule ignores print. Their mean is the same whichever side the lamp is."""
    middle, reach = pixels.shape[1] // 2, pixels.shape[1] // 2 - RADIUS_PX // 2
    lines = pixels[HEIGHT // 2 - 26 : HEIGHT // 2 + 27 : 4]
    halves = np.sort([lines[:, middle - reach : middle : 3], lines[:, middle + reach - 1 : middle - 1 : -3]], axis=2)
    colours: Plane = halves[:, :, halves.shape[2] // 2].sum(axis=1, dtype=np.float64) / len(lines)
    return colours
