"""A simulated part, and the truth about it."""

from collections.abc import Mapping
from dataclasses import dataclass

from hw.images import Pixels


@dataclass(frozen=True)
class Specimen:
    captures: tuple[Pixels, ...]
    """One for each view."""

    defect: str | None = None
    pouch: str | None = None
    """The number in its barcode."""

    order: Mapping[str, float] | None = None
