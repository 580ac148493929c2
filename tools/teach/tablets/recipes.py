"""Making a pouch recipe, and changing its items. Both go one way: keep some appearances, and add others."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from models.inspector import with_references
from models.pouch import ensemble as station_ensemble
from models.pouch import foreground
from models.pouch.arrays import members, stored
from models.pouch.backdrop import Backdrop
from models.pouch.marks import Marks
from models.pouch.stock import Stock
from models.pouch.view import View
from models.recipe import Manifest, Recipe
from models.refusal import Refusal
from models.verdict import Capture, Order
from tools.teach.tablets.appearance import describe
from tools.teach.tablets.ensemble import FOLDS, PIXELS, Ensemble, Packed, PixelSpace, Samples, export, extended
from tools.teach.tablets.library import MOST_ITEMS, Lesson, Library, Source, load, study
from tools.teach.tablets.parallel import spread
from tools.teach.tablets.rig import Rig, pixel_space, teach_rig
from tools.teach.tablets.tables import joined, rows_of
from tools.teach.tablets.twins import with_twins
from tools.teach.tablets.variation import Variation, appearances, measure_variation

KIND = "pouch"
REFERENCE_BYTES = 40 * 2**20
MOST_REFERENCES = 3


@dataclass(frozen=True)
class _Shelf:
    """The appearances taught so far."""

    stock: Stock
    samples: Samples


@threadpool_limits.wrap(1)  # threads only slow matrices this small; the cores take whole items instead
def teach_tablets(
    library: Library, empties: Sequence[Source], names: Mapping[str, str] | None = None, quick: bool = False
) -> Recipe:
    """A recipe from captures of one tablet each, by item, and captures with no tablet.

    `quick` is for demonstrations on a dark ground: it takes seconds, and finds outlines less surely.
    """
    _require_room(len(library))
    if not empties:
        raise Refusal("There are no empty captures. Take a few of the pouch or dish with no tablet in it.")
    rig = teach_rig(library, empties, quick)
    lessons, left_out = _lessons(rig, library)
    variation = measure_variation(list(lessons.values()), rig.backdrop)
    space = pixel_space(rig.backdrop, [lesson for each in lessons.values() for lesson in each])
    shelf = _joined_shelves(_shelves(lessons, variation))
    ensemble = extended(Ensemble({}, np.empty((0, 0), np.float32)), space, shelf.samples, shelf.stock.items)
    manifest = Manifest.model_validate({"kind": KIND, "shape": rig.form[0], "depth": rig.form[1], "needs_order": True})
    bare = Recipe(
        manifest, members(rig.backdrop, rig.view, rig.marks, variation, space) | {foreground.GRAPH: rig.network}
    )
    recipe = _stocked(bare, shelf, ensemble, names or {}, left_out)
    recipe = with_references(recipe, _references(rig, library))
    good_score = float(np.median([min(reference.score, 1) for reference in recipe.manifest.references] or [0.5]))
    return replace(recipe, manifest=recipe.manifest.model_copy(update={"good_score": good_score}))


@threadpool_limits.wrap(1)
def revise(
    recipe: Recipe, add: Library | None = None, retire: Collection[str] = (), names: Mapping[str, str] | None = None
) -> Recipe:
    """The recipe without the items in `retire`, then with those in `add`, beside any looks they still have."""
    if unknown := sorted(set(retire) - stocked_items(recipe)):
        raise Refusal(f"The recipe has no item {', '.join(unknown)}. Its report lists the items that it has.")
    stock, add = stored(Stock, recipe), add or {}
    kept = np.flatnonzero(~np.isin(stock.items, list(retire)))
    _require_room(len({*stock.items[kept].tolist(), *add}))
    form = recipe.manifest.shape, recipe.manifest.depth
    rig = Rig(
        form, stored(Backdrop, recipe), recipe.members[foreground.GRAPH], stored(View, recipe), stored(Marks, recipe)
    )
    lessons, left_out = _lessons(rig, add)
    old = _Shelf(rows_of(stock, kept), rows_of(stored(Samples, recipe), kept))
    shelf = _joined_shelves([old, *_shelves(lessons, stored(Variation, recipe))])
    ensemble = stored(Packed, recipe).unpacked().keeping(kept)
    ensemble = extended(ensemble, stored(PixelSpace, recipe), shelf.samples, shelf.stock.items)
    revised = _stocked(recipe, shelf, ensemble, recipe.manifest.item_names | dict(names or {}), left_out)
    # A frame of a retired item still proves the graphs, against the order of an item that is left.
    stocked = set(shelf.stock.items.tolist())
    parts = [
        (recipe.array(each.member), each.order if each.order and stocked >= set(each.order) else {min(stocked): 1.0})
        for each in recipe.manifest.references
    ]
    return with_references(revised, parts)


def stocked_items(recipe: Recipe) -> set[str]:
    if recipe.manifest.kind != KIND:
        raise Refusal(f"This is a {recipe.manifest.kind} recipe. Give one that `pillsight teach tablets` wrote.")
    return set(stored(Stock, recipe).items.tolist())


def _require_room(items: int) -> None:
    if not 0 < items <= MOST_ITEMS:
        raise Refusal(f"The recipe would have {items} items. Give it from 1 to {MOST_ITEMS}.")


def _lessons(rig: Rig, library: Library) -> tuple[dict[str, list[Lesson]], list[str]]:
    named = {
        item: [
            (f"{item}/{each.name if isinstance(each, Path) else number}", each)
            for number, each in enumerate(sources, 1)
        ]
        for item, sources in library.items()
    }
    jobs = [(rig.backdrop, rig.network, rig.view, rig.form, captures) for captures in named.values()]
    lessons, left_out = {}, []
    for item, results in zip(named, spread(study, jobs, "Reading the library"), strict=True):
        lessons[item] = [each for each in results if isinstance(each, Lesson)]
        reasons = [each for each in results if isinstance(each, str)]
        if not lessons[item]:
            cause = reasons[0] if reasons else "it has no captures"
            raise Refusal(f"Item {item} cannot be taught: {cause}. Capture one whole tablet at a time, in full view.")
        left_out += reasons
    return lessons, left_out


def _shelves(lessons: Mapping[str, Sequence[Lesson]], variation: Variation) -> list[_Shelf]:
    groups = [(item, group) for item, each in lessons.items() for group in appearances(each, variation)]
    return [_Shelf(describe(item, group, variation), _samples(group, variation)) for item, group in groups]


def _samples(lessons: Sequence[Lesson], variation: Variation) -> Samples:
    """Neighbouring captures share a fold, since they often show one tablet in one place."""
    pixel = np.arange(PIXELS)
    capture = pixel % min(len(lessons), PIXELS) * max(1, len(lessons) // PIXELS)
    folds = capture * min(FOLDS, len(lessons)) // len(lessons) if len(lessons) > 1 else pixel % 2
    spectra = np.array([lesson.spectra for lesson in lessons])[capture, pixel]
    # A few tablets do not show how tablets vary, so each pixel is moved as another tablet's might be.
    size = 1 + spectra.shape[1]
    moves = np.random.default_rng(0).multivariate_normal(np.zeros(size), variation.colour[:size, :size], PIXELS)
    return Samples((spectra + moves[:, :1] + moves[:, 1:]).astype(np.float32)[None], folds[None].astype(np.int8))


def _stocked(
    recipe: Recipe, shelf: _Shelf, ensemble: Ensemble, names: Mapping[str, str], left_out: list[str]
) -> Recipe:
    graph, layout, votes = export(ensemble, stored(PixelSpace, recipe), shelf.samples, shelf.stock.items)
    stock, items = with_twins(shelf.stock), shelf.stock.items.tolist()
    item_names = {item: names[item] for item in items if item in names}
    return Recipe(
        recipe.manifest.model_copy(update={"item_names": item_names, "settings": {"left_out": left_out}}),
        {
            **recipe.members,
            **members(stock, layout, votes, shelf.samples, Packed.of(ensemble)),
            station_ensemble.GRAPH: graph,
        },
    )


def _references(rig: Rig, library: Library) -> list[tuple[Capture, Order]]:
    count = np.clip(REFERENCE_BYTES // (np.prod(rig.form[0]) * np.dtype(rig.form[1]).itemsize), 1, MOST_REFERENCES)
    return [(load(library[item][0]), {item: 1.0}) for item in list(library)[:count]]


def _joined_shelves(shelves: Sequence[_Shelf]) -> _Shelf:
    return _Shelf(joined([shelf.stock for shelf in shelves]), joined([shelf.samples for shelf in shelves]))
