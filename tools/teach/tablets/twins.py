"""The pairs of items that a rig cannot tell apart."""

from dataclasses import replace

import numpy as np

from models.pouch.silhouette import NOTCH
from models.pouch.stock import Stock

LEAST_SEPARATION = 4.0  # standard deviations, in colour and shape together


def twin_pairs(stock: Stock) -> list[tuple[int, int]]:
    """Appearances of different items, one of whose usual tablets would be an unremarkable tablet of the other."""
    colour = np.array([stock.colour_distances(each) for each in stock.colours])
    usual = stock.shapes[:, 0, 0, :NOTCH]
    pairs = set()
    for seen, taken_for in np.argwhere((colour < LEAST_SEPARATION) & (stock.items[:, None] != stock.items)).tolist():
        shape = np.linalg.norm((usual[seen] - usual[taken_for]) / stock.shape_spreads[taken_for, 0, 0, :NOTCH])
        if np.hypot(colour[seen, taken_for], shape) < LEAST_SEPARATION:
            pairs.add((min(seen, taken_for), max(seen, taken_for)))
    return sorted(pairs)


def with_twins(stock: Stock) -> Stock:
    twins = np.full(len(stock.items), -1)
    for first, second in twin_pairs(stock):
        twins[first], twins[second] = second, first
    return replace(stock, twins=twins)
