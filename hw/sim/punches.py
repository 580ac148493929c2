"""The characters of simulated imprints. OpenCV's own lettering differs from one version to the next."""

import cv2
import numpy as np

from hw.images import Pixels

PITCH = 6.5  # places from one character to the next
# A punch's characters, as paths through a grid of 5 × 9 places. Other strengths differ from them in one stroke.
CHARACTERS = {
    "0": "10 30 41 47 38 18 07 01 10",
    "1": "12 30 38",
    "2": "01 10 30 41 43 08 48",
    "3": "00 30 41 43 34 24 34 45 47 38 08",
    "4": "38 30 05 45",
    "5": "40 00 04 34 45 47 38 18 07",
    "6": "40 10 01 07 18 38 47 45 34 04",
    "7": "00 40 38",
    "8": "14 03 01 10 30 41 43 34 14 05 07 18 38 47 45 34",
    "9": "08 38 47 41 30 10 01 03 14 44",
    "A": "08 20 48 35 15",
    "F": "40 00 04 34 04 08",
    "L": "00 08 48",
    "P": "08 00 30 41 43 34 04",
    "T": "00 40 20 28",
    "V": "00 28 40",
}


def engrave(strokes: Pixels, text: str, step_px: float) -> None:
    """In the middle of a square, with so many pixels from one place to the next."""
    for number, character in enumerate(text):
        path = np.array([list(place) for place in CHARACTERS[character].split()], float)
        path += (PITCH * (number - (len(text) - 1) / 2) - 2, -4)
        cv2.polylines(
            strokes, [(len(strokes) / 2 + step_px * path).round().astype(np.int32)], False, (255,), 2, cv2.LINE_AA
        )
