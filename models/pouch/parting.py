"""Parts a clump into the pieces that the stock explains best. The order has no say, so it cannot suggest any."""

from itertools import islice

from models.pouch.arrays import Polygon, Scene
from models.pouch.silhouette import LEAST_NOTCH, NOTCH, Clump, cuts, opened
from models.pouch.stock import Piece, Stock, read_piece

CUTS_TRIED = 4  # of one outline
MOST_READINGS = 100  # of one outline, which bounds the time that a heap takes
PIECE_COST, CONTACT_COST = 0.5, 0.3  # of two explanations that fit alike, that with fewer and shorter cuts wins
WORST_MISFIT = 1.5  # a foreign tablet is no worse for being very foreign, or it would be cut to pieces
CLEAR_FIT = 0.7  # ends the search


def part(stock: Stock, scene: Scene, clump: Clump) -> list[Piece]:
    readings = 0

    def explain(outline: Polygon) -> list[Piece]:
        nonlocal readings
        readings += 1
        best = [whole := read_piece(stock, scene, outline)]
        if whole.shape[NOTCH] <= LEAST_NOTCH or whole.best.shape_misfit < CLEAR_FIT:
            return best
        for parts in islice(cuts(outline, stock.least_area), CUTS_TRIED):
            if readings >= MOST_READINGS:
                break
            best = min(best, [piece for each in parts for piece in explain(each)], key=_cost)
            if len(best) > 1 and _clear(best):
                break
        return best

    pieces = explain(clump.outline)
    if clump.gaps and not _clear(pieces):
        readings = 0
        return min(pieces, explain(opened(clump.outline, clump.gaps)), key=_cost)
    return pieces


def _clear(pieces: list[Piece]) -> bool:
    """A tablet cut in two fits as two halves, so those are not taken at their word."""
    return all(piece.best.misfit < CLEAR_FIT for piece in pieces) and sum(piece.best.share < 1 for piece in pieces) < 2


def _cost(pieces: list[Piece]) -> float:
    total = 0.0
    for piece in pieces:
        misfit = min(piece.best.misfit, WORST_MISFIT)
        total += PIECE_COST + CONTACT_COST * (piece.contact / piece.best.share) ** 2 + misfit**2
        if piece.best.misfit >= 1:
            total += max(0.0, piece.shape[NOTCH] - 1)  # a deep notch says that there is more to part
    return total
