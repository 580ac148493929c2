"""Tells a change in the lamp from a change in the part's colour, and takes both out of its picture."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from models.arrays import Plane
from models.part.settings import Rig

DARK_LEVELS = 40  # added before a ratio is taken, so that noise on a black shell is no change of colour
MOST_OF_GROUND_TINT = 1.3  # a bright ground clips, and so shows less of the lamp's tint than the part does
LARGEST_CORRECTION = 1.25  # of one channel: more is another colour, and stays in the picture
BLEND_PX = 3  # between the corrections of the two halves
_MEAN_OF_CHANNELS = np.full((1, 3), 1 / 3)


@dataclass(frozen=True)
class Lighting:
    colours: Plane
    usual: Plane
    """The colours of the part's two halves, 2 × 3, and what was expected of them, in the capture's levels."""

    light: float
    """The part's brightness, where teaching had 1."""

    shift: Plane
    """What the lamp does not explain, in logarithms, for each half and channel."""

    change: Plane
    """The same as each half's hue, one's shade against the other's, and the ground's against both."""

    gains: Plane
    """For each half and channel, from the capture's levels to those of a taught aligned image."""

    @classmethod
    def of(cls, colours: Plane, usual: Plane, ground: Plane, rig: Rig) -> "Lighting":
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
        measures = np.array([*(change - shades[:, None]).flat, shades[0] - shades[1], ground_shade])
        return cls(colours, usual, light, change, measures, gains)

    def expecting(self, shift: Plane, ground: Plane, rig: Rig) -> "Lighting":
        """Of the same part, had the usual colours been shifted so."""
        dark = DARK_LEVELS * rig.white / 255
        return self.of(self.colours, np.maximum((self.usual + dark) * np.exp(shift) - dark, 1e-3), ground, rig)


def corrected(pixels: Plane, gains: Plane, seam: int) -> Plane:
    """With each half's gains applied. `seam` is the column at which the halves meet."""
    by_column = gains[0] + towards_right(pixels.shape[1], seam)[:, None] * (gains[1] - gains[0])
    lit: Plane = (pixels.reshape(len(pixels), -1) * by_column.astype(np.float32).ravel()).reshape(pixels.shape)
    return lit


@cache
def towards_right(columns: int, seam: int) -> Plane:
    """For each column, how far it belongs to the right half."""
    return np.clip((np.arange(columns) - seam) / (2 * BLEND_PX) + 0.5, 0, 1).astype(np.float32)


def clipped(aligned: Plane) -> Plane:
    """Glare is no brighter than white."""
    return cv2.threshold(aligned, 255, 0, cv2.THRESH_TRUNC)[1]


def grey_of(colours: Plane) -> Plane:
    return cv2.transform(colours, _MEAN_OF_CHANNELS)


def squared_size(differences: Plane) -> Plane:
    """Of each pixel's difference in colour."""
    return grey_of(differences * differences)
