"""Measures a camera's slant: the map under which each item has one length and width, wherever and however it lies."""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy.linalg import expm
from scipy.optimize import least_squares

from models.arrays import Floats, Polygon
from models.face.relief import cell_size
from models.pouch.slant import Slant

USUAL_ERROR = 0.02  # in log size; a capture that is further off, as one on edge is, counts ever less
USUAL_SLANT = 0.15  # in log size, across the frame and between its axes: what is assumed until captures say otherwise


def measure_slant(outlines: Sequence[tuple[str, Polygon]], reduction: int) -> Slant:
    """From each capture's item and outline. `reduction` is the pixels of a capture to one of a scene."""
    items = np.unique([item for item, _ in outlines], return_inverse=True)[1]
    firsts, seconds = np.nonzero(np.triu(items[:, None] == items, 1))
    weights = 1 / np.sqrt(np.bincount(items)[items[firsts]])[:, None]
    centres = np.array([outline.mean(axis=0) for _, outline in outlines])
    middle, reach = centres.mean(axis=0), np.ptp(centres, axis=0).max() + 1
    inertias = np.array([_inertia(outline) for _, outline in outlines])

    def stretch(terms: Floats) -> Floats:
        return np.asarray(expm(np.array([[terms[0], terms[1]], [terms[1], -terms[0]]])))

    def log_radii(terms: Floats) -> Floats:
        squares = np.linalg.eigvalsh(stretch(terms) @ inertias @ stretch(terms))
        return np.asarray(np.log(4 * squares) / 2 + ((centres - middle) @ terms[2:] / reach)[:, None])

    def errors(terms: Floats) -> Floats:
        radii = log_radii(terms)
        differences = np.log1p(((radii[firsts] - radii[seconds]) / USUAL_ERROR) ** 2) ** 0.5  # Cauchy's loss
        return np.append(weights * differences * np.sign(radii[firsts] - radii[seconds]), terms / USUAL_SLANT)

    terms = least_squares(errors, np.zeros(4)).x
    width_px = 2 * reduction * float(np.exp(np.median(log_radii(terms)[:, 0])))
    growth = terms[2:] / reach
    return Slant(stretch(terms) * np.exp(-growth @ middle) * reduction / cell_size(width_px), growth)


def _inertia(outline: Polygon) -> Floats:
    moments = cv2.moments(outline)
    return np.reshape([moments[name] / moments["m00"] for name in ("mu20", "mu11", "mu11", "mu02")], (2, 2))
