"""What a capsule recipe adds to its manifest."""

from typing import Literal

from pydantic import PositiveFloat

from models.part.settings import Colour, PartSettings, Strict


class Shell(Strict):
    cap_end: tuple[float, float, float, float] | None
    """The asymmetry of a capsule whose cap is on the left. None if its ends are alike, so that only print turns it."""

    colours: tuple[Colour, Colour]
    """Of the cap and the body, in the capture's levels."""

    seam: int
    """The column of the aligned image at which they meet."""


class Half(Strict):
    """The cap or the body, which roll independently."""

    name: Literal["cap", "body"]
    columns: tuple[int, int]
    """Of the aligned image."""

    searched: tuple[int, int]
    """Those of `columns`, counted from the first, that are clear of the seam."""

    radius: PositiveFloat
    """As a share of the whole capsule's."""

    ink_is_paler: tuple[bool, bool, bool] = (False, False, False)
    shell: Colour = (0, 0, 0)
    """Its usual levels under the ink."""

    shaded: float = 1
    """How far the ink's contrast follows the shell's brightness: 1 if that varies by shading, 0 if by gloss."""

    ink_colour: Colour = (0, 0, 0)
    """A unit vector of contrast, or zero if the half has no print."""

    always_shown: bool = False

    @property
    def printed(self) -> bool:
        return any(self.ink_colour)


class CapsuleSettings(PartSettings):
    shell: Shell
    halves: tuple[Half, ...]
    """A part whose ends are alike is all body."""
