"""Renders printed two-piece capsules on a belt, good or with a defect, at any roll."""

import math
from copy import copy
from dataclasses import dataclass, replace
from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from hw.images import Pixels
from hw.sim.belt import HEIGHT, WIDTH, Belt, Colour, Plane
from hw.sim.specimen import Specimen

PRINT_DEFECTS = (
    "print_missing",
    "print_blurred",
    "print_spot",
    "print_faint",
    "print_colour",
    "print_size",
    "print_wrong",
)
SHELL_DEFECTS = ("spot", "crack", "poke", "scratch", "dent", "squeeze")
DEFECTS: tuple[str, ...] = (*PRINT_DEFECTS, *SHELL_DEFECTS, "wrong_colour", "wrong_length", "missing_cap", "foreign")

TILE_WIDTH, TILE_HEIGHT = 420, 156  # holds the longest capsule, lying level
TURN = 360  # rows of the unrolled shell: one a degree
SOFTGEL_RADII = 4
ANOTHER_SHADE = (1, 0.85, 0.93)
CAP_STEP = 1.045  # the cap slides over the body, so it is wider
IN_VIEW_DEGREES = 32  # a defect lies at most this far round from the camera in one view

LIVERIES: tuple[tuple[Colour, Colour, Colour, Colour], ...] = (  # cap, its ink, body, its ink
    ((28, 108, 196), (240, 242, 245), (244, 240, 228), (34, 38, 52)),
    ((196, 44, 48), (245, 240, 235), (246, 206, 74), (48, 32, 28)),
    ((30, 140, 104), (242, 245, 240), (226, 240, 222), (28, 46, 40)),
    ((232, 128, 44), (40, 30, 28), (240, 238, 236), (40, 30, 28)),
    ((122, 74, 168), (244, 240, 248), (206, 214, 232), (36, 34, 60)),
)


@dataclass(frozen=True)
class _Build:
    """What a capsule is meant to be. Lengths are in pixels."""

    radius: float
    length: float
    cap: Colour
    cap_ink: Colour
    body: Colour
    body_ink: Colour
    cap_text: str
    body_text: str
    has_cap: bool = True
    squeezed_at: float | None = None
    soft: bool = False
    """An oval softgel: one piece, with the body's colour and print."""


@dataclass(frozen=True)
class _Form:
    """A level capsule's geometry under the lamp, for each pixel of a tile."""

    column: Plane
    degrees: Plane
    shade: Pixels
    """Red, green, blue and the share of the pixel that the capsule covers, out of 255."""

    gloss: Pixels


