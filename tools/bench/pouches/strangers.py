"""How often a tablet that was never taught would pass as a stocked one."""

from dataclasses import replace

import numpy as np

from models.pouch.model import PouchModel
from models.pouch.stock import Stock, read_piece
from models.verdict import Capture

OUT_OF_REACH = 1000  # in log brightness


def pass_as_others(model: PouchModel, capture: Capture) -> list[bool]:
    """For each piece: whether, with its own item out of the stock, it is surely some other item or half of one.

    The SVMs have no vote here, since they were taught against that very item.
    """
    scene, passes = model.backdrop.level(capture)[0], []
    for piece in model.pieces(scene) or []:
        others = _without(model.stock, piece.best.item)
        stranger = read_piece(others, scene, piece.outline)
        passes.append(others.doubt(stranger.best, stranger.rival)[0] < 1)
    return passes


def _without(stock: Stock, item: str) -> Stock:
    own = stock.items == item
    twins = np.where(own[stock.twins], -1, stock.twins)
    return replace(stock, colours=stock.colours + OUT_OF_REACH * own[:, None], twins=twins)
