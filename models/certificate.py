"""What a recipe caught when known faults were painted on its own captures."""

from collections.abc import Mapping
from typing import Literal, TypeAlias

from pydantic import BaseModel, ConfigDict

from models.wording import item_label

Fault: TypeAlias = Literal["speck", "chip", "crack", "character", "length", "overlap", "crumb", "lookalike"]

_FAULTS: dict[Fault, tuple[str, str]] = {
    "speck": ("Speck", "across"),
    "chip": ("Chip", "of its area"),
    "crack": ("Crack", "long"),
    "character": ("Changed character", "of one character's strokes"),
    "length": ("Wrong length", "too long"),
    "overlap": ("One tablet on another", "of the lower one showing"),
    "crumb": ("Crumb", "of the tablet's width"),
    "lookalike": ("Nearest lookalike", ""),
}


class Claim(BaseModel):
    """How one fault fared: at the smallest size from which none was missed, or else at the largest that was tried."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    fault: Fault
    caught: int
    painted: int
    item: str = ""

    size_px: float | None = None
    share: float | None = None
    """The size, where it is not a length."""

    rival: str = ""
    """The lookalike."""

    @property
    def holds(self) -> bool:
        return self.caught == self.painted

    @property
    def title(self) -> str:
        return _FAULTS[self.fault][0]

    @property
    def measure(self) -> str:
        return _FAULTS[self.fault][1]

    def size(self, mm_per_px: float | None) -> str:
        if self.share is not None:
            return f"{100 * self.share:.2g}%" if self.share < 1 else "100%"
        if self.size_px is None:
            return ""
        return f"{self.size_px * mm_per_px:.2g} mm" if mm_per_px else f"{self.size_px:.0f} px"

    def in_words(self, mm_per_px: float | None, item_names: Mapping[str, str]) -> str:
        """For example "caught from 0.4 mm across (20 of 20)"."""
        count = f"({self.caught} of {self.painted})"
        if self.rival:
            return f"{item_label(self.rival, item_names)} is {'' if self.holds else 'NOT always '}caught {count}"
        size = f"{self.size(mm_per_px)} {self.measure}"
        return f"caught from {size} {count}" if self.holds else f"NOT always caught, even at {size} {count}"
