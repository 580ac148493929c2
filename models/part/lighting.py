"""Tells a change in the lamp from a change in the part's colour, and takes both out of its picture."""

from dataclasses import dataclass

import cv2
import numpy as np

from models.arrays import Plane
from models.part.settings import Rig

DARK_LEVELS = 40  # added before a ratio is taken, so that noise on a black shell is no change of colour
MOST_OF_GROUND_TINT = 1.3  # a bright ground clips, and so shows less of the lamp's tint than the part does
LARGEST_CORRECTION = 1.25  # of one channel: more is another colour, and stays in the picture
BLEND_PX = 3  # between the corrections of the two halves


@dataclass(frozen=True)
class Lighting:
    light: float
    """The part's brightness, where teaching had 1."""

    change: Plane
    """What the lamp does not explain, in logarithms: each half's hue, one's shade against the other's, and the
    ground's against both."""

    gains: Plane
    """For each half and channel, from the capture's levels to those of a taught aligned image."""

    @classmethod
    def of(cls, colours: Plane, usual: Plane, ground: Plane, rig: Rig) -> "Lighting":
        """`colours` are those of the part's two halves, 2 × 3, and `usual` is what teaching saw."""
        light = max(float(colours.sum() / usual.sum()), 1e-3)
        levels = 255 / rig.white
        seen, taught = colours * (levels / light), usual * levels
        change = np.log((seen + DARK_LEVELS) / (taught + DARK_LEVELS))
        ground_change = np.log((ground * (levels / light) + 1) / (np.multiply(rig.ground, levels) + 1))

        # A lamp tints ground and part alike. A new belt tints only the ground, so it explains no more than fits.
        tint = (ground_change - ground_change.sum() / 3) * taught / (taught + DARK_LEVELS)
        tint -= (tint * (taught + DARK_LEVELS)).sum() / taught.sum() * taught / (taught + DARK_LEVELS)
        change -= tint * min(max(np.vdot(change, tint) / (np.vdot(tint, tint) + 1e-9), 0), MOST_OF_GROUND_TINT)
        shades = change.sum(axis=1) / 3
        ground_shade = np.log(
            (ground.sum() / 3 * levels / light + DARK_LEVELS) / (sum(rig.ground) / 3 * levels + DARK_LEVELS)
        )

        balance = (taught.sum(axis=0) + DARK_LEVELS / 2) / (seen.sum(axis=0) + DARK_LEVELS / 2)
        gains = balance * (taught + DARK_LEVELS) / (seen * balance + DARK_LEVELS)
        gains = np.minimum(np.maximum(gains, 1 / LARGEST_CORRECTION), LARGEST_CORRECTION) * (levels / light)
        return cls(light, np.array([*(change - shades[:, None]).flat, shades[0] - shades[1], ground_shade]), gains)

    def corrected(self, pixels: Plane, seam: int) -> Plane:
        """The picture in the taught colours. `seam` is the column at which the halves meet."""
        towards_right = np.minimum(np.maximum((np.arange(pixels.shape[1]) - seam) / (2 * BLEND_PX) + 0.5, 0), 1)
        gains = (self.gains[0] + towards_right[:, None] * (self.gains[1] - self.gains[0])).astype(np.float32)
        lit: Plane = (pixels.reshape(len(pixels), -1) * gains.ravel()).reshape(pixels.shape)
        cv2.threshold(lit, 255, 0, cv2.THRESH_TRUNC, lit)
        return lit
