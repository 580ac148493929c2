"""Whether the print still says what was taught: strokes that are gone or added, against the ink's own contrast."""

import math
from collections.abc import Mapping

import cv2
import numpy as np

from models.arrays import Plane
from models.capsule.unwrap import pooled

FAINTEST, BOLDEST = 0.5, 1.3  # of the taught ink: fainter print is illegible, not worn
SIGNIFICANT = 4  # variances: a pixel that differs by this much counts half, so gloss and the rim count little
CHARACTER_PX = 15  # the reach over which a stroke is compared with the boldest one near it
LEAST_STROKE = 0.3  # of the boldest stroke's energy: finer print is held to this
ZONE_PX = 11  # round the strokes: the counters of characters and the gaps between them
INKED = 0.5  # of a stroke's contrast
SMALL_CHARACTER_PX = 120  # the area of ink, on bare shell, that is print rather than a spot
_CHARACTER = np.ones((CHARACTER_PX,) * 2, np.uint8)


class Legibility:
    def __init__(self, ink: Plane) -> None:
        """`ink` is the taught print in its own frame."""
        strokes = cv2.dilate(pooled(ink * ink), _CHARACTER)
        self._zone = cv2.dilate((ink > 0.3 * ink.max()).view(np.uint8), np.ones((ZONE_PX,) * 2, np.uint8))
        boldest = float(strokes.max())
        self._per_stroke = 1 / np.where(self._zone, np.maximum(strokes, LEAST_STROKE * boldest), np.float32(boldest))

    def read(
        self, seen: Plane, expected: Plane, strength: float, errors: Plane, rows: Plane, box: tuple[slice, slice] | None
    ) -> tuple[Plane, dict[str, float]]:
        """The share of a stroke's energy that is wrong at each pixel, and the readings of two checks.

        `seen` and `expected` are amounts of ink, `strength` is their overall ratio, and `errors` are in variances.
        They lie in these `rows` of the print's frame, and the print in this `box` of them.
        """
        difference = cv2.addWeighted(seen, 1 / min(max(strength, FAINTEST), BOLDEST), expected, -1, 0)
        difference *= np.abs(difference) * errors / (errors + SIGNIFICANT)
        per_stroke, zone = self._per_stroke[rows], self._zone[rows]
        wrong = pooled(np.maximum(difference, 0)) * per_stroke
        stray = np.count_nonzero(self._stray(wrong, zone)) / SMALL_CHARACTER_PX
        if box:  # wear only takes ink away, and a blot only adds it. Another character does both, so the two add up
            added, missing = wrong[box], pooled(np.minimum(difference[box], 0)) * -per_stroke[box]
            either = np.maximum(added, missing)
            both = np.minimum(cv2.dilate(added, _CHARACTER), cv2.dilate(missing, _CHARACTER))
            wrong[box] = either + np.minimum(both, either)
        return wrong, {"identity": math.sqrt(cv2.minMaxLoc(wrong, zone)[1]), "stray_ink": stray}

    def wrong_characters(self, wrong: Plane, rows: Plane, limits: Mapping[str, float], failed: set[str]) -> Plane:
        """A polygon round what failed."""
        zone = self._zone[rows]
        marked = (wrong >= (0.8 * limits["identity"]) ** 2) & (zone > 0)
        if "stray_ink" in failed:
            marked |= self._stray(wrong, zone)
        grown = cv2.dilate(marked.view(np.uint8), np.ones((5, 5), np.uint8))
        return cv2.convexHull(cv2.findNonZero(grown)).reshape(-1, 2)

    @staticmethod
    def _stray(wrong: Plane, zone: Plane) -> Plane:
        stray: Plane = (wrong > INKED**2) & (zone == 0)
        return stray
