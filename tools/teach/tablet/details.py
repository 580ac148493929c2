"""Learns a face's fine detail at each turn, and how much good parts differ from it."""

from collections.abc import Sequence
from itertools import compress

import cv2
import numpy as np

from models.arrays import Plane
from models.part.lighting import squared_size
from models.tablet.alignment import TabletView
from models.tablet.marks import detail_of, inside_of, turn_terms
from models.tablet.strokes import blurred, differences, placement, strokes_of

RIDGE = np.diag([0, 0.05, 0.05])  # a face that was seen at one turn only gets no regression
OUTLIER_VARIANCES = 12  # a speck on one teaching tablet counts for no more than this
PLACEMENT_PX = 0.15  # how well any face can be registered

UNLIKE = 3  # times the usual view's worst squared error: such a view may be of another strength
RIM_SHARE = 0.25  # of a face's half width, where the bevel and gloss show
BOLD = 0.97  # the quantile of a face's energy that is taken for that of its strokes
STROKE, LEAST_STROKE = 0.15, 0.3  # of that: less is grain, and finer print is held to the second
ZONE_PX, CHARACTER_PX = 9, 15  # round a stroke: where another could join it, and where a bolder one sets its scale
NOISE_VARIANCES = 8  # added to a stroke's energy, so that grain and gloss read well under 1


class _TurnRegression:
    """Least squares on the turn terms of some views."""

    def __init__(self, views: Sequence[TabletView]) -> None:
        self.terms = terms = np.array([turn_terms(view) for view in views])
        self.covariance = np.linalg.inv(terms.T @ terms + RIDGE).astype(np.float32)
        self._solver = self.covariance @ terms.T
        self.free = 1.001 - (terms @ self._solver).diagonal()[:, None, None]
        """For each view, the share of the noise's variance that its errors keep: one less its leverage."""

    def fit(self, values: Sequence[Plane]) -> Plane:
        return np.tensordot(self._solver, np.array(values), 1)


def usual_marks(views: Sequence[TabletView], depth_px: Plane) -> tuple[Plane, ...]:
    """A face's mean picture, and its MARK_ARRAYS: its detail's regression on the turn, and how sure that is."""
    inside, regression = inside_of(depth_px), _TurnRegression(views)
    details = [detail_of(view.aligned, inside) for view in views]
    coefficients = regression.fit(details)
    residuals = details - np.tensordot(regression.terms, coefficients, 1)
    errors = np.array([squared_size(each) for each in residuals]) / regression.free
    variance = cv2.blur(errors.mean(axis=0), (3, 3))
    typical = float(np.median(variance[inside[..., 0] > 0])) + 1e-3
    robust = np.maximum(cv2.blur(np.median(errors, axis=0), (3, 3)), typical)
    variance = cv2.blur(np.minimum(errors, OUTLIER_VARIANCES * robust).mean(axis=0), (3, 3))
    edges = sum(squared_size(each) for each in np.gradient(coefficients[0], axis=(0, 1)))
    precision = inside[..., 0] / (np.maximum(variance, typical) + PLACEMENT_PX**2 * edges)
    mean = cv2.convertScaleAbs(np.mean([view.aligned for view in views], axis=0))
    return mean, coefficients, regression.covariance, precision.astype(np.float32)


def usual_strokes(views: Sequence[TabletView], depth_px: Plane, imprinted: bool) -> tuple[Plane, Plane, Plane]:
    """A face's STROKE_ARRAYS. The weights are 0 away from its characters."""
    if not imprinted:
        return np.zeros((3, 2, 3)), np.zeros((3, *depth_px.shape), np.float32), np.zeros(depth_px.shape, np.float32)
    inner = depth_px > RIM_SHARE * depth_px.max()
    pulls, coefficients, errors = _fitted_strokes(views, depth_px, inner)
    worst = np.array([blurred(each)[inner].max() for each in errors])
    if not (alike := worst <= UNLIKE * np.median(worst)).all():
        pulls, coefficients, errors = _fitted_strokes(list(compress(views, alike)), depth_px, inner)
    energy = blurred(coefficients[0] ** 2 + (coefficients[1:] ** 2).mean(axis=0)) * inner
    bold = float(np.quantile(energy[inner], BOLD))
    zone = inner & (cv2.dilate(energy, np.ones((ZONE_PX,) * 2)) > STROKE * bold)
    stroke = np.maximum(cv2.dilate(energy, np.ones((CHARACTER_PX,) * 2)), LEAST_STROKE * bold)
    weights = zone / (stroke + NOISE_VARIANCES * blurred(errors.mean(axis=0)) + 1e-9)
    return pulls, coefficients, weights.astype(np.float32)


def _fitted_strokes(views: Sequence[TabletView], depth_px: Plane, inner: Plane) -> tuple[Plane, Plane, Plane]:
    """The regressions of the imprint's place and of its strokes, and each view's squared errors as if left out."""
    regression = _TurnRegression(views)
    pulls = regression.fit([view.imprint_to_aligned for view in views])
    seen = [strokes_of(view, depth_px, placement(view, pulls)) for view in views]
    coefficients = regression.fit(seen)
    pairs = zip(seen, np.tensordot(regression.terms, coefficients, 1), strict=True)
    return pulls, coefficients, np.array([differences(*pair, inner) for pair in pairs]) ** 2 / regression.free**2
