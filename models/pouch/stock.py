"""What the taught items look like."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from models.arrays import Floats, Indices, Mask
from models.face.comparison import Face
from models.face.outline import area_of, sizes
from models.face.registration import Imprint
from models.pictures import from_jpeg
from models.pouch.colour import colour_of
from models.pouch.poses import KINDS, spread_cost
from models.verdict import Picture

LEVELS, UNSEEN = 40, -128  # how a relief is kept in a byte
FACES_KEPT_READY, RINGS_KEPT_READY = 80, 800  # about 280 kB and 26 kB each


@dataclass(frozen=True)
class Stock:
    """A row for each appearance. An item has several if its tablets come from several suppliers."""

    items: Indices
    retired: Mask
    """It can no longer be ordered, but its leftovers are still known."""

    captures: Indices
    """How many captures taught it. With one, nothing has validated its limits."""

    colours: Floats
    colour_whitening: Floats
    """Turns a difference from the colour into standard deviations."""

    colour_limit: Floats
    """In standard deviations."""

    speck_areas: Floats
    """In pixels of a scene: anything smaller is too small to be a fragment of it."""

    cleft_limits: Floats
    """The largest `cleft` that it may have, as where a band of it has the ground's hue."""

    def colour_distances(self, colour: Floats) -> Floats:
        """From each appearance, in its standard deviations."""
        whitened = (self.colour_whitening.reshape(-1, len(colour)) @ colour).reshape(self.colours.shape) - self._centres
        return np.asarray(np.sqrt(np.einsum("ad,ad->a", whitened, whitened)))

    def in_taught_shade(self, appearance: int, spectra: Floats, tones: Floats) -> Floats:
        """A piece's log spectra as they would be if most of it had just the colour of the appearance.

        A span beyond the taught one is something else on the piece, which must not move the rest towards itself.
        """
        (middle, span), (taught, taught_span) = np.split(colour_of(tones), 2), np.split(self.colours[appearance], 2)
        brightness, *hues = middle - taught + np.sign(tones[1] - middle) * (span - taught_span).clip(0) / 2
        return np.asarray(spectra - (brightness + np.array(hues)), np.float32)

    @cached_property
    def colour_spread_costs(self) -> Floats:
        """Twice the log of how widely each one's colour may vary."""
        return np.asarray(-2 * np.linalg.slogdet(self.colour_whitening)[1])

    @cached_property
    def least_area(self) -> float:
        return float(self.speck_areas.min())

    @cached_property
    def orderable(self) -> set[str]:
        return set(self.items[~self.retired].tolist())

    @cached_property
    def _centres(self) -> Floats:
        return np.asarray(np.einsum("aij,aj->ai", self.colour_whitening, self.colours))


@dataclass(frozen=True)
class Faces:
    """A row for each face of each appearance: a side of a tablet, an edge, or a roll of a capsule."""

    appearances: Indices
    captures: Indices
    harmonics: Floats
    origins: Floats
    """Both as `poses_of` gives them."""

    spreads: Floats
    """As `pose_spreads` gives them."""

    rarity: Floats
    """For WHOLE, HALF and ON_EDGE: twice the negative log of its chance."""

    notches: Floats
    """The usual `notch` of its pieces, and its spread."""

    outline_limits: Floats
    """In standard deviations."""

    imprints: Indices
    """Its mean relief on the canvas, as `packed` gives it."""

    steps: Floats
    imprint_limits: Floats
    """The mismatch that is allowed."""

    jpegs: Indices
    """A picture of each, for people."""

    def picture(self, row: int) -> Picture:
        return from_jpeg(self.jpegs[row])

    def face(self, row: int) -> Face:
        seen = (self.imprints[row] != UNSEEN).astype(np.float32)
        return Face(self.harmonics[row, 0], Imprint(self.imprints[row] * seen / LEVELS, seen, float(self.steps[row])))

    @cached_property
    def ready_face(self) -> Callable[[int], Face]:
        """As `face`, with all that has been worked out from the latest ones."""
        return lru_cache(FACES_KEPT_READY)(self.face)

    @cached_property
    def rings(self) -> Callable[[int], Floats]:
        return lru_cache(RINGS_KEPT_READY)(lambda row: self.face(row).imprint.rings)

    @cached_property
    def sizes(self) -> Floats:
        return sizes(self.harmonics)

    @cached_property
    def pose_costs(self) -> Floats:
        """For each of KINDS: how rare it is, and how vague."""
        return np.asarray((self.rarity + spread_cost(self.spreads))[:, KINDS])

    @cached_property
    def areas(self) -> Floats:
        return area_of(self.harmonics)

    @cached_property
    def imprinted(self) -> Mask:
        """Whether teaching recorded its relief."""
        return np.asarray((self.imprints != UNSEEN).any(axis=(1, 2)))


@dataclass(frozen=True)
class Twins:
    pairs: Indices
    """Faces of different items that this rig cannot tell apart, two to a row."""


def packed(imprint: Imprint) -> Indices:
    levels = np.rint(LEVELS * imprint.mean).clip(UNSEEN + 1, -UNSEEN - 1)
    return np.where(imprint.weights > 0.5, levels, UNSEEN).astype(np.int8)
