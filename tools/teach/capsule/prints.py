"""Learns where a product's halves lie in the aligned image, and what is printed on each."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from models.arrays import Plane
from models.capsule.alignment import HEIGHT
from models.capsule.placement import SLACK, Locator, Placement
from models.capsule.printing import near_ink
from models.capsule.settings import Half
from models.capsule.unwrap import TURN_ROWS, Q, Unwrapper
from models.part.grading import SHOWN
from models.part.lighting import DARK_LEVELS
from models.part.view import View
from tools.teach.sources import spread_over

INTO_DOME = 0.6  # radii: how far round each end the print detector looks
PAST_SEAM_PX, CLEAR_OF_SEAM_PX = 6, 4
FAINTEST_INK = 0.15  # contrast
LEAST_EDGE_PX = 60  # about one small letter's
SEEDS, GROWTH_ROUNDS = 5, 4
LIKE = 0.6  # the cosine between a view and the print, above which the view shows that print
NEARLY_ALWAYS = 0.93  # not all: a few teaching capsules may have missed the printer


@dataclass(frozen=True)
class LearnedPrint:
    """One half of the product, with each teaching view's contrast and placement."""

    half: Half
    ink: Plane
    contrasts: Sequence[Plane]
    placements: Sequence[Placement]


def find_seam(usual: Plane) -> int:
    """The column of the one edge that crosses the whole capsule. Without one, as on a softgel, the middle will do."""
    width = usual.shape[1]
    steps = np.abs(cv2.Sobel(usual, cv2.CV_32F, 1, 0)).sum(axis=2)[HEIGHT // 2 - 36 : HEIGHT // 2 + 36]
    crossing = np.quantile(steps, 0.25, axis=0) - np.abs(np.linspace(-8, 8, width))
    return int(width // 3 + crossing[width // 3 : -width // 3].argmax())


def split_halves(seam: int | None, step: float, depth: Plane) -> tuple[Half, ...]:
    """`step` is how much wider the cap is than the body, in radii."""
    first, last = np.flatnonzero(depth[HEIGHT // 2] > 1 - INTO_DOME)[[0, -1]].tolist()
    if seam is None:
        return (Half(name="body", columns=(first, last + 1), searched=(0, last + 1 - first), radius=1),)
    margin = PAST_SEAM_PX + CLEAR_OF_SEAM_PX
    cap, body = (first, seam + PAST_SEAM_PX), (seam - PAST_SEAM_PX, last + 1)
    return (
        Half(name="cap", columns=cap, searched=(0, cap[1] - cap[0] - margin), radius=1 + step / 2),
        Half(name="body", columns=body, searched=(margin, body[1] - body[0]), radius=1 - step / 2),
    )


def learn_print(half: Half, images: Sequence[Plane], depth: Plane) -> LearnedPrint:
    half = half.model_copy(update={"ink_is_paler": _ink_is_paler(half, images, depth)})
    half = _with_shading(half, images, depth)
    unwrapper = Unwrapper(half, depth)
    contrasts = [unwrapper.contrast(image) for image in images]
    blank = np.zeros((TURN_ROWS, contrasts[0].shape[1] + 2 * SLACK), np.float32)
    unprinted = LearnedPrint(half, blank, contrasts, [Placement(0, 0)] * len(images))

    searched = slice(*half.searched)
    pixels = np.concatenate([each[11:-11:2, searched][:, ::2].reshape(-1, 3) for each in contrasts])
    marked = pixels[np.abs(pixels).max(axis=1) > FAINTEST_INK]
    if len(marked) < 0.002 * len(pixels):
        return unprinted
    colour = marked.mean(axis=0) / max(np.linalg.norm(marked.mean(axis=0)), 1e-6)
    inks = np.zeros((len(images), *contrasts[0].shape[:2]), np.float32)
    inks[:, :, searched] = [each[:, searched] @ colour for each in contrasts]
    ink = _assemble(inks, half.searched)
    if ink is None:
        return unprinted
    locator = Locator(ink, half.searched)
    placements = [locator.locate(each) for each in inks]
    shown = np.array([locator.ink_by_row[each.rows].sum() for each in placements])
    always = np.mean(shown >= SHOWN) >= NEARLY_ALWAYS
    half = half.model_copy(update={"ink_colour": tuple(colour.tolist()), "always_shown": bool(always)})
    return LearnedPrint(half, ink, contrasts, placements)


def upright(views: Sequence[View], turned: Sequence[View], half: Half, depth: Plane) -> list[View]:
    """Of each view and its turned twin, the one whose print runs the same way as the others'."""
    half = learn_print(half, [view.aligned for view in views], depth).half
    unwrapper, colour = Unwrapper(half, depth), np.array(half.ink_colour, np.float32)
    inks = np.array(
        [[unwrapper.contrast(view.aligned) @ colour for view in pair] for pair in zip(views, turned, strict=True)]
    )
    # From one view: a mean of views that lie both ways round would match either way.
    ink, _ = _mosaic([(inks[_by_amount(inks[:, 0])[0], 0], Placement(0, 0))])
    for _ in range(2):
        locator = Locator(ink, half.searched)
        ways = [int(np.argmax([locator.best_fit(each)[0] for each in pair])) for pair in inks]
        ink = grown if (grown := _assemble(inks[np.arange(len(inks)), ways], half.searched)) is not None else ink
    return [pair[way] for *pair, way in zip(views, turned, ways, strict=True)]


def _by_amount(inks: Plane) -> Plane:
    """The views' numbers, from the one with the most ink facing the camera."""
    return np.argsort(-(np.maximum(inks, 0) ** 2 / Q[:, None] ** 2).sum(axis=(1, 2)), kind="stable")


def _ink_is_paler(half: Half, images: Sequence[Plane], depth: Plane) -> tuple[bool, ...]:
    """Of each line's palest and darkest levels, one is the shell's and changes gently. The other jumps at print."""
    unwrapper = Unwrapper(half, depth)
    straight = depth[HEIGHT // 2, slice(*half.columns)] > 0.65
    straight[: half.searched[0]] = straight[half.searched[1] :] = False
    lines = np.array([unwrapper.unwrap(image)[8:-8:2, straight] for image in spread_over(images, 60)], np.float32)
    palest, darkest = (np.abs(np.diff(each, axis=1)).max(axis=1) for each in (lines.max(axis=2), lines.min(axis=2)))
    return tuple(((palest**2).sum(axis=0) > (darkest**2).sum(axis=0)).tolist())


def _with_shading(half: Half, images: Sequence[Plane], depth: Plane) -> Half:
    """Regresses solid ink's difference from the shell on the shell's brightness."""
    unwrapper = Unwrapper(half, depth)
    unwrapped = [unwrapper.unwrap(image) for image in spread_over(images, 60)]
    middle = np.s_[:, 15:-15, slice(*half.searched)]
    bare = np.array([unwrapper.bare(each) for each in unwrapped])[middle].astype(np.float32)
    marks = np.abs(np.array(unwrapped)[middle] - bare).mean(axis=3)
    strongest = marks.argmax(axis=2)[..., None]  # on each line
    marks = np.take_along_axis(marks, strongest, 2).ravel()
    bare = np.take_along_axis(bare, strongest[..., None], 2).reshape(-1, 3)
    inked = marks >= 0.5 * np.quantile(marks, 0.97)
    marks, shell = marks[inked], bare[inked].mean(axis=0)
    light = bare[inked].mean(axis=1) + DARK_LEVELS
    shaded = np.cov(marks, light)[0, 1] / (light.var() + 1) * light.mean() / max(marks.mean(), 1)
    return half.model_copy(update={"shell": tuple(shell.tolist()), "shaded": float(np.clip(shaded, 0, 1))})


def _assemble(inks: Plane, searched: tuple[int, int]) -> Plane | None:
    """The print all round the shell, grown from one view by those that overlap it. None if views share no print."""
    inkiest = _by_amount(inks)[: max(len(inks) // 3, SEEDS)]
    seeds = [_mosaic([(inks[index], Placement(0, 0))]) for index in inkiest[:: len(inkiest) // SEEDS][:SEEDS]]
    sample = inks[inkiest[:: max(len(inkiest) // 12, 1)]]
    ink, known = max(seeds, key=lambda seed: sum(like for like, _ in _matches(seed[0], seed[1], sample, searched)))
    for _ in range(GROWTH_ROUNDS):
        matches = zip(inks, _matches(ink, known, inks, searched), strict=True)
        alike = [(view, placement) for view, (like, placement) in matches if like > LIKE]
        if len(alike) < max(3, 0.08 * len(inks)):
            return None
        centre = float(np.median([placement.shift for _, placement in alike]))
        ink, known = _mosaic(
            [(view, Placement(at.first_row, at.shift - centre, at.rise, at.tilt)) for view, at in alike]
        )
    # Gloss is alike from view to view as well, but has no sharp edges across the axis.
    return ink if (np.abs(np.diff(ink, axis=1)) > FAINTEST_INK / 3).sum() > LEAST_EDGE_PX else None


def _matches(ink: Plane, known: Plane, views: Plane, searched: tuple[int, int]) -> list[tuple[float, Placement]]:
    locator, matches = Locator(ink, searched), []
    for view in views:
        placement = locator.locate(view)
        weights = known[placement.rows, None] / Q[:, None]
        seen, expected = placement.to_print(view) * weights, ink[placement.rows] * weights
        like = float(np.vdot(seen, expected) / (np.linalg.norm(seen) * np.linalg.norm(expected) + 1e-9))
        matches.append((like * (locator.ink_by_row[placement.rows].sum() > SHOWN), placement))
    return matches


def _mosaic(views: Sequence[tuple[Plane, Placement]]) -> tuple[Plane, Plane]:
    """The mean in the print's frame, trusting each view most where it faced the camera, and which rows were seen."""
    total = np.zeros((TURN_ROWS, views[0][0].shape[1] + 2 * SLACK), np.float32)
    weights, trust = np.zeros(TURN_ROWS, np.float32), Q**-3
    for view, placement in views:
        total[placement.rows] += placement.to_print(view) * trust[:, None]
        weights[placement.rows] += trust
    mean = total / np.maximum(weights, 1e-6)[:, None]
    return mean * near_ink(mean), weights > 0
