"""Making a pouch recipe, and changing its items. Both go one way: keep some appearances, and add others."""

from collections.abc import Collection, Mapping, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from models.inspector import with_references
from models.pouch import ensemble as station_ensemble
from models.pouch import foreground
from models.pouch.arrays import members, stored
from models.pouch.backdrop import Backdrop
from models.pouch.marks import Marks
from models.pouch.runtime import Graph
from models.pouch.stock import Stock
from models.pouch.view import View
from models.recipe import Manifest, Recipe
from models.refusal import Refusal
from models.verdict import Capture, Order
from tools.teach.parallel import in_threads, one_thread
from tools.teach.tablets.appearance import describe, held_out_score, samples_of
from tools.teach.tablets.ensemble import Ensemble, Packed, PixelSpace, Samples, export, extended
from tools.teach.tablets.library import MOST_ITEMS, Lesson, Library, load, study
from tools.teach.tablets.rig import Rig, pixel_space, teach_rig
from tools.teach.tablets.tables import joined, rows_of
from tools.teach.tablets.twins import with_twins
from tools.teach.tablets.variation import Variation, appearances, measure_variation

KIND = "pouch"
MOST_REFERENCES, REFERENCE_BYTES = 3, 40 * 2**20


def teach_tablets(
    library: Library, empties: Sequence[Path | Capture], names: Mapping[str, str] | None = None, quick: bool = False
) -> Recipe:
    """A recipe from captures of one tablet each, by item, and captures with no tablet.

    `quick` is for demonstrations on a dark ground: it takes seconds, and finds outlines less surely.
    """
    _require_room(len(library))
    if not empties:
        raise Refusal("There are no empty captures. Take a few of the pouch or dish with no tablet in it.")
    with one_thread():
        rig = teach_rig(library, empties, quick)
        lessons, left_out = _lessons(rig, library)
        variation = measure_variation(list(lessons.values()), rig.backdrop)
        space = pixel_space(rig.backdrop, [lesson for each in lessons.values() for lesson in each])
        shape, depth = rig.form
        good_score = held_out_score(
            [group for each in lessons.values() for group in appearances(each, variation)], variation
        )
        manifest = Manifest.model_validate(
            {"kind": KIND, "shape": shape, "depth": depth, "needs_order": True, "good_score": good_score}
        )
        bare = Recipe(
            manifest, members(rig.backdrop, rig.view, rig.marks, variation, space) | {foreground.GRAPH: rig.network}
        )
        recipe = _stocked(bare, [], Ensemble({}, np.empty((0, 0), np.float32)), lessons, names or {}, left_out)
        return with_references(recipe, _references(library))


def revise(
    recipe: Recipe, add: Library | None = None, retire: Collection[str] = (), names: Mapping[str, str] | None = None
) -> Recipe:
    """The recipe without the items in `retire`, then with those in `add`, beside any looks they still have."""
    if unknown := sorted(set(retire) - stocked_items(recipe)):
        raise Refusal(f"The recipe has no item {', '.join(unknown)}. Its report lists the items that it has.")
    items = stocked_items(recipe) - set(retire) | set(add or ())
    _require_room(len(items))
    manifest, stock = recipe.manifest, stored(Stock, recipe)
    network = recipe.members[foreground.GRAPH]
    rig = Rig(
        (manifest.shape, manifest.depth), stored(Backdrop, recipe), network, stored(View, recipe), stored(Marks, recipe)
    )
    rows = np.flatnonzero(~np.isin(stock.items, list(retire)))
    kept = rows_of(stock, rows), rows_of(stored(Samples, recipe), rows)
    ensemble = stored(Packed, recipe).unpacked().keeping(rows)
    with one_thread():
        lessons, left_out = _lessons(rig, add or {})
        revised = _stocked(recipe, [kept], ensemble, lessons, {**manifest.item_names, **(names or {})}, left_out)
    # A frame of a retired item still proves the graphs, against the order of an item that is left.
    parts = [
        (recipe.array(each.member), each.order if each.order and items >= set(each.order) else {min(items): 1.0})
        for each in manifest.references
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
    """By item, and the captures that were left out, with why."""
    network = Graph(rig.network)

    def studied(place: tuple[str, int]) -> Lesson | str:
        item, index = place
        name = source.name if isinstance(source := library[item][index], Path) else index + 1
        return study(rig.backdrop, network, rig.view, f"{item}/{name}", load(source, rig.form))

    places = [(item, index) for item, sources in library.items() for index in range(len(sources))]
    every = iter(in_threads(studied, places, "Reading the library"))
    lessons, left_out = {}, []
    for item, sources in library.items():
        results = list(islice(every, len(sources)))
        lessons[item] = [each for each in results if isinstance(each, Lesson)]
        reasons = [each for each in results if isinstance(each, str)]
        if not lessons[item]:
            cause = reasons[0] if reasons else "it has no captures"
            raise Refusal(f"Item {item} cannot be taught: {cause}. Capture one whole tablet at a time, in full view.")
        left_out += reasons
    return lessons, left_out


def _stocked(
    recipe: Recipe,
    kept: Sequence[tuple[Stock, Samples]],
    ensemble: Ensemble,
    lessons: Mapping[str, Sequence[Lesson]],
    names: Mapping[str, str],
    left_out: list[str],
) -> Recipe:
    """`ensemble` knows the appearances that are kept, and `lessons` give the new ones."""
    variation, space = stored(Variation, recipe), stored(PixelSpace, recipe)
    groups = [(item, group) for item, each in lessons.items() for group in appearances(each, variation)]
    rows = [*kept, *((describe(item, group, variation), samples_of(group, variation)) for item, group in groups)]
    stock, samples = with_twins(joined([stock for stock, _ in rows])), joined([samples for _, samples in rows])
    ensemble = extended(ensemble, space, samples, stock.items)
    graph, layout, votes = export(ensemble, space, samples, stock.items)
    item_names = {item: names[item] for item in stock.items.tolist() if item in names}
    return Recipe(
        recipe.manifest.model_copy(update={"item_names": item_names, "settings": {"left_out": left_out}}),
        {
            **recipe.members,
            **members(stock, layout, votes, samples, Packed.of(ensemble)),
            station_ensemble.GRAPH: graph,
        },
    )


def _references(library: Library) -> list[tuple[Capture, Order]]:
    parts: list[tuple[Capture, Order]] = []
    for item, sources in list(library.items())[:MOST_REFERENCES]:
        parts.append((capture := load(sources[0]), {item: 1.0}))
        if (len(parts) + 1) * capture.nbytes > REFERENCE_BYTES:
            break
    return parts
