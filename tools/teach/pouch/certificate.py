"""Measures, for each item, the smallest chip, overlap and crumb that keep a pouch from passing, and its lookalike."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import compress

import cv2
import numpy as np

from models.arrays import Floats
from models.certificate import Claim, Fault
from models.inspector import Inspector
from models.pouch.stock import Faces, Stock
from models.recipe import Recipe
from models.tables import stored
from models.verdict import Capture
from tools.teach.painting import covered, grain, heading, segment, smallest_caught
from tools.teach.parallel import in_threads, one_thread, per_thread
from tools.teach.pouch.library import Library, Source
from tools.teach.pouch.samples import EMPTY, SAMPLES, SURROUNDINGS, Sample, folder_of, sample_members, samples_of
from tools.teach.sources import spread_over

MOST_ITEMS = 30  # that teaching and learning measure: each takes a dozen verdicts
TRIALS_IN_ALL, TRIALS = 90, (2, 8)  # of one fault: the more items, the fewer for each
NEIGHBOURS = 3
SHADOW = 0.85  # of the ground's light, beside a crumb
SIZE_SPREAD = 0.04  # of a length: it parts lookalikes as much as a standard deviation of colour does


def _chip(sample: Sample, empty: Capture, share: float, rng: np.random.Generator) -> Capture:
    broken_off = segment(sample.outline, heading(rng), share, SURROUNDINGS * min(empty.shape[:2]) / 2)
    return covered(sample.capture, broken_off, empty)


def _overlap(sample: Sample, empty: Capture, share: float, rng: np.random.Generator) -> Capture:
    """A second tablet of the item lies beneath, with this share of it showing."""
    hull, towards = cv2.convexHull(sample.outline), heading(rng).astype(np.float32)
    steps = np.linspace(0, np.ptp(sample.outline @ towards), 60, dtype=np.float32)[1:]
    hidden = (1 - share) * cv2.contourArea(hull)
    shift = towards * next(
        step for step in steps if cv2.intersectConvexConvex(hull, hull + step * towards)[0] <= hidden
    )
    outwards = sample.outline - sample.outline.mean(axis=0)
    rim = sample.outline + outwards / np.linalg.norm(outwards, axis=1, keepdims=True)
    moved = np.roll(sample.capture, np.rint(shift[::-1]).astype(int), axis=(0, 1))
    return covered(covered(sample.capture, rim + shift, moved), rim, sample.capture)


def _crumb(sample: Sample, empty: Capture, share: float, rng: np.random.Generator) -> Capture:
    """It has the tablet's colour, and lies clear of it, towards the middle of the capture."""
    centre, across = sample.outline.mean(axis=0), share * min(cv2.minAreaRect(sample.outline)[1])
    inwards = np.array(empty.shape[1::-1]) / 2 - centre
    towards = inwards / (np.linalg.norm(inwards) + 1e-6) + 0.8 * heading(rng)
    towards /= np.linalg.norm(towards)
    gap = SURROUNDINGS * min(empty.shape[:2]) * rng.uniform(0.5, 2)
    place = centre + towards * (((sample.outline - centre) @ towards).max() + across / 2 + gap)
    x, y = ((sample.outline + centre) / 2).astype(int).T
    corners = grain(place, math.pi / 4 * across**2, rng)
    shadowed = covered(sample.capture, place + 1.15 * (corners - place), np.zeros(1), 1 - SHADOW)
    return covered(shadowed, corners, np.median(sample.capture[y, x], axis=0))


_Painter = Callable[[Sample, Capture, float, np.random.Generator], Capture]
_FAULTS: dict[Fault, tuple[_Painter, list[float]]] = {
    "chip": (_chip, [0.03, 0.05, 0.08, 0.12, 0.18, 0.25, 0.35]),
    "overlap": (_overlap, [0.05, 0.1, 0.15, 0.22, 0.32, 0.45, 0.6]),
    "crumb": (_crumb, [0.1, 0.15, 0.2, 0.28, 0.38, 0.5, 0.7]),
}


def certified(
    recipe: Recipe, added: Library | None = None, empties: Sequence[Source] = (), most_items: int = MOST_ITEMS
) -> Recipe:
    """With claims for the items just `added`, beside those that the others have. With None, all are measured anew."""
    stock, inspector = stored(Stock, recipe), per_thread(lambda: Inspector(recipe))
    items = sorted(stock.orderable if added is None else stock.orderable & set(added))
    kept = (EMPTY, *map(folder_of, set(stock.items.tolist()) - set(added or ())))
    members = {
        name: member for name, member in recipe.members.items() if not name.startswith(SAMPLES) or name.startswith(kept)
    }
    claims = [each for each in recipe.manifest.certificate if each.item in stock.orderable and each.item not in items]
    with one_thread():
        members |= sample_members(inspector, {item: added[item] for item in items} if added else {}, empties)
        if EMPTY in members:
            certifier = _Certifier(Recipe(recipe.manifest, members), inspector)
            claims = certifier.with_lookalikes_renewed(claims, items) + certifier.claims(
                spread_over(items, most_items), claims
            )
    claims.sort(key=lambda each: each.item)
    return Recipe(recipe.manifest.model_copy(update={"certificate": tuple(claims)}), members)


