"""One appearance as a row of the stock, and as pixels for the SVMs."""

from collections.abc import Sequence

import numpy as np

from models.arrays import Floats
from models.pouch.colour import sample
from models.pouch.model import refused_patch
from models.pouch.regions import area
from models.pouch.stock import Stock
from models.pouch.svms import Svms, Votes
from tools.teach.pouch.ensemble import FOLDS, PIXELS, Samples
from tools.teach.pouch.lessons import Lesson
from tools.teach.pouch.variation import ColourVariation

SMALLEST_FRAGMENT, NOISE_AREA = 0.05, 6  # of the tablet, and pixels beyond that
SMALLEST_CLEFT = 0.15  # of the tablet: print or a highlight can cut off less
PATCH_QUANTILE, PATCH_HEADROOM = 0.75, 2  # of the patches that its SVM refuses in its own captures, and over that


def stock_row(item: str, lessons: Sequence[Lesson], variation: ColourVariation) -> Stock:
    colour, whitening = variation.fit(np.array([lesson.piece.colour for lesson in lessons]))

    def row(values: Floats | float) -> Floats:
        return np.array([values], np.float32)

    return Stock(
        items=np.array([item]),
        retired=np.array([False]),
        captures=np.array([len(lessons)]),
        colours=row(colour),
        colour_whitening=row(whitening),
        colour_limit=row(variation.limit[0]),
        speck_areas=row(_speck_area(lessons)),
        cleft_limits=row(PATCH_HEADROOM * max(lesson.piece.cleft for lesson in lessons) + SMALLEST_CLEFT),
    )


def samples_of(lessons: Sequence[Lesson], variation: ColourVariation) -> Samples:
    """Neighbouring captures share a fold, since they often show one tablet in one place."""
    pixel, count = np.arange(PIXELS), len(lessons)
    capture = pixel * 37 % PIXELS * count // PIXELS  # a stride that deals bright and dark pixels to every capture
    folds = capture * min(FOLDS, count) // count if count > 1 else pixel % 2
    spectra = np.array([sample(lesson.piece.clean_spectra, PIXELS) for lesson in lessons])[capture, pixel]
    # A few tablets do not show how tablets vary, so each pixel is moved as another tablet's might be.
    size = 1 + spectra.shape[1]
    moves = np.random.default_rng(0).multivariate_normal(np.zeros(size), variation.covariance[:size, :size], PIXELS)
    return Samples((spectra + moves[:, :1] + moves[:, 1:]).astype(np.float32)[None], folds[None].astype(np.int8))


def patch_limit(appearance: int, lessons: Sequence[Lesson], stock: Stock, votes: Votes, svms: Svms) -> float:
    patches = [refused_patch(lesson.piece, appearance, stock, votes, svms) for lesson in lessons]
    return PATCH_HEADROOM * float(np.quantile(patches, PATCH_QUANTILE)) + _speck_area(lessons)


def _speck_area(lessons: Sequence[Lesson]) -> float:
    return SMALLEST_FRAGMENT * max(area(lesson.piece.outline) for lesson in lessons) + NOISE_AREA
