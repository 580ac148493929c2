"""What each of the library's captures teaches, as the station's own code sees it."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from models.face.outline import WIDTH, sizes
from models.face.relief import CELLS_ACROSS, Relief
from models.pouch.backdrop import reduction
from models.pouch.model import PouchModel
from models.pouch.pieces import Frame, Grain, Piece
from models.pouch.regions import Region
from models.pouch.runtime import Graph
from models.verdict import Picture
from tools.teach.parallel import in_threads
from tools.teach.pouch.library import Library, Source, Unusable, load, name_of
from tools.teach.pouch.rig import Rig, the_tablet
from tools.teach.sources import spread_over

MOST_CAPTURES = 40  # of an item; more would only take longer
PICTURE_SIDE, PICTURE_SHARE = 96, 0.2  # pixels, and how much of the scene's short side they show at least
ODD_LENGTH = 0.12  # in log length: on any side, a tablet keeps its length better than this
ODD_NOTCH = 3  # cells deeper than the item's usual dent
USUAL_GRAIN = 0.002  # in square roots of white; few real tablets are rougher
GRAIN_ITEMS, GRAIN_CAPTURES, GRAIN_QUANTILE = 30, 4, 0.9
LEAST_FINENESS = 0.5
FEWEST_TO_COMPARE = 3  # captures


@dataclass(frozen=True)
class Lesson:
    name: str
    source: Source
    piece: Piece
    relief: Relief
    picture: Picture


def study_library(rig: Rig, library: Library) -> tuple[dict[str, list[Lesson]], dict[str, list[str]]]:
    """By item: the lessons, and the captures that were left out, with why. An item may have no lesson."""
    network = Graph(rig.network)

    def studied(place: tuple[str, int]) -> Lesson | str:
        item, index = place
        name = name_of(item, library[item], index)
        try:
            return _study(rig, network, name, library[item][index])
        except Unusable as why:
            return f"{name} {why}"

    places = [(item, index) for item in library for index in spread_over(range(len(library[item])), MOST_CAPTURES)]
    lessons: dict[str, list[Lesson]] = {item: [] for item in library}
    left_out: dict[str, list[str]] = {item: [] for item in library}
    for (item, _), result in zip(places, in_threads(studied, places, "Reading the library"), strict=True):
        if isinstance(result, Lesson):
            lessons[item].append(result)
        else:
            left_out[item].append(result)
    for item, each in lessons.items():
        odd = _odd_ones(each)
        left_out[item] += [f"{each[index].name} shows an outline unlike the others" for index in odd]
        lessons[item] = [lesson for index, lesson in enumerate(each) if index not in odd]
    return lessons, left_out


def measure_grain(rig: Rig, library: Library) -> Grain:
    """Gloss, coarse pixels and JPEG make the tablets on some rigs far rougher than real ones are.

    An item counts with its smoothest capture, since an imprint that fills a face would be taken for grain.
    """
    few = {item: spread_over(library[item], GRAIN_CAPTURES) for item in spread_over(list(library), GRAIN_ITEMS)}
    studied = [each for each in study_library(rig, few)[0].values() if each]
    grains = [min(lesson.relief.grain for lesson in each) for each in studied]
    coarsest = max(USUAL_GRAIN, np.quantile([0, *grains], GRAIN_QUANTILE))
    width = 2 * np.median([each[0].piece.sizes[WIDTH] for each in studied] or [CELLS_ACROSS])
    return Grain(np.array([coarsest]), np.clip([width / CELLS_ACROSS], LEAST_FINENESS, 1))


def _study(rig: Rig, network: Graph, name: str, source: Source) -> Lesson:
    frame = Frame.of(load(source, rig.form), rig.backdrop, network)
    piece = Piece.of(frame, rig.slant, Region(the_tablet(rig.backdrop, frame.scene, frame.segments)))
    return Lesson(name, source, piece, piece.relief(frame, rig.grain), picture_of(piece, frame, rig))


def picture_of(piece: Piece, frame: Frame, rig: Rig | PouchModel) -> Picture:
    low, high = piece.outline.min(axis=0), piece.outline.max(axis=0)
    side = max(PICTURE_SHARE * min(frame.scene.shape[:2]), 1.1 * (high - low).max())
    zoom = reduction(*frame.capture.shape[:2])
    columns, rows = np.round(zoom * (low + high - side) / 2).astype(int)[:, None] + np.arange(round(zoom * side))
    counts = frame.capture[rows.clip(0, len(frame.capture) - 1)[:, None], columns.clip(0, frame.capture.shape[1] - 1)]
    picture = rig.view.picture((counts / (rig.backdrop.white * frame.light)).astype(np.float32))
    return np.asarray(cv2.resize(picture, (PICTURE_SIDE, PICTURE_SIDE), interpolation=cv2.INTER_AREA), np.uint8)


def _odd_ones(lessons: Sequence[Lesson]) -> list[int]:
    """Those with a length or a dent of their own: a half, two that touch, or a tablet that was seen only in part."""
    if len(lessons) < FEWEST_TO_COMPARE:
        return []
    lengths = np.log([sizes(lesson.piece.shape.harmonics)[0] for lesson in lessons])
    alone = (np.abs(lengths[:, None] - lengths) < ODD_LENGTH).sum(axis=1) == 1
    notches = np.array([lesson.piece.notch for lesson in lessons])
    alone |= notches > np.median(notches) + ODD_NOTCH
    return [] if alone.all() else np.flatnonzero(alone).tolist()
