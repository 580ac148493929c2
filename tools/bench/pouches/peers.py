"""The two witnesses on their own: silhouettes as commercial machines use them, and the thesis's pixel histograms."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

from hw.images import read_image
from models.pouch.arrays import Floats
from models.pouch.backdrop import root
from models.pouch.ensemble import BINS, histogram
from models.pouch.model import PouchModel
from models.pouch.parting import part
from models.pouch.reconcile import portions
from models.pouch.spectrum import FLOOR
from models.pouch.stock import readings
from models.verdict import Capture, Order
from tools.teach.tablets.tables import rows_of

STANDS_OUT = 4  # standard deviations from the bare ground
MOST_CAPTURES = 6  # of an item, for its indexed size
TOLERATED = 0.98  # of the library's own captures
LEAST_TOLERANCE = 0.15  # of one tablet's pixels


class Silhouettes:
    """Count, area and shape, from the product's outlines and limits, with no use of colour."""

    def __init__(self, model: PouchModel) -> None:
        self._model = model
        self._stock = replace(model.stock, colour_whitening=np.zeros_like(model.stock.colour_whitening))

    def passes(self, capture: Capture, order: Order) -> bool:
        scene, _ = self._model.backdrop.level(capture)
        ordered = rows_of(self._stock, np.isin(self._stock.items, list(order)))
        pieces = [piece for clump in self._model.clumps(scene) for piece in part(ordered, scene, clump)]
        wanted = list(portions(order).elements())
        if len(pieces) != len(wanted):
            return False
        misfits = np.empty((len(pieces), len(wanted)))
        for column, (item, share) in enumerate(wanted):
            stock = rows_of(ordered, ordered.items == item)
            for row, piece in enumerate(pieces):
                best, _ = readings(stock, stock.colours[0], piece.shape, piece.contact)
                misfits[row, column] = best.share != share or best.shape_misfit >= 1
        return not misfits[linear_sum_assignment(misfits)].any()


class Thesis:
    """The whole frame's histograms and pixel count against the sum of the ordered tablets'. It never looks at where."""

    def __init__(self, model: PouchModel, library: Mapping[str, Sequence[Path]]) -> None:
        self._model = model
        self._taught = {
            item: [self._spectra(read_image(path)) for path in paths[:: 1 + len(paths) // (MOST_CAPTURES + 1)]]
            for item, paths in library.items()
        }
        self._expected = cache(self._mean_counts)
        strays = [self._strays(each, {item: 1}) for item, captures in self._taught.items() for each in captures]
        self._limits = np.maximum(np.quantile(strays, TOLERATED, axis=0), LEAST_TOLERANCE)

    def passes(self, capture: Capture, order: Order) -> bool:
        return bool((self._strays(self._spectra(capture), order) < self._limits).all())

    def _spectra(self, capture: Capture) -> Floats:
        scene, _ = self._model.backdrop.level(capture)
        contrast = np.linalg.norm(self._model.backdrop.contrast(root(scene)), axis=2)
        return np.asarray(np.log(scene[contrast > STANDS_OUT] + FLOOR))

    def _strays(self, spectra: Floats, order: Order) -> Floats:
        """The worst histogram's distance from that expected, and the pixel count's, in single tablets."""
        worst = 0.0
        for item in order:
            expected = sum(quantity * self._expected(item, other) for other, quantity in order.items())
            one_tablet = self._expected(item, item).sum() + 1
            worst = max(worst, np.abs(self._counts(item, spectra) - expected).sum() / one_tablet)
        sizes = np.array([np.mean([len(each) for each in self._taught[item]]) for item in order])
        quantities = np.array(list(order.values()))
        return np.array([worst, abs(len(spectra) - quantities @ sizes) / np.sqrt(quantities @ sizes**2 + 1)])

    def _mean_counts(self, classifier: str, tablet: str) -> Floats:
        return np.asarray(np.mean([self._counts(classifier, each) for each in self._taught[tablet]], axis=0))

    def _counts(self, item: str, spectra: Floats) -> Floats:
        if not len(spectra):
            return np.zeros(len(BINS))
        model = self._model
        scores = [
            model.votes.scores(model.svms, int(each), spectra) for each in np.flatnonzero(model.stock.items == item)
        ]
        return histogram(np.max(scores, axis=0)) * len(spectra)
