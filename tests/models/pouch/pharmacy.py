"""One simulated pharmacy and its recipe, taught once for all tests."""

from functools import cache

import numpy as np

from hw.sim.pouches import Pharmacy, Piece
from models.inspector import Inspector
from tests.once import taught_once
from tools.teach.pouch import teach_tablets

PHARMACY = Pharmacy()
DRUGS = list(PHARMACY.drugs.values())
TABLET, LOOKALIKE, OTHER, CAPSULE = DRUGS[0], DRUGS[1], DRUGS[2], DRUGS[5]


def library_of(pharmacy, drugs, captures=6, seed=1):
    rng = np.random.default_rng(seed)
    return {drug.item: list(pharmacy.library(rng, drug, captures)) for drug in drugs}


def empties_of(pharmacy):
    rng = np.random.default_rng(2)
    return [pharmacy.empty(rng) for _ in range(8)]


@taught_once
def recipe():
    return teach_tablets(library_of(PHARMACY, DRUGS), empties_of(PHARMACY), PHARMACY.names, quick=True)


@cache
def inspector():
    return Inspector(recipe())


def pouch(*pieces, seed=0):
    """Each piece is a `Piece`, or a drug for a whole tablet."""
    packed = [each if isinstance(each, Piece) else Piece(each) for each in pieces]
    return PHARMACY.photograph(np.random.default_rng(seed), packed)


def found(verdict):
    return sorted((finding.reason, *finding.items) for finding in verdict.findings)