class CapsuleProduct:
    """One product on one rig. The seed picks its colours, size and print."""

    def __init__(self, seed: int = 0, softgel: bool = False) -> None:
        build = _design(seed)
        self._build = replace(build, length=SOFTGEL_RADII * build.radius, soft=True) if softgel else build
        self._foreign = _design(seed + 1)
        self._belt = Belt(np.random.default_rng(seed))

    def of_another_shade(self) -> "CapsuleProduct":
        """The same product, from another lot of shells."""
        other = copy(self)
        other._build = replace(self._build, body=_tinted(self._build.body, np.array(ANOTHER_SHADE)))
        return other

    def specimen(self, rng: np.random.Generator, defect: str | None = None, views: int = 1) -> Specimen:
        """One capsule, seen at rolls spaced evenly round its axis."""
        if defect is not None and defect not in DEFECTS:
            raise ValueError(f"{defect!r} is not one of {DEFECTS}")
        build = self._vary(rng, defect)
        if defect == "print_wrong":  # another strength: one character differs
            build = replace(build, body_text="6" + build.body_text[1:])
        shell, marked_row = _shell(build, rng, defect)
        if marked_row is None:
            facing = rng.uniform(0, TURN)
        else:
            facing = marked_row + rng.uniform(-IN_VIEW_DEGREES, IN_VIEW_DEGREES) + TURN * rng.integers(views) / views
        turn = rng.normal(0, 4) + 180 * rng.integers(2)
        form = _form(build.radius, build.length, build.has_cap, build.squeezed_at, build.soft)
        captures = (self._photograph(form, shell, facing + TURN * view / views, turn, rng) for view in range(views))
        return Specimen(tuple(captures), defect)

    def empty(self, rng: np.random.Generator) -> Pixels:
        """The bare belt."""
        return self._belt.expose(self._belt.ground, rng)

    def _vary(self, rng: np.random.Generator, defect: str | None) -> _Build:
        build = self._foreign if defect == "foreign" else self._build
        length = build.length + int(rng.integers(-1, 2))
        if defect == "wrong_length":
            length *= 1 + rng.choice([-1, 1]) * rng.uniform(0.06, 0.1)
        if defect == "wrong_colour":
            build = replace(build, body=_tinted(build.body, rng.permutation([0.7, 0.9, 1])))
        squeezed_at = rng.uniform(0.5, 1.5) * build.radius if defect == "squeeze" else None
        return replace(build, length=length, has_cap=defect != "missing_cap", squeezed_at=squeezed_at)

    def _photograph(self, form: _Form, shell: Pixels, facing: float, turn: float, rng: np.random.Generator) -> Pixels:
        # The lamp stays put when the capsule lies the other way round, so the shell turns over and the light does not.
        turned = abs(turn) > 90
        rows = np.float32(facing % TURN) + (-form.degrees if turned else form.degrees)
        surface = cv2.remap(shell, form.column, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
        tile = cv2.add(cv2.multiply(cv2.cvtColor(surface, cv2.COLOR_RGB2RGBA), form.shade, scale=1 / 255), form.gloss)
        place = cv2.getRotationMatrix2D((TILE_WIDTH / 2, TILE_HEIGHT / 2), turn - 180 * turned + rng.normal(0, 1), 1)
        place[:, 2] += np.array([WIDTH - TILE_WIDTH, HEIGHT - TILE_HEIGHT]) / 2 + rng.uniform(-18, 18, 2)
        placed = cv2.warpAffine(cv2.flip(tile, 1) if turned else tile, place, (WIDTH, HEIGHT))
        bare = cv2.cvtColor(cv2.bitwise_not(cv2.extractChannel(placed, 3)), cv2.COLOR_GRAY2RGB)
        ground = cv2.multiply(self._belt.ground, bare, scale=1 / 255)
        return self._belt.expose(cv2.add(ground, cv2.cvtColor(placed, cv2.COLOR_RGBA2RGB)), rng)


def _design(seed: int) -> _Build:
    rng = np.random.default_rng(seed)
    radius = float(rng.integers(56, 63))
    length = float(round(radius * rng.uniform(5.5, 5.8)))
    letters = "".join(rng.choice(list("ACDFGLPSTV"), 2)) if seed else "PS"
    dose = str(rng.choice([125, 150, 200, 300, 400])) if seed else "250"
    return _Build(radius, length, *LIVERIES[seed % len(LIVERIES)], letters, dose)


def _tinted(colour: Colour, gains: NDArray[np.float64]) -> Colour:
    red, green, blue = colour * gains
    return red, green, blue


@lru_cache(maxsize=8)
def _form(radius: float, length: float, has_cap: bool, squeezed_at: float | None, soft: bool) -> _Form:
    y, x = np.mgrid[:TILE_HEIGHT, :TILE_WIDTH].astype(np.float32)
    along, across = x - TILE_WIDTH / 2, y - TILE_HEIGHT / 2
    local = radius * (1 + (CAP_STEP - 1) * np.clip(0.5 - along, 0, 1) * (has_cap and not soft))
    if squeezed_at is not None:
        local *= 1 + 0.13 * np.exp(-np.abs(along - squeezed_at) / (0.6 * radius))
    dome = np.sign(along) * np.maximum(np.abs(along) - (length / 2 - local), 0)
    if soft:
        dome = along * (2 * local / length)
    depth = local - np.hypot(dome, across)
    if not has_cap:
        depth = np.minimum(depth, along + 0.9 * radius)
    sideways, down = dome / local, np.clip(across / local, -1, 1)
    towards = np.sqrt(np.clip(1 - sideways**2 - down**2, 0, 1))
    cover = np.clip(depth / 1.5 + 0.5, 0, 1)
    seam = 1 - 0.3 * (has_cap and not soft) * np.exp(-(((along - 1.5) / 2) ** 2))
    shade = (0.36 + 0.6 * np.clip(0.95 * towards - 0.3 * down, 0, 1)) * seam
    gloss = 46 * np.clip(0.83 * towards - 0.56 * down, 0, 1) ** 70 + 16 * (1 - towards) ** 2
    round_axis = np.arctan2(down, towards) if soft else np.arcsin(down)
    return _Form(
        x,
        np.degrees(round_axis).astype(np.float32),
        (255 * np.dstack([shade * cover] * 3 + [cover])).round().astype(np.uint8),
        np.dstack([gloss * cover] * 3 + [0 * cover]).round().astype(np.uint8),
    )


def _shell(build: _Build, rng: np.random.Generator, defect: str | None) -> tuple[Pixels, float | None]:
    """The unrolled surface in colour, and the row of its defect if that can face away."""
    middle = TILE_WIDTH // 2
    batch = rng.normal(1, 0.006, 3)
    cap_ink = _lettering(build.cap_text, build, rng, None) * build.has_cap
    cap = _inked(build.cap if build.has_cap else build.body, build.cap_ink, cap_ink, batch)
    ink_colour = build.body_ink
    if defect == "print_colour":
        ink_colour = _tinted((1, 1, 1), np.add(build.body_ink, rng.permutation([120, 10, 0])))
    body = _inked(build.body, ink_colour, _lettering(build.body_text, build, rng, defect), batch)
    shift = round((TILE_WIDTH - build.length) / 4 + 0.35 * build.radius)  # centres print on the straight part
    shell = np.hstack([np.roll(cap, (int(rng.integers(TURN)), shift), (0, 1)), np.roll(body, -shift, 1)])
    if build.soft:
        shell = np.tile(body[:, :1], (1, TILE_WIDTH, 1))
        shell[:, middle // 2 : middle // 2 + middle] = body
    if defect in PRINT_DEFECTS:
        return shell, TURN / 2
    while defect in SHELL_DEFECTS and defect != "squeeze":
        row = int(rng.integers(40, TURN - 40))
        column = middle + int(rng.choice([-1, 1]) * rng.uniform(18, build.length / 2 - build.radius))
        if not np.ptp(shell[row - 6 : row + 7, column - 6 : column + 7, 0]):  # ink could hide it
            return _damaged(shell, defect, (column, row), rng), row
    return shell, None


def _lettering(text: str, build: _Build, rng: np.random.Generator, defect: str | None) -> NDArray[np.uint8]:
    """Ink coverage on one half of the unrolled shell."""
    columns = TILE_WIDTH // 2
    page = np.zeros((160, 320), np.uint8)
    cv2.putText(page, text, (20, 110), cv2.FONT_HERSHEY_DUPLEX, 2.8, (255,), 8, cv2.LINE_AA)
    left, top, width, height = cv2.boundingRect(page)
    zoom = 0.54 * build.radius / height * (rng.choice([0.8, 1.18]) if defect == "print_size" else 1)
    place = cv2.getRotationMatrix2D((left + width / 2, top + height / 2), rng.normal(0, 0.4), zoom)
    place[:, 2] = place[:, 2] + (columns / 2 - left - width / 2 + rng.normal(0, 1.5), TURN / 2 - top - height / 2)
    ink = cv2.warpAffine(cv2.GaussianBlur(page, (0, 0), 1.2), place, (columns, TURN))
    if defect in ("print_missing", "print_spot"):
        x, y = rng.choice(np.argwhere(ink.T > 230))
        gap = defect == "print_missing"
        cv2.circle(ink, (int(x), int(y)), int(rng.integers(7, 11)), (0 if gap else 255,), -1, cv2.LINE_AA)
    if defect == "print_blurred":
        ink = cv2.GaussianBlur(ink, (0, 0), rng.uniform(2.4, 3.6))
    strength = rng.uniform(0.4, 0.6) if defect == "print_faint" else rng.uniform(0.94, 1)
    return np.asarray(cv2.convertScaleAbs(ink, alpha=strength), np.uint8)


def _inked(shell: Colour, ink: Colour, coverage: NDArray[np.uint8], batch: NDArray[np.float64]) -> Pixels:
    blends = np.linspace(np.minimum(shell * batch, 255), ink, 256).round().astype(np.uint8)
    return blends.take(coverage, axis=0)


def _damaged(shell: Pixels, defect: str, at: tuple[int, int], rng: np.random.Generator) -> Pixels:
    def stroke(steps: int, step_px: float, wander: float) -> list[NDArray[np.int32]]:
        headings = rng.uniform(0, math.tau) + np.cumsum(rng.normal(0, wander, steps))
        path = np.cumsum(step_px * np.column_stack([np.cos(headings), np.sin(headings)]), axis=0)
        return [(path - path.mean(axis=0) + at).astype(np.int32)]

    dark, powder = (26, 22, 22), (250, 246, 232)
    if defect == "spot":
        stain = (70, 48, 30) if shell[at[::-1]].mean() > 70 else powder
        cv2.circle(shell, at, int(rng.integers(3, 6)), stain, -1, cv2.LINE_AA)
    elif defect == "poke":
        cv2.circle(shell, at, 7, powder, -1, cv2.LINE_AA)
        cv2.circle(shell, at, 4, dark, -1, cv2.LINE_AA)
    elif defect == "crack":
        path = stroke(8, 7, 0.6)
        cv2.polylines(shell, path, False, powder, 4, cv2.LINE_AA)
        cv2.polylines(shell, path, False, dark, 2, cv2.LINE_AA)
    elif defect == "scratch":
        pale = shell[at[::-1]].mean() > 150
        cv2.polylines(shell, stroke(6, 10, 0.08), False, (150, 146, 140) if pale else (200, 205, 210), 1, cv2.LINE_AA)
    else:
        y, x = np.ogrid[-at[1] : TURN - at[1], -at[0] : TILE_WIDTH - at[0]]
        slope = y / 11 * np.exp(-(x**2 + y**2) / (2 * 11**2))
        shell = np.clip(shell * (1 + 0.6 * slope[..., None]), 0, 255).astype(np.uint8)
    return shell
