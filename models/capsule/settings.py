"""What a capsule recipe says in its manifest. Its arrays and graphs are members."""

from typing import Literal, TypeAlias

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

    softest: PositiveFloat
    """A wider edge than this, in radii, means that the lens is out of focus."""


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
