"""Made-up pouches whose truth is exact: pieces laid on the rig's own ground, under its own print and made-up glare."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from models.arrays import Floats, Mask, Polygon
from models.face.outline import cut
from models.pouch.backdrop import DARK, NEIGHBOURS, Backdrop, Box, Scene, brightness_of, root
from models.pouch.regions import area, filled
from tools.teach.pouch.sprites import SHADOW_REACH, Sprite, any_colour, crumb, made_up_tablet
from tools.teach.pouch.tracing import FAINTEST_INK, PRINT_VARIABILITY, STARK_PRINT

SIDE = 112  # pixels: on smaller ones, a network learns to lean on the padding at their borders
FILL = 0.45  # the share of a collage that its pieces would cover if none lay outside it
MOST_PIECES = 14
# How often, for a piece:
CRUMB, MADE_UP, OWN_COLOUR, LIKE_THE_GROUND, WHITE, LIKE_THE_LAST = 0.2, 0.2, 0.55, 0.6, 0.25, 0.3
CUT, ON_EDGE, TOUCHING, OVERLAPPING, STACKED, DOUBLED = 0.22, 0.12, 0.5, 0.25, 0.06, 0.05
REAL_SHADOW = 0.6
# And for a collage:
CREASED, BLED, MOVED_PRINT = 0.7, 0.25, 0.6
MOST_MOVE = 9  # pixels: the next label may be longer, and its barcode larger or smaller
UNEVENNESS = (0.03, 0.008)  # at most, of the light's brightness and hue from place to place
FAINTEST_OVERLAY = 0.012  # in square roots of white: print as deep as a shallow imprint
SEAM_GAIN = 1.5  # a seam is sure even where a hairline of ground shows in it
LEAST_WIDTH = 4  # pixels; a thinner sliver would teach that a crease is a piece
# A piece that stands out less, in square roots of white and in standard deviations, is seen only by its shadow.
FAINTEST_STEP, FAINTEST_HUE = 0.05, 5
DARKEST_SHADOWED = 0.1  # of white: a darker ground shows none
USUAL_PLACE, PLACE_SPREAD = 0.8, 10  # how often a piece lies near where a tablet has lain, and how near in pixels


@dataclass(frozen=True)
class Ground:
    """A scene to lay pieces on, and the tablet that it shows already, if any."""

    scene: Scene
    outline: Polygon | None = None


class Collage:
    def __init__(self, rng: np.random.Generator, backdrop: Backdrop, ground: Ground, box: Box, places: Floats) -> None:
        """`places` are where tablets are known to lie in the scene. Most pieces go near one."""
        self._rng, self._whitening, self._creased, self.box = rng, backdrop.whitening, backdrop.creased, box
        places = places - (box[1].start, box[0].start)
        self._places = places[((places > 0) & (places < SIDE)).all(axis=1)]
        self._variability = backdrop.variability[box]
        self._bare = ground.scene[box].astype(np.float32)
        printed = _near(self._variability > PRINT_VARIABILITY)
        corner = np.array([box[1].start, box[0].start], np.float32)
        self._outlines = [] if ground.outline is None else [ground.outline - corner]
        self._cover = sum(
            (_coverage(each, printed.shape) for each in self._outlines), np.zeros(printed.shape, np.float32)
        )
        near_tablet = cv2.dilate(self._cover, np.ones((2 * MOST_MOVE + 1,) * 2))
        # The library shows text in enough places, but few barcodes of another size.
        moved = printed if ground.outline is None else _near(self._variability > STARK_PRINT)
        if not near_tablet[moved].any() and rng.random() < MOVED_PRINT:
            self._bare[moved] = np.roll(self._bare, rng.integers(-MOST_MOVE, MOST_MOVE + 1, 2), (0, 1))[moved]
        self._bare *= 1 + _uneven(rng, self._bare.shape)
        self._film = np.median(self._bare[::8, ::8], axis=(0, 1))
        self._unprinted = np.where(printed, self._film.mean(), brightness_of(backdrop.empty[box]))
        self.scene: Scene = self._bare.copy()
        grain = self._bare - cv2.blur(self._bare, (3, 3)).reshape(self._bare.shape)
        self._grain = np.where(np.abs(grain) < 5 * np.median(np.abs(grain[::4, ::4])), grain, 0)[::-1]
        self._overlay = np.zeros(self.scene.shape[:2], np.float32)
        self._seams = np.zeros(self.scene.shape[:2], np.float32)
        self._last_colour = any_colour(rng, len(self._film))
        self.unlabelled = cv2.dilate(self._cover, NEIGHBOURS)
        """The real tablet, which may lie under print: no overlay is taught there."""

    def fill(self, cutouts: Sequence[Sprite], widths: Sequence[float], printed_over: bool) -> None:
        """With no cutouts, all pieces are made up, at about those widths."""
        rng = self._rng
        for _ in range(MOST_PIECES):
            self._lay(self._sprite(cutouts, rng.choice(widths)))
            if sum(map(area, self._outlines)) > FILL * self._cover.size:
                break
        before = _roots(self.scene)
        if printed_over:
            self._print_over()
        if self._creased and rng.random() < CREASED:
            self._crease()
        if printed_over:  # or creases alone would be taught, which so small a network confuses with imprints
            self._overlay = np.abs(_roots(self.scene) - before)
        if rng.random() < BLED:  # colour filters and JPEG keep less detail in hue than in brightness
            brightness = brightness_of(self.scene)[..., None]
            hue = cv2.GaussianBlur(self.scene - brightness, (5, 5), rng.uniform(0.5, 1.3)).reshape(self.scene.shape)
            self.scene = brightness + hue
        np.maximum(self.scene, 0, out=self.scene)

    def truth(self) -> Floats:
        """Cover, overlay and seams: 3 × height × width."""
        overlay = cv2.dilate(self._overlay, NEIGHBOURS) > FAINTEST_OVERLAY
        return np.array([self._cover, overlay & (self._cover > 0.5), self._seams], np.float32)

    def _sprite(self, cutouts: Sequence[Sprite], width: float) -> Sprite:
        rng, pale = self._rng, bool(cutouts)
        cutout = cutouts[int(rng.integers(len(cutouts)))] if cutouts else None
        colour = cutout.colour if cutout and rng.random() < OWN_COLOUR else None
        if rng.random() < CRUMB:
            size = max(LEAST_WIDTH + 1, width * rng.uniform(0.15, 0.5))
            return crumb(rng, size, self._colour(pale) if colour is None else colour)
        if cutout is None or rng.random() < MADE_UP:
            return made_up_tablet(rng, width * rng.uniform(0.8, 1.2), self._colour(pale), self._colour(pale))
        return cutout.recoloured(self._colour(pale)) if colour is None else cutout

    def _colour(self, pale: bool) -> Floats:
        """Mostly like the ground, as that is the hard case. It waits for real shadows, or glare would be learned."""
        rng, bands = self._rng, len(self._film)
        if pale and self._film.mean() > DARKEST_SHADOWED and rng.random() < LIKE_THE_GROUND:
            return np.asarray(self._film * rng.normal(1, 0.08) * rng.normal(1, 0.025 * rng.random(), bands), np.float32)
        if pale and rng.random() < WHITE:
            return np.asarray(rng.uniform(0.8, 1.05) * rng.normal(1, 0.02, bands), np.float32)
        return self._last_colour if rng.random() < LIKE_THE_LAST else any_colour(rng, bands)

    def _lay(self, sprite: Sprite) -> None:
        rng = self._rng
        first, second = (cv2.getRotationMatrix2D((0, 0), rng.uniform(0, 360), 1)[:, :2] for _ in range(2))
        on_edge = rng.random() < ON_EDGE
        turn = first @ np.diag([1, rng.uniform(0.4, 0.7) if on_edge else 1]) @ second
        turn *= rng.uniform(0.8, 1.1)
        outline = (sprite.outline @ turn.T).astype(np.float32)
        if not (whole := rng.random() > CUT):
            outline = cut(outline, first[0], rng.uniform(-0.6, 0.5) * (outline @ first[0]).max())
        if (
            min(cv2.minAreaRect(outline)[1]) < LEAST_WIDTH
            or (place := self._place(cv2.convexHull(outline)[:, 0])) is None
        ):
            return
        self._paste(sprite, turn, outline, place, whole, on_edge)
        if whole and rng.random() < DOUBLED:
            slip = first[0] * np.ptp(outline @ first[0]) * rng.uniform(0.12, 0.5)
            self._paste(sprite, turn, outline, place + slip, whole, on_edge)

    def _paste(self, sprite: Sprite, turn: Floats, outline: Polygon, place: Floats, whole: bool, on_edge: bool) -> None:
        rng = self._rng
        left, top = np.maximum(place + outline.min(axis=0) - SHADOW_REACH, 0).astype(int)
        right, bottom = np.maximum(place + outline.max(axis=0) + SHADOW_REACH, 0).astype(int)
        box = np.s_[top:bottom, left:right]
        height, width = self._cover[box].shape
        if min(height, width) < 2:
            return
        local = (place - (left, top)).astype(np.float32)
        move = np.column_stack([turn, local - turn @ (np.array(sprite.colours.shape[1::-1]) - 1) / 2])
        inside = _coverage(outline + local, (height, width))
        colours = cv2.warpAffine(sprite.colours, move, (width, height), borderMode=cv2.BORDER_REPLICATE)
        colours = colours.reshape(height, width, -1)
        colour, under = sprite.colour, np.median(self._bare[box][::3, ::3], axis=(0, 1))
        change = root(colour.clip(0)) - root(under)
        faint = abs(change.mean()) < FAINTEST_STEP and np.linalg.norm(change @ self._whitening) < FAINTEST_HUE
        if faint and (under.mean() < DARKEST_SHADOWED or min(cv2.minAreaRect(outline)[1]) < 2 * LEAST_WIDTH):
            return
        shadow = self._shadow(inside, colour, self._variability[box], bool(faint), on_edge)
        # Without the camera's own noise, a pale piece would be known by its smoothness, which no real one has.
        colours = colours + np.float32(rng.uniform(0.6, 1.4)) * self._grain[box]
        if sprite.shadow is not None and whole and not on_edge and rng.random() < REAL_SHADOW:
            real = cv2.warpAffine(sprite.shadow, move, (width, height)).reshape(height, width, -1)
            shadow = np.where(self._cover[box][..., None] > 0, shadow, real)
        shaded = (self.scene[box] + DARK) * (1 + shadow) - DARK
        self.scene[box] = shaded + inside[..., None] * (colours - shaded)
        reach, core = cv2.dilate(inside, NEIGHBOURS), cv2.erode(inside, NEIGHBOURS)
        seam = np.minimum(reach - core, cv2.dilate(self._cover[box], NEIGHBOURS))
        self._seams[box] = np.maximum(self._seams[box] * (1 - inside), (SEAM_GAIN * seam).clip(max=1))
        self._cover[box] = np.minimum(self._cover[box] + inside, 1)
        self._outlines.append(outline + place.astype(np.float32))
        self._last_colour = colour

    def _place(self, hull: Polygon) -> Floats | None:
        """Clear of the other pieces, or slid against one of them."""
        rng, hulls = self._rng, [cv2.convexHull(each) for each in self._outlines]

        def overlap(place: Floats) -> float:
            moved = hull + place.astype(np.float32)
            return max(
                (cv2.intersectConvexConvex(moved, each)[0] / min(area(hull), area(each)) for each in hulls), default=0
            )

        places = rng.uniform(0, 1, (6, 2)) * self._cover.shape[::-1]
        if len(self._places) and rng.random() < USUAL_PLACE:
            places = rng.choice(self._places, len(places)) + rng.normal(0, PLACE_SPREAD, places.shape)
        clear = next((place for place in places if overlap(place) <= 0), None)
        if clear is None or not hulls or rng.random() > TOUCHING:
            return clear
        draw, target = rng.random(), hulls[rng.integers(len(hulls))][:, 0].mean(axis=0)
        allowed = rng.uniform(0.2, 0.95) if draw < STACKED else rng.uniform(0, 0.08) if draw < OVERLAPPING else 0.001
        for _ in range(7):
            middle = (clear + target) / 2
            clear, target = (middle, target) if overlap(middle) <= allowed else (clear, middle)
        return np.asarray(clear + rng.normal(0, 0.4, 2))

    def _shadow(self, inside: Floats, colour: Floats, variability: Floats, needed: bool, tall: bool) -> Floats:
        """A piece's soft shadow and the colour that it throws on the ground, most of all on a shiny wall."""
        rng = self._rng
        softness = rng.uniform(2, 4) if tall else rng.uniform(1, 3)
        shift = np.column_stack([np.eye(2), rng.normal(0, 0.3 * softness if needed or rng.random() < 0.5 else 3, 2)])
        glow = cv2.GaussianBlur(cv2.warpAffine(inside, shift, inside.shape[::-1]), (0, 0), softness)
        if not needed and rng.random() < 0.3:
            glow = glow * np.minimum(variability, 3) ** rng.uniform(0, 0.8)
        hue = np.log((colour.clip(0) + DARK) / (self._film + DARK))
        depth = rng.uniform(0.4, 1.3) if tall else rng.uniform(0.2, 0.5) if needed else rng.uniform(0, 0.9) ** 2
        change = rng.uniform(0, 0.2 + depth / 2) * (hue - hue.mean()).clip(-1, 1) - depth
        return np.asarray(np.expm1(glow[..., None] * change.astype(np.float32)))

    def _print_over(self) -> None:
        """Puts the ground's own print back over the pieces that hid it."""
        ink = brightness_of(self._bare) - self._unprinted
        plain = cv2.dilate((np.abs(ink) > FAINTEST_INK * (self._unprinted + DARK)).view(np.uint8), NEIGHBOURS)
        ink *= plain * self._cover * (1 - self.unlabelled)
        paleness = self._rng.uniform(0.8, 1.2) * max(1, 1.3 * self._film.mean())
        self._veil(
            ink.clip(0) / (paleness - self._film.mean()), paleness, -ink.clip(max=0) / (self._film.mean() + DARK)
        )

    def _crease(self) -> None:
        """Lines of glare, often with a line of shade beside them."""
        rng, lines = self._rng, np.zeros(self._cover.shape, np.float32)
        for _ in range(rng.integers(2, 6)):
            run = np.linspace(0, 1, 4)[:, None] * rng.normal(0, 40, 2) + rng.normal(0, 1.5, (4, 2))
            points = rng.random(2) * lines.shape[::-1] + run
            cv2.polylines(lines, [points.astype(np.int32)], False, rng.uniform(0.1, 0.6), int(rng.integers(1, 3)))
        glare = cv2.GaussianBlur(lines, (0, 0), rng.uniform(0.5, 1.3))
        shade = np.roll(glare, rng.integers(-3, 4, 2), (0, 1)) * max(0, rng.uniform(-0.2, 0.45))
        self._veil(glare, rng.uniform(1.05, 1.5) * max(1, self._film.mean()), shade)

    def _veil(self, glare: Floats, paleness: float, shade: Floats) -> None:
        self.scene *= (1 - shade.clip(0, 0.95))[..., None]
        self.scene += glare.clip(0, 1)[..., None] * (np.float32(paleness) - self.scene)


def _near(marked: Mask) -> Mask:
    return cv2.dilate(marked.view(np.uint8), np.ones((7, 7))) > 0


def _roots(scene: Scene) -> Floats:
    return root(brightness_of(scene).clip(0))


def _coverage(outline: Polygon, shape: tuple[int, ...]) -> Floats:
    """The share of each pixel that lies inside, with the softness of a lens."""
    fine = filled(2 * outline + 0.5, (2 * shape[0], 2 * shape[1])).astype(np.float32)
    return cv2.GaussianBlur(cv2.resize(fine, shape[1::-1], interpolation=cv2.INTER_AREA), (3, 3), 0.45)


def _uneven(rng: np.random.Generator, shape: tuple[int, ...]) -> Floats:
    """Light and reflections that no empty capture showed."""
    height, width, bands = shape
    coarse = rng.random() * (rng.normal(0, UNEVENNESS[0], (4, 4, 1)) + rng.normal(0, UNEVENNESS[1], (4, 4, bands)))
    return cv2.resize(coarse.astype(np.float32), (width, height), interpolation=cv2.INTER_CUBIC).reshape(shape)
