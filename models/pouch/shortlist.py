"""The taught faces that a piece might show, by its colour and outline alone.

A cost is twice a negative log likelihood, but for a constant. A misfit is 1 at its limit.
"""

import math
from dataclasses import dataclass

import numpy as np

from models.arrays import Floats, Indices
from models.face.comparison import Comparison
from models.face.outline import FORM, WIDTH, area_of, asymmetry, lowest_turn, turn_costs
from models.pouch.pieces import Piece
from models.pouch.poses import HALF, KINDS, ON_EDGE, SHARES, WHOLE
from models.pouch.stock import Faces, Stock

REACH = 36.0  # in cost: no imprint can make up for so much worse a colour and outline
MOST_POSES, MOST_READINGS = 900, 80  # of one piece, the likeliest first
CONTACT_SPREADS = np.array([0.05, 0.05, 0.04, 0.12], np.float32)  # length, width, form and notch: see `_hidden_spreads`
LONGEST_CONTACT = 1.2  # radii: a longer one is a side against a side, which hides nothing more
LONGEST_SEAMLESS = 0.75  # of its width: two tablets cannot meet so broadly with nothing to show for it
VEILED_SPREAD = 0.7  # cells: by how much print or glare all around an outline would blur it
HALF_AREA_SPREAD = 0.07  # in log area: how unevenly tablets are halved
MOST_UNSEEN, AREA_SPREADS = 0.11, 4  # of a whole tablet's area, or so many of its standard deviations if that is more
THICKEST_EDGE = 0.88  # of the width when flat


@dataclass(frozen=True)
class Reading:
    """One thing that a piece might be."""

    item: str
    appearance: int
    face: int
    pose: int
    angle: float
    cost: float
    colour_misfit: float
    outline_misfit: float
    unseen: float = 0
    """How much of a whole face is not in view. What a neighbour seems to hide may be a chip."""

    imprint_misfit: float = 0
    break_misfit: float = 0
    correlation: float = 0
    shown: float = 1
    comparison: Comparison | None = None

    @property
    def kind(self) -> int:
        return int(KINDS[self.pose])

    @property
    def share(self) -> float:
        return SHARES[self.kind]

    @property
    def misfit(self) -> float:
        return math.hypot(self.colour_misfit, self.outline_misfit)


def shortlist(piece: Piece, stock: Stock, faces: Faces) -> list[Reading]:
    """Each face's best pose of each kind, the likeliest first."""
    distances, hidden = stock.colour_distances(piece.colour), _hidden_spreads(piece)
    rows, poses, spreads, priors = _near_poses(piece, stock, faces, distances, hidden)
    by_turn = turn_costs(piece.shape.harmonics, faces.harmonics[rows, poses], spreads)
    # A slanting cut can make most of a tablet as long and as wide as a half.
    shares = area_of(piece.shape.harmonics) / faces.areas[rows, poses]
    share_spreads = np.hypot(HALF_AREA_SPREAD, hidden[WIDTH] / faces.sizes[rows, poses, WIDTH])
    squares = by_turn.min(axis=1) + (KINDS[poses] == HALF) * (np.log(shares) / share_spreads) ** 2
    costs = priors + squares  # a notch says that an outline is wrong, but not what is right
    notches = (piece.notch - faces.notches[rows, 0]).clip(0) / np.hypot(faces.notches[rows, 1], hidden[-1])
    # Nor does a lopsided one. An edge is the same when turned half round, and a tablet that has lost a side is not.
    lopsided = (KINDS[poses] == ON_EDGE) * asymmetry(piece.shape.harmonics)
    lopsided = lopsided / np.hypot(faces.spreads[rows, WHOLE, FORM], hidden[FORM])
    unparted = piece.seamless / (LONGEST_SEAMLESS * 2 * float(piece.sizes[WIDTH]))
    misfits = np.maximum(unparted, np.sqrt(squares + notches**2 + lopsided**2) / faces.outline_limits[rows])
    area_spreads = np.linalg.norm(faces.spreads[rows, WHOLE, :FORM] / faces.sizes[rows, WHOLE], axis=1)
    unseen = (KINDS[poses] == WHOLE) * (1 - piece.area / faces.areas[rows, WHOLE])
    unseen /= np.maximum(MOST_UNSEEN, AREA_SPREADS * area_spreads)

    def reading(index: int) -> Reading:
        face = int(rows[index])
        appearance = int(faces.appearances[face])
        return Reading(
            item=str(stock.items[appearance]),
            appearance=appearance,
            face=face,
            pose=int(poses[index]),
            angle=lowest_turn(by_turn[index]),
            cost=float(costs[index]),
            colour_misfit=float(distances[appearance] / stock.colour_limit[appearance]),
            outline_misfit=float(misfits[index]),
            unseen=float(unseen[index]),
        )

    ranked = np.argsort(costs)[: (costs < costs.min() + REACH).sum()]
    firsts = np.unique((rows * len(SHARES) + KINDS[poses])[ranked], return_index=True)[1]
    return [reading(index) for index in ranked[np.sort(firsts)[:MOST_READINGS]]]


def _near_poses(
    piece: Piece, stock: Stock, faces: Faces, distances: Floats, hidden: Floats
) -> tuple[Indices, Indices, Floats, Floats]:
    """By colour, length and width: each one's face, pose and spreads, and its cost before its outline is fitted."""
    near = np.flatnonzero((distances <= distances.min() + stock.colour_limit)[faces.appearances])
    spreads = np.hypot(faces.spreads[near], hidden[:-1])[:, KINDS]
    priors = (distances**2 + stock.colour_spread_costs)[faces.appearances[near], None] + faces.pose_costs[near]
    flat = piece.sizes[WIDTH] > THICKEST_EDGE * faces.sizes[near, 0, WIDTH]
    priors[flat[:, None] & (KINDS == ON_EDGE)] = np.inf
    errors = (piece.sizes - faces.sizes[near]) / spreads[..., :FORM]
    rough = (priors + errors[..., 0] ** 2 + errors[..., 1] ** 2).ravel()
    within = np.flatnonzero(rough < rough.min() + 3 * REACH)
    rows, poses = np.divmod(within[np.argsort(rough[within])[:MOST_POSES]], len(KINDS))
    return near[rows], poses, spreads[rows, poses], priors[rows, poses]


def _hidden_spreads(piece: Piece) -> Floats:
    """What neighbours, print and glare add. A neighbour may hide as much as the sagitta of their contact."""
    radius = float(piece.sizes[WIDTH])
    depth = min(piece.contact, LONGEST_CONTACT * radius) ** 2 / (4 * radius)
    return np.asarray(np.hypot(CONTACT_SPREADS * depth, VEILED_SPREAD * piece.veiled))
