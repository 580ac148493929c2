"""Renders single debossed tablets on a belt, good or with a defect, with either face up at any turn."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import cv2
import numpy as np

from hw.images import Pixels
from hw.sim.belt import HEIGHT, WIDTH, Belt, Colour, Plane
from hw.sim.punches import engrave
from hw.sim.specimen import Specimen

DEFECTS = ("chip", "speck", "crack", "wrong_imprint", "mixup", "foreign_beside")

TILE = 208  # holds the longest tablet at any turn
SHAPES = ((60, 1.0, 0.0), (46, 1.75, 0.0), (58, 1.0, 0.045))  # round, oval and five-sided: radius, elongation, lobes
COLOURS: tuple[Colour, ...] = ((238, 206, 150), (236, 234, 228), (226, 160, 168), (150, 186, 226))
LAMP = (-0.5, -0.85)  # the way towards it. It does not turn with the tablet, so a stroke's lit side changes
DEBOSS_PX, DOME_PX, BEVEL_PX = 1.6, 7, 4
GRAIN = 0.012
GRID = 0.07  # radii


@dataclass(frozen=True)
class _Design:
    radius: float
    elongation: float
    lobes: float
    colour: Colour
    front: str
    back: str
    """Without text, the back has only a score line."""


class TabletProduct:
    """One product on one rig. The seed picks its shape, colour and imprints. Odd seeds have a back with no imprint."""

    def __init__(self, seed: int = 0) -> None:
        self._design, self._other = _design(seed), _design(seed + 1)
        self._belt = Belt(np.random.default_rng(seed))

    def specimen(self, rng: np.random.Generator, defect: str | None = None, views: int = 1) -> Specimen:
        """One tablet, turned over between one view and the next."""
        if defect is not None and defect not in DEFECTS:
            raise ValueError(f"{defect!r} is not one of {DEFECTS}")
        design, first_up = self._design, int(rng.integers(2))
        if defect == "wrong_imprint":  # another strength, of the same die and colour
            design, first_up = replace(design, front=design.front.translate(str.maketrans("15", "76"))), 0
        if defect == "mixup":
            design, first_up = replace(self._other, colour=design.colour), 0
        captures = []
        for view in range(views):
            scene, at = self._belt.ground.copy(), np.array([WIDTH, HEIGHT]) / 2 + rng.uniform(-18, 18, 2)
            _lay(scene, design, (first_up + view) % 2 == 0, at, rng, None if view else defect)
            if defect == "foreign_beside":
                _lay(
                    scene, replace(self._other, radius=30), True, at + np.array([rng.choice([-165, 165]), 0]), rng, None
                )
            captures.append(self._belt.expose(scene, rng))
        return Specimen(tuple(captures), defect)

    def empty(self, rng: np.random.Generator) -> Pixels:
        return self._belt.expose(self._belt.ground, rng)


def _design(seed: int) -> _Design:
    rng = np.random.default_rng(seed)
    dose, letters = str(rng.choice([10, 25, 50])), "".join(rng.choice(list("AFLPTV"), 2))
    return _Design(*SHAPES[seed % len(SHAPES)], COLOURS[seed % len(COLOURS)], dose, "" if seed % 2 else letters)


@lru_cache(maxsize=16)
def _form(design: _Design, front: bool) -> Plane:
    """For each pixel of a tile: its distance inside the outline, the height of the face, and how far it is debossed."""
    y, x = np.mgrid[:TILE, :TILE].astype(np.float32) - TILE / 2
    x /= design.elongation
    out = np.hypot(x, y) / (design.radius * (1 + design.lobes * np.cos(5 * np.arctan2(y, x))))
    depth = (1 - out) * design.radius
    strokes, text = np.zeros((TILE, TILE), np.uint8), design.front if front else design.back
    engrave(strokes, text, design.radius * GRID)
    if not text:
        cv2.line(strokes, (TILE // 2, 0), (TILE // 2, TILE), (255,), 3)
    hollow = cv2.GaussianBlur(strokes.astype(np.float32) / 255, (0, 0), 1.2)
    surface = DOME_PX * (1 - out**2) + 0.5 * np.minimum(depth, BEVEL_PX) - DEBOSS_PX * hollow
    return np.dstack([depth, surface, hollow]).astype(np.float32)


def _lay(scene: Pixels, design: _Design, front: bool, at: Plane, rng: np.random.Generator, defect: str | None) -> None:
    place = cv2.getRotationMatrix2D((TILE / 2, TILE / 2), rng.uniform(0, 360), rng.normal(1, 0.003))
    depth, surface, hollow = cv2.split(
        cv2.warpAffine(_form(design, front), place, (TILE, TILE), borderMode=cv2.BORDER_REPLICATE)
    )
    towards_lamp = sum(
        -way * cv2.Sobel(surface, -1, *order, scale=1 / 8) for way, order in zip(LAMP, ((1, 0), (0, 1)), strict=True)
    )
    grain = cv2.resize(rng.standard_normal((TILE // 2, TILE // 2), np.float32), (TILE, TILE))
    shade = 0.86 + 0.3 * towards_lamp - 0.1 * hollow + GRAIN * grain
    cover = np.clip(depth / 1.5 + 0.5, 0, 1)
    if defect in ("speck", "crack"):
        shade *= 1 - 0.75 * _mark(defect, design.radius, rng)
    if defect == "chip":
        y, x = np.mgrid[:TILE, :TILE]
        heading = rng.uniform(0, math.tau)
        along = x * math.cos(heading) + y * math.sin(heading) + 0.6 * grain
        cover *= np.clip(np.quantile(along[cover > 0.5], rng.uniform(0.94, 0.97)) - along, 0, 1)
    colour = shade[..., None] * (np.array(design.colour) * rng.normal(1, 0.006, 3)).astype(np.float32)
    move = np.array([[1, 0, at[0] - TILE / 2], [0, 1, at[1] - TILE / 2]])
    colour, cover = (cv2.warpAffine(each.astype(np.float32), move, (WIDTH, HEIGHT)) for each in (colour, cover))
    scene[:] = cv2.blendLinear(cv2.convertScaleAbs(colour), scene, cover, 1 - cover)


def _mark(defect: str, radius: float, rng: np.random.Generator) -> Plane:
    mark, heading = np.zeros((TILE, TILE), np.uint8), rng.uniform(0, math.tau)
    start = TILE / 2 + 0.7 * radius * np.array([math.cos(heading), math.sin(heading)])
    if defect == "speck":
        cv2.circle(mark, start.astype(int).tolist(), 3, (255,), -1, cv2.LINE_AA)
    else:
        headings = heading + math.pi + rng.normal(0, 0.5, 7)
        path = start + np.cumsum(6 * np.column_stack([np.cos(headings), np.sin(headings)]), axis=0)
        cv2.polylines(mark, [path.astype(np.int32)], False, (255,), 1, cv2.LINE_AA)
    return cv2.GaussianBlur(mark / 255, (3, 3), 0.6).astype(np.float32)
