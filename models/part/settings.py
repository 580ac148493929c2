"""What every capsule or tablet recipe says in its manifest. Its arrays and graphs are members."""

import math
from collections.abc import Mapping
from typing import TypeAlias

from pydantic import BaseModel, ConfigDict, NonNegativeFloat, PositiveFloat

from models.part.geometry import Size
from models.verdict import Severity

Colour: TypeAlias = tuple[float, float, float]


class Strict(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Rig(Strict):
    """How the product looked to the camera that taught it. Brightness is in the capture's levels."""

    size: Size
    edge_level: PositiveFloat
    ground: Colour
    white: PositiveFloat
    """The level that an aligned image shows as 255."""

    softest: tuple[PositiveFloat, PositiveFloat]
    """A wider edge than this, in radii, along the sides or at the ends, means that the capture is blurred."""


class Limits(Strict):
    readings: dict[str, PositiveFloat] = {}
    """For each check, the reading that scores 1."""

    rates: dict[Severity, PositiveFloat] = {}
    """The false-reject rates that the major and the minor limits were set for."""

    sizes_px: dict[Severity, NonNegativeFloat] = {}
    """A major or minor defect that is smaller than this passes."""

    def score(self, readings: Mapping[str, float]) -> float:
        """The highest reading as a share of its limit. It is not a number if any reading is not."""
        shares = {name: reading / self.readings[name] for name, reading in readings.items()}
        if any(map(math.isnan, shares.values())):
            return math.nan
        # Square the other checks' shares below their limits, so that the surface score ranks passing parts.
        return max(
            (share if share >= 1 or name == "surface" else share**2 for name, share in shares.items()), default=0
        )


class PartSettings(Strict):
    rig: Rig
    limits: Limits = Limits()
