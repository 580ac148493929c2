"""What each stocked item looks like, and which of them a piece resembles."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from models.pouch.arrays import Floats, Indices, Polygon, Scene
from models.pouch.silhouette import AREA, NOTCH, contact, shape_of
from models.pouch.spectrum import body, clean_spectra, colour_of

SHARES = (1.0, 0.5)
SHAPE_LIMIT = 5.5  # standard deviations
MARGIN = 6.0  # in cost: the best reading must be 20 times as likely as its rival
DOUBTFUL_COLOURS = 1.8  # the last standard deviations within the colour limit, which hold more strangers than tablets
RAREST_POSE, POSE_LIMIT = 7.0, 12.0  # in cost: an edge that no capture showed uses up over half of what may be odd
CONTACT_SPREAD = np.array([0.13, 0.13, 0.4, 0.5], np.float32)  # what a neighbour may hide, along a diameter of contact
CONTACT_POWER = np.array([1.5, 1.5, 1.5, 0.5], np.float32)  # the lens between two discs grows faster than its chord


@dataclass(frozen=True)
class Stock:
    """A row for each appearance. An item has several if its tablets come from several suppliers."""

    items: Indices
    captures: Indices
    """How many captures taught it. With one, nothing has validated its limits."""

    colours: Floats
    colour_whitening: Floats
    """Turns a difference from the colour into standard deviations."""

    colour_limit: Floats
    """In standard deviations."""

    shapes: Floats
    """Appearances × SHARES × poses × the measures of `shape_of`."""

    shape_spreads: Floats
    """Standard deviations, laid out like `shapes`."""

    rarity: Floats
    """Appearances × SHARES × poses: twice the negative log chance of the pose, and of so wide a spread."""

    speck_areas: Floats
    """In pixels: anything smaller is too small to be a fragment of it."""

    twins: Indices
    """The appearance of another item that this rig cannot tell from it, or −1."""

    pictures: Indices

    @cached_property
    def whole_areas(self) -> Floats:
        """The log area of each, lying flat."""
        areas: Floats = self.shapes[:, 0, :, AREA].max(axis=1)
        return areas

    @cached_property
    def least_area(self) -> float:
        return float(self.speck_areas.min())

    def doubt(self, best: "Reading", rival: "Reading") -> tuple[float, tuple[str, float]]:
        """How unsure the best reading is, where 1 is too unsure, and what else the piece may be."""
        doubt = 2 ** (1 - (rival.cost - best.cost) / MARGIN)
        if (twin := self.twins[best.appearance]) >= 0:
            return max(doubt, 1), (str(self.items[twin]), best.share)
        return max((doubt, (rival.item, rival.share)), (best.strangeness, (best.item, best.share)))

    def colour_distances(self, colour: Floats) -> Floats:
        """From each appearance, in its standard deviations."""
        whitened = (self.colour_whitening.reshape(-1, len(colour)) @ colour).reshape(self.colours.shape) - self._centres
        return np.asarray(np.sqrt(np.einsum("ad,ad->a", whitened, whitened)))

    @cached_property
    def _centres(self) -> Floats:
        return np.asarray(np.einsum("aij,aj->ai", self.colour_whitening, self.colours))


@dataclass(frozen=True)
class Reading:
    """One thing that a piece might be."""

    appearance: int
    item: str
    share: float
    cost: float
    """Twice the negative log likelihood, but for a constant."""

    colour_misfit: float
    shape_misfit: float
    """Each is 1 at the limit."""
    strangeness: float
    """1 where it may as well be a tablet that was never taught. Many of those resemble a stocked one on edge."""

    @property
    def misfit(self) -> float:
        return math.hypot(self.colour_misfit, self.shape_misfit)


@dataclass(frozen=True)
class Piece:
    outline: Polygon
    shape: Floats
    contact: float
    spectra: Floats
    best: Reading
    rival: Reading
    """The best reading as another item or another share."""


def read_piece(stock: Stock, scene: Scene, outline: Polygon) -> Piece:
    spectra, shape = clean_spectra(*body(scene, outline)), shape_of(outline)
    touching = contact(outline)
    return Piece(outline, shape, touching, spectra, *readings(stock, colour_of(spectra), shape, touching))


def readings(stock: Stock, colour: Floats, shape: Floats, touching: float) -> tuple[Reading, Reading]:
    distances = stock.colour_distances(colour)
    near = np.flatnonzero(distances <= distances.min() + stock.colour_limit)
    spreads = stock.shape_spreads[near]
    errors = (shape - stock.shapes[near]) / np.hypot(
        spreads, CONTACT_SPREAD * np.float32(min(touching, 1)) ** CONTACT_POWER
    )
    squares = np.einsum("aspm,aspm->asp", errors[..., :NOTCH], errors[..., :NOTCH])
    pose_costs = squares + stock.rarity[near]  # a notch says that an outline is wrong, but not what is right
    costs = pose_costs.min(axis=2) + distances[near, None] ** 2

    def best() -> tuple[Reading, int]:
        row, share = divmod(int(costs.argmin()), len(SHARES))
        appearance = int(near[row])
        pose = row, share, pose_costs[row, share].argmin()
        shape_misfit = float(squares[pose] + max(errors[pose][NOTCH], 0) ** 2) ** 0.5 / SHAPE_LIMIT
        distance, limit = float(distances[appearance]), float(stock.colour_limit[appearance])
        rarities = stock.rarity[appearance, share]
        rarity = min(float(rarities[pose[2]] - rarities.min()), RAREST_POSE)
        strangeness = math.hypot(distance / (limit - DOUBTFUL_COLOURS), shape_misfit, math.sqrt(rarity / POSE_LIMIT))
        item, cost = str(stock.items[appearance]), float(costs[row, share])
        return Reading(appearance, item, SHARES[share], cost, distance / limit, shape_misfit, strangeness), share

    first, share = best()
    same_item = stock.items[near] == first.item
    costs[same_item, share] = np.inf
    costs[~same_item, 1 - share] += MARGIN  # it takes two faults to pack another item and another share
    return first, best()[0]
