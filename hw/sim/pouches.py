"""Simulated dose pouches: tablets in printed film, photographed in ultraviolet bands."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
import zxingcpp
from numpy.typing import NDArray

from hw.images import Pixels
from hw.sim.formulary import Drug, formulary
from hw.sim.punches import PITCH, engrave
from hw.sim.specimen import Specimen

ERRORS = ("missing", "extra", "swapped", "lookalike", "half_for_whole", "fragment", "untaught", "strength")

HEIGHT_MM, WIDTH_MM = 60, 80
POCKET_MM = (np.array([22.0, 3.0]), np.array([74.0, 57.0]))  # corners of the room between the label and the seams
UNTAUGHT_DRUGS = 5
MOST_HIDDEN = 0.08  # of a tablet, by another
INK_TRANSMISSION = 0.4
DEBOSS_DEPTH, CAPSULE_INK = 0.2, 0.6  # the share of the light that an imprint takes
SCORE_LINE_MM = 0.2
PUNCH_STEP = 3  # pixels of the drawn imprint, whose strokes are about one such step wide
FACE_DOWN = 0.3  # how often a tablet lies so, unless told
FULL_SCALE = 52_000
LIGHT_FILM, DARK_BELT = 0.8, 0.04

Plane = NDArray[np.float32]


@dataclass(frozen=True)
class Piece:
    """A tablet, or a share of one, as it is packed."""

    drug: Drug
    share: float = 1
    on_edge: bool = False
    face_up: bool | None = None
    """Whether its imprint shows. None leaves it to chance."""


class Pharmacy:
    """A stock of tablets, a packing machine that sometimes errs, and the rig that photographs its pouches."""

    def __init__(
        self, seed: int = 0, types: int = 12, bands: int = 6, px_per_mm: float = 4, backlit: bool = False
    ) -> None:
        """With `backlit`, a silhouette against a light table follows the reflected bands."""
        rng = np.random.default_rng([seed, 1])
        drugs = formulary(seed, types + UNTAUGHT_DRUGS, bands)
        self.drugs = {drug.item: drug for drug in drugs[:types]}
        self.names = {drug.item: drug.name for drug in drugs[:types]}
        self.untaught = drugs[types:]
        self._px_per_mm, self._backlit = px_per_mm, backlit
        self._shape = (round(HEIGHT_MM * px_per_mm), round(WIDTH_MM * px_per_mm))
        self._y = (np.arange(self._shape[0], dtype=np.float32)[:, None] + 0.5) / px_per_mm
        self._x = (np.arange(self._shape[1], dtype=np.float32) + 0.5) / px_per_mm
        self._vignette = 1 - 0.3 * ((self._x / WIDTH_MM - 0.55) ** 2 + (self._y / HEIGHT_MM - 0.5) ** 2)
        self._lamps = FULL_SCALE * rng.uniform(0.7, 1, bands + backlit)
        self._noise = rng.standard_normal(2 * self._vignette.size, np.float32)

    def tablet(self, rng: np.random.Generator, item: str) -> Pixels:
        """One tablet in a pouch, either side up."""
        return self.photograph(rng, [Piece(self.drugs[item])])

    def library(self, rng: np.random.Generator, drug: Drug, captures: int) -> Iterator[Pixels]:
        """Captures to teach from: one tablet in a pouch, each side up in turn."""
        return (self.photograph(rng, [Piece(drug, face_up=number % 2 == 0)]) for number in range(captures))

    def empty(self, rng: np.random.Generator) -> Pixels:
        return self.photograph(rng, [])

    def specimen(self, rng: np.random.Generator, pouch: str, error: str | None = None) -> Specimen:
        """A pouch for a random order, packed rightly or with one of `ERRORS`."""
        stock = list(self.drugs.values())
        twins = [(drug, self.drugs[drug.looks_like]) for drug in stock if drug.looks_like]
        first, twin = twins[rng.integers(len(twins))][:: rng.choice([1, -1])] if twins else stock[:2]
        others = [stock[index] for index in rng.permutation(len(stock)) if stock[index] not in (first, twin)]
        spare = others.pop() if others else twin
        ordered = [Piece(first)] * rng.choice([1, 1, 2])
        for drug in others[: rng.integers(5)]:
            ordered.append(Piece(drug, 0.5 if not drug.capsule and rng.random() < 0.15 else 1))
        stranger = replace(self.untaught[rng.integers(UNTAUGHT_DRUGS)], size_mm=first.size_mm)
        other_strength = first.imprint.translate(str.maketrans("0123456789", "4784071317"))
        packed = {
            None: ordered,
            "missing": ordered[:-1],
            "extra": [*ordered, Piece((first, spare)[rng.integers(2)])],
            "swapped": [Piece(spare), *ordered[1:]],
            "lookalike": [Piece(twin), *ordered[1:]],
            "half_for_whole": [Piece(first, 0.5), *ordered[1:]],
            "fragment": [*ordered, Piece(first, rng.uniform(0.2, 0.35))],
            "untaught": [Piece(stranger), *ordered[1:]],
            "strength": [Piece(replace(first, imprint=other_strength), face_up=True), *ordered[1:]],
        }[error]
        order: Counter[str] = Counter()
        for piece in ordered:
            order[piece.drug.item] += round(2 * piece.share)
        capture = self.photograph(rng, packed, pouch)
        return Specimen((capture,), error, pouch, {item: halves / 2 for item, halves in order.items()})

    def photograph(self, rng: np.random.Generator, pieces: Sequence[Piece], pouch: str | None = None) -> Pixels:
        """A pouch that holds exactly `pieces`, lying at random."""
        pouch = pouch or str(rng.integers(10**7, 10**8))
        scene = np.full((len(self._lamps), *self._shape), DARK_BELT, np.float32)
        reflected = scene[:-1] if self._backlit else scene
        ink, label, sheen = self._film(rng, pouch)
        filled = np.zeros(self._shape, np.float32)
        least_area = np.inf
        for piece in pieces:
            least_area = min(least_area, self._lay(rng, piece, reflected, filled, least_area))
        reflected += label * LIGHT_FILM + sheen
        if self._backlit:
            scene[-1] = (1 - 0.95 * np.maximum(filled, label)) * LIGHT_FILM
        shade = (ink + (1 - ink) * filled) * self._vignette  # the printed side of the pouch lies underneath
        for band, lamp in zip(scene, self._lamps * rng.normal(1, 0.008, len(scene)) * rng.normal(1, 0.02), strict=True):
            light = cv2.GaussianBlur(band * shade, (3, 3), 0.55) * np.float32(lamp)
            start = rng.integers(light.size)
            band[:] = light + np.sqrt(4 * light + 2500) * self._noise[start : start + light.size].reshape(light.shape)
        return np.ascontiguousarray(np.moveaxis(scene.clip(0, 65535).astype(np.uint16), 0, -1))

    def _lay(self, rng: np.random.Generator, piece: Piece, scene: Plane, filled: Plane, least_area: float) -> float:
        """Draw a piece where it hides little of the others. Returns its area in pixels."""
        length, width, thickness = np.array(piece.drug.size_mm) * rng.normal(0.5, 0.004)
        roundness = 4 if piece.on_edge else piece.drug.roundness
        width = thickness if piece.on_edge else width
        for _ in range(2000):
            x, y = rng.uniform(POCKET_MM[0] + length, POCKET_MM[1] - length)
            box = np.rint((np.array([[y], [x]]) + (length + 1) * np.array([-1, 1])) * self._px_per_mm).astype(int)
            rows, columns = slice(*box[0]), slice(*box[1])
            turned = (self._x[columns] - x + 1j * (self._y[rows] - y)) * np.exp(2j * np.pi * rng.random())
            along, across = turned.real, turned.imag
            reach = (np.abs(along / length) ** roundness + np.abs(across / width) ** roundness) ** (1 / roundness)
            cover = np.clip((1 - reach) * width * self._px_per_mm + 0.5, 0, 1)
            if piece.share < 1:
                cover *= np.clip((np.quantile(along[reach < 1], piece.share) - along) * self._px_per_mm + 0.5, 0, 1)
            if (cover * filled[rows, columns]).sum() <= MOST_HIDDEN * min(cover.sum(), least_area):
                break
        else:
            raise ValueError("The pouch has no room for so many tablets.")
        cap, body = piece.drug.spectra * rng.normal(1, 0.01, len(scene)) * rng.normal(1, 0.025)
        surface = np.where(along < 0, cap[:, None, None], body[:, None, None]) * (1 - 0.25 * reach**4)
        if not piece.on_edge:
            face_up = rng.random() > FACE_DOWN if piece.face_up is None else piece.face_up
            surface = surface * (1 - _marks(piece.drug, face_up, along, across) * rng.uniform(0.8, 1.2))
        scene[:, rows, columns] += cover * (surface - scene[:, rows, columns])
        filled[rows, columns] = np.maximum(filled[rows, columns], cover)
        return float(cover.sum())

    def _film(self, rng: np.random.Generator, pouch: str) -> tuple[Plane, Plane, Plane]:
        """What the ink lets through, where the white label is, and the light that seams and creases throw back."""
        scale = self._px_per_mm
        label = (((self._x > 6) & (self._x < 20)) * (np.abs(self._y - HEIGHT_MM / 2) < 26)).astype(np.float32)
        text = np.zeros(self._shape, np.uint8)
        day = ("MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN")[rng.integers(7)]
        lines = (f"{day} {rng.integers(6, 23):02}:00", f"WARD {rng.integers(1, 40)} BED {rng.integers(1, 9)}", pouch)
        for row, line in enumerate(lines):
            corner = (round((25 + rng.normal(0, 0.5)) * scale), round((14 + 16 * row + rng.normal(0, 0.5)) * scale))
            cv2.putText(text, line, corner, cv2.FONT_HERSHEY_SIMPLEX, 0.11 * scale, 255, max(1, round(scale / 4)))
        ink = 1 - text * np.float32((1 - INK_TRANSMISSION) / 255)
        barcode = zxingcpp.create_barcode(pouch, zxingcpp.BarcodeFormat.DataMatrix, force_square=True)
        modules = np.asarray(zxingcpp.write_barcode_to_image(barcode, add_quiet_zones=False))
        zoom = max(1, int(12 * scale) // len(modules))
        top, left, side = round(7 * scale), round(7 * scale), zoom * len(modules)
        ink[top : top + side, left : left + side] = np.where(modules, 1, 0.1).repeat(zoom, 0).repeat(zoom, 1)

        sheen = np.zeros(self._shape, np.float32)
        for _ in range(rng.integers(3)):
            start = rng.uniform(*POCKET_MM)
            end = np.clip(start + rng.normal(0, 9, 2), *POCKET_MM)
            ends = (np.array([start, end]) * scale).astype(np.int32)
            cv2.polylines(sheen, [ends], False, rng.uniform(0.1, 0.3), max(1, round(scale / 4)))
        seams = np.abs(np.abs(self._x + rng.normal(0, 0.25) - WIDTH_MM / 2) - 37.5) < 1.5
        sheen += seams * (0.1 + 0.06 * np.sin(4 * self._y + rng.uniform(0, 7), dtype=np.float32))
        return ink.astype(np.float32), label, sheen


def _marks(drug: Drug, face_up: bool, along: Plane, across: Plane) -> Plane:
    """The share of the light that the imprint or the score line takes, at these millimetres from the middle."""
    length, width, _ = drug.size_mm
    if not face_up:
        return np.asarray((not drug.capsule) * DEBOSS_DEPTH * np.exp(-((along / SCORE_LINE_MM) ** 2)), np.float32)
    side = round(PUNCH_STEP * PITCH * len(drug.imprint))
    engrave(text := np.zeros((side, side), np.uint8), drug.imprint, PUNCH_STEP)
    middle, span = (length / 4.5, 0.8 * width) if drug.capsule else (0, min(0.65 * length, 0.85 * width))
    x, y = (side * (each / span + 0.5) for each in (along - middle, across))
    strokes = cv2.remap(text, x.astype(np.float32), y.astype(np.float32), cv2.INTER_LINEAR)
    return np.asarray(strokes / 255 * (CAPSULE_INK if drug.capsule else DEBOSS_DEPTH), np.float32)
