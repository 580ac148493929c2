"""The print as a whole: how strong, how sharp and of what colour its ink is."""

import math

import cv2
import numpy as np

from models.arrays import Plane

# Each reason's unit: a change that people would call a misprint.
STRENGTH, SHARPNESS, HUE = 0.2, 0.15, 0.08
SLIVER = 0.12  # of the whole print's ink: a view that shows less says little about it


class InkGauge:
    def __init__(self, ink: Plane, ink_colour: tuple[float, float, float]) -> None:
        """`ink` is the taught print in its own frame."""
        self._colour = np.array([ink_colour], np.float32)
        self._least_ink = SLIVER * float((ink**2).sum()) + 1e-9
        self._least_edge = SLIVER * float((np.diff(ink, axis=1) ** 2).sum()) + 1e-9

    def amount(self, contrast: Plane) -> Plane:
        """How much each pixel is like ink."""
        return cv2.transform(contrast, self._colour)

    def departures(
        self, seen_ink: Plane, expected_ink: Plane, extra: Plane, trust: Plane
    ) -> tuple[float, dict[str, float]]:
        """The ink's strength, and for each reason how far it is from the expected.

        `extra` is the seen contrast less the expected, in colour, and `trust` weighs each row.
        """
        weights = expected_ink * trust[:, None]
        whole = float(np.vdot(weights, expected_ink)) + self._least_ink
        excess = (weights.ravel() @ extra.reshape(-1, 3)) / whole
        extra_strength = float(excess @ self._colour[0])
        strength = max(1 + extra_strength, 0.3)
        seen_edges, edges = seen_ink[:, 1:] - seen_ink[:, :-1], expected_ink[:, 1:] - expected_ink[:, :-1]
        weights = edges * trust[:, None]
        blunting = np.vdot(weights, edges - seen_edges / strength) / (np.vdot(weights, edges) + self._least_edge)
        return strength, {
            "print_faint": -extra_strength / STRENGTH,
            "print_blurred": float(blunting) / SHARPNESS,
            "print_colour": math.hypot(*(excess - extra_strength * self._colour[0]).tolist()) / HUE,
        }
