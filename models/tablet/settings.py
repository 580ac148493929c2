"""What a tablet recipe adds to its manifest."""

from pydantic import PositiveFloat

from models.part.settings import Colour, PartSettings, Strict


class FaceSettings(Strict):
    step: PositiveFloat
    """Of its imprint's canvas, in cells."""

    colours: tuple[Colour, Colour]
    """Of its left and its right half, in the capture's levels."""

    imprinted: bool
    """It has marks that identify the product. A score line is none."""


class TabletSettings(PartSettings):
    faces: tuple[FaceSettings, ...]
