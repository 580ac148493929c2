"""What a capsule recipe says in its manifest. Its arrays and graphs are members."""

import math
from collections.abc import Mapping
from typing import Literal, TypeAlias

import numpy as np
from pydantic import BaseModel, ConfigDict, PositiveFloat

from models.capsule.geometry import Size

Witness: TypeAlias = Literal[
    "length", "colour", "shape", "cap_print", "body_print", "cap_ink", "body_ink", "spots", "surface"
]


class _Strict(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Rig(_Strict):
    """How the product looked to the camera that taught it. Brightness is in the capture's levels."""

    size: Size
    edge_level: PositiveFloat
    cap_end: tuple[float, float, float, float]
    """The lopsidedness of a capsule whose cap is on the left."""

    shell: PositiveFloat
    ground: float
    white: PositiveFloat
    """The level that a strip shows as 255."""

    softest: tuple[PositiveFloat, PositiveFloat]
    """A wider edge than this, in radii, along the sides or at the ends, means that the capture is blurred."""


class Half(_Strict):
    """The cap or the body, which roll independently."""

    name: Literal["cap", "body"]
    columns: tuple[int, int]
    """Of the strip."""

    searched: tuple[int, int]
    """Those of `columns`, counted from the first, that are clear of the seam."""

    radius: PositiveFloat
    """As a share of the whole capsule's."""

    ink_is_paler: tuple[bool, bool, bool] = (False, False, False)
    shell: tuple[float, float, float] = (0, 0, 0)
    """Its usual levels under the ink."""

    shaded: float = 1
    """How far the ink's contrast follows the shell's brightness: 1 if that varies by shading, 0 if by gloss."""

    ink_colour: tuple[float, float, float] = (0, 0, 0)
    """A unit vector of contrast, or zero if the half has no print."""

    always_shown: bool = False

    @property
    def witnesses(self) -> tuple[Witness, Witness]:
        """Of its print pixel by pixel, and of its ink as a whole."""
        return ("cap_print", "cap_ink") if self.name == "cap" else ("body_print", "body_ink")

    @property
    def printed(self) -> bool:
        return any(self.ink_colour)


class Settings(_Strict):
    rig: Rig
    halves: tuple[Half, Half]
    limits: dict[Witness, PositiveFloat]
    """The reading of each witness that scores 1, before `threshold`."""

    threshold: PositiveFloat = 1
    false_reject_rate: float = 0

    def score(self, readings: Mapping[Witness, float]) -> float:
        """The gravest testimony, where 1 rejects. It is not a number if any reading is not."""
        shares = np.array([reading / self.limits[witness] for witness, reading in readings.items()])
        # Below its limit a specialist says little, and must not drown the surface witness's doubt about a faint defect.
        specialist = np.array([witness != "surface" for witness in readings])
        return float(np.where(specialist & (shares < 1), shares * shares, shares).max() / self.threshold)

    def rejecting_readings(self) -> dict[Witness, float]:
        """The inverse of `score` at 1, just under it so that rounding leaves no reject without a reason."""
        specialist = max(self.threshold, math.sqrt(self.threshold))
        return {
            witness: limit * (self.threshold if witness == "surface" else specialist) * (1 - 1e-6)
            for witness, limit in self.limits.items()
        }
