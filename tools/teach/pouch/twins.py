"""The faces of different items that a rig cannot tell apart."""

from collections.abc import Iterable

import numpy as np

from models.face.comparison import FaceComparer
from models.face.outline import turn_costs
from models.pouch.poses import WHOLE
from models.pouch.stock import Faces, Stock
from tools.teach.faces import as_seen

LEAST_SEPARATION = 2.3  # standard deviations of colour and outline; further apart, each piece's rivals decide
LEAST_MISFIT = 0.3  # of the imprint's limit


def twin_pairs(stock: Stock, faces: Faces, rows: Iterable[int], comparer: FaceComparer) -> set[tuple[int, int]]:
    """Those of `rows` with any face, where a usual tablet of one would be an unremarkable tablet of the other."""
    colours = np.array([stock.colour_distances(each) for each in stock.colours])
    colours = np.where(stock.items[:, None] == stock.items, np.inf, np.minimum(colours, colours.T))
    pairs, tried = set(), set()
    for row in rows:
        apart = colours[faces.appearances[row], faces.appearances]
        if not len(near := np.flatnonzero(apart < LEAST_SEPARATION)):
            continue
        spreads = np.maximum(faces.spreads[near, WHOLE], faces.spreads[row, WHOLE])
        outlines = turn_costs(faces.harmonics[row, 0], faces.harmonics[near, 0], spreads).min(axis=1)
        seen = as_seen(faces.face(row))
        for other in near[apart[near] ** 2 + outlines < LEAST_SEPARATION**2].tolist():
            if (pair := (min(row, other), max(row, other))) not in tried:
                tried.add(pair)
                limit = faces.imprint_limits[[row, other]].max()
                if seen.against(faces.face(other), comparer).misfit(limit) < LEAST_MISFIT:
                    pairs.add(pair)
    return pairs