def lookalikes(stock: Stock, faces: Faces, item: str) -> list[str]:
    """The other items, the nearest in colour and size first."""
    items, sizes = stock.items[faces.appearances], np.log(faces.sizes[:, 0]) / SIZE_SPREAD
    apart: Floats = np.min(
        [
            stock.colour_distances(stock.colours[faces.appearances[face]])[faces.appearances] ** 2
            + ((sizes - sizes[face]) ** 2).sum(axis=1)
            for face in np.flatnonzero(items == item)
        ],
        axis=0,
    )
    return [each for each in dict.fromkeys(items[np.argsort(apart, kind="stable")].tolist()) if each != item]


class _Certifier:
    def __init__(self, recipe: Recipe, inspector: Callable[[], Inspector]) -> None:
        self._recipe, self._inspector, self._empty = recipe, inspector, recipe.array(EMPTY)
        self._stock, self._faces = stored(Stock, recipe), stored(Faces, recipe)
        self._passes: dict[str, list[bool]] = {}

    def claims(self, items: Sequence[str], others: Sequence[Claim]) -> list[Claim]:
        """So few trials could flatter an item, so none is credited with a smaller size than holds across items."""
        trials = min(max(TRIALS_IN_ALL // max(len(items), 1), TRIALS[0]), TRIALS[1])
        pilot = [each for item in spread_over(items, MOST_ITEMS) for each in self._passing(item)[:1]]
        faults = list(_FAULTS) if pilot else []
        ladders = in_threads(lambda fault: self._ladder(fault, pilot, others), faults, "Sizing faults")

        def measured(numbered: tuple[int, str]) -> list[Claim]:
            number, item = numbered
            samples, claims = self._passing(item), []
            for fault, sizes in zip(faults, ladders, strict=True) if samples else ():
                share, caught = smallest_caught(sizes, partial(self._catches, fault, samples, number), trials, 0)
                claims.append(Claim(fault=fault, item=item, share=share, caught=caught, painted=trials))
            return claims + self._lookalike(item)

        return [claim for claims in in_threads(measured, list(enumerate(items, 1)), "Certifying") for claim in claims]

    def with_lookalikes_renewed(self, claims: Sequence[Claim], added: Sequence[str]) -> list[Claim]:
        """A new item may be the nearest lookalike of its neighbours, and a forgotten one no longer is."""
        near = {each for item in (added if claims else ()) for each in self._lookalikes(item)[:NEIGHBOURS]}
        stale = [each for each in claims if each.rival and (each.item in near or each.rival not in self._stock.items)]
        return [each for each in claims if each not in stale] + [
            new for each in stale for new in self._lookalike(each.item)
        ]

    def _ladder(self, fault: Fault, pilot: Sequence[tuple[str, Sample]], others: Sequence[Claim]) -> list[float]:
        """From a size above the smallest that is always caught, at which a fault of another shape may pass."""
        sizes = _FAULTS[fault][1]
        if claimed := [each.share for each in others if each.fault == fault and each.share]:
            return [each for each in sizes if each >= min(claimed)]
        smallest, _ = smallest_caught(sizes, partial(self._catches, fault, pilot, 0), len(pilot), 0)
        return [each for each in sizes if each > smallest] or sizes[-1:]

    def _passing(self, item: str) -> list[tuple[str, Sample]]:
        """A sample that is rejected unpainted would seem to catch everything."""
        samples = list(samples_of(self._recipe, item, self._empty))
        if item not in self._passes:
            self._passes[item] = [self._inspector().inspect([each.capture], {item: 1}).passed for each in samples]
        return [(item, each) for each in compress(samples, self._passes[item])]

    def _catches(self, fault: Fault, samples: Sequence[tuple[str, Sample]], seed: int, size: float, trial: int) -> bool:
        item, sample = samples[trial % len(samples)]
        painted = _FAULTS[fault][0](sample, self._empty, size, np.random.default_rng([seed, trial]))
        return not self._inspector().inspect([painted], {item: 1}).passed

    def _lookalikes(self, item: str) -> list[str]:
        return lookalikes(self._stock, self._faces, item)

    def _lookalike(self, item: str) -> list[Claim]:
        """The nearest one of which there are samples, packed in the item's place."""
        for rival in self._lookalikes(item):
            if samples := list(samples_of(self._recipe, rival, self._empty)):
                caught = sum(not self._inspector().inspect([each.capture], {item: 1}).passed for each in samples)
                return [Claim(fault="lookalike", item=item, rival=rival, caught=caught, painted=len(samples))]
        return []
