"""Making a pouch recipe, and changing its items. Both go one way: keep some appearances, and add others."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from models.arrays import Floats
from models.face import comparison
from models.inspector import with_references
from models.pouch import segmentation, svms
from models.pouch.backdrop import Backdrop
from models.pouch.colour import log_spectra, sample
from models.pouch.pieces import Grain
from models.pouch.slant import Slant
from models.pouch.stock import Stock
from models.pouch.svms import SvmInputs, Svms
from models.pouch.view import View
from models.recipe import FORMAT, Manifest, Recipe
from models.refusal import Refusal
from models.tables import members, rows_of, stored, with_tables
from models.verdict import Capture, Order
from tools.teach.faces import comparison_graph
from tools.teach.parallel import one_thread
from tools.teach.pouch.ensemble import (
    GROUND,
    PIXELS,
    Ensemble,
    PixelSpace,
    ground_svm,
)
from tools.teach.pouch.faces import measure_face_variation
from tools.teach.pouch.ground import Sample, teach_ground, usual_tints
from tools.teach.pouch.lessons import Lesson, measure_grain, study_library
from tools.teach.pouch.library import MOST_ITEMS, Library, Source, load
from tools.teach.pouch.rig import TABLET_HUE, Rig, teach_rig
from tools.teach.pouch.stocking import Kept, appearances_of, keeping, stocked
from tools.teach.pouch.variation import ColourVariation, measure_colour_variation

KIND = "pouch"
MOST_REFERENCES, REFERENCE_BYTES = 3, 40 * 2**20
TABLET_BRIGHTNESS = 0.05  # standard deviation between tablets of one item, which one's pixels cannot show
USUAL_TABLETS = 3  # in a pouch, whose score is its worst tablet's


def teach_tablets(
    library: Library, empties: Sequence[Source], names: Mapping[str, str] | None = None, quick: bool = False
) -> Recipe:
    """A recipe from captures of one tablet each, by item, and captures with no tablet.

    `quick` is for demonstrations on a dark ground: it takes seconds, and finds outlines less surely.
    """
    _require_room(len(library))
    with one_thread():
        return teach_stock(*teach_rig(library, empties, quick), library, names or {})


def teach_stock(rig: Rig, samples: Sequence[Sample], library: Library, names: Mapping[str, str]) -> Recipe:
    rig = replace(rig, grain=measure_grain(rig, library))
    lessons, left_out = _study(rig, library)
    colours, held_out_colours = measure_colour_variation(list(lessons.values()), rig.backdrop)
    new = appearances_of(lessons, colours, rig.grain)
    faces, held_out_outlines = measure_face_variation([each.faces for each in new], float(rig.grain.fineness[0]))
    spectra = np.array([sample(lesson.piece.clean_spectra, PIXELS) for each in new for lesson in each.lessons])
    space = _pixel_space(rig.backdrop, spectra, samples)
    misfits = held_out_colours / colours.limit, held_out_outlines / faces.outline_limit
    usual = [np.quantile(each, 0.5 ** (1 / USUAL_TABLETS)) for each in misfits if len(each)]
    manifest = Manifest.model_validate(
        {"kind": KIND, "shape": rig.form[0], "depth": rig.form[1], "needs_order": True}
        | {"good_score": float(np.linalg.norm(usual)) if usual else None}
    )
    graphs = {segmentation.GRAPH: rig.network, comparison.GRAPH: comparison_graph()}
    bare = Recipe(manifest, members(rig.backdrop, rig.slant, rig.view, rig.grain, colours, faces, space) | graphs)
    ensemble = Ensemble({GROUND: ground_svm(space, spectra)}, np.empty((0, 0), np.float32))
    recipe = _noting(stocked(bare, Kept([], ensemble, [], []), new, names), left_out)
    ground = teach_ground(samples, rig.backdrop, Svms(recipe.members[svms.GRAPH], stored(SvmInputs, recipe)))
    return with_references(with_tables(recipe, ground), _references(lessons))


def revise(
    recipe: Recipe,
    add: Library | None = None,
    retire: Collection[str] = (),
    forget: Collection[str] = (),
    names: Mapping[str, str] | None = None,
) -> Recipe:
    """The recipe without the items in `forget`, and then with those in `add`, beside any looks they still have.

    Those in `retire` can no longer be ordered, but are still recognised.
    """
    stock = stock_of(recipe)
    if unknown := sorted({*retire, *forget} - set(stock.items.tolist())):
        raise Refusal(f"The recipe has no item {', '.join(unknown)}. Its report lists the items that it has.")
    manifest, added = recipe.manifest, list(add or ())
    form, network = (manifest.shape, manifest.depth), recipe.members[segmentation.GRAPH]
    rig = Rig(
        form, stored(Backdrop, recipe), network, stored(Slant, recipe), stored(View, recipe), stored(Grain, recipe)
    )
    stock = replace(stock, retired=(stock.retired | np.isin(stock.items, list(retire))) & ~np.isin(stock.items, added))
    with one_thread():
        lessons, left_out = _study(rig, add) if add else ({}, {})
        gone = [item for item in forget if item in lessons or item not in added]  # not one that failed to be replaced
        rows = np.flatnonzero(~np.isin(stock.items, gone))
        _require_room(len(rows_of(stock, rows).orderable | set(lessons)))
        new = appearances_of(lessons, stored(ColourVariation, recipe), rig.grain)
        kept = keeping(with_tables(recipe, stock), rows)
        return rescored(_noting(stocked(recipe, kept, new, {**manifest.item_names, **(names or {})}), left_out))


def rescored(recipe: Recipe) -> Recipe:
    """A reference frame of a retired item still proves the graphs, against the order of an item that is left."""
    items = stored(Stock, recipe).orderable
    parts = [
        (recipe.array(each.member), each.order if each.order and items >= set(each.order) else {min(items): 1.0})
        for each in recipe.manifest.references
    ]
    return with_references(recipe, parts)


def stock_of(recipe: Recipe) -> Stock:
    if recipe.manifest.kind != KIND:
        raise Refusal(f"This is a {recipe.manifest.kind} recipe. Give one that `pillsight teach tablets` wrote.")
    if recipe.manifest.format < FORMAT or comparison.GRAPH not in recipe.members:
        raise Refusal("This recipe is from Pillsight 0.1.0, and knows no faces. Run `pillsight teach tablets` again.")
    return stored(Stock, recipe)


def _require_room(items: int) -> None:
    if not 0 < items <= MOST_ITEMS:
        raise Refusal(f"The recipe would have {items} items. Give it from 1 to {MOST_ITEMS}.")


def _study(rig: Rig, library: Library) -> tuple[dict[str, list[Lesson]], dict[str, list[str]]]:
    """The lessons of the items that have any, and what to tell of the rest."""
    lessons, reasons = study_library(rig, library)
    untaught = [_why_untaught(item, reasons[item]) for item in library if not lessons[item]]
    if len(untaught) == len(library):
        raise Refusal(f"Nothing can be taught. {untaught[0]}.")
    left_out = [reason for item in library if lessons[item] for reason in reasons[item]]
    return {item: each for item, each in lessons.items() if each}, {"untaught": untaught, "left_out": left_out}


def _noting(recipe: Recipe, left_out: Mapping[str, list[str]]) -> Recipe:
    return Recipe(recipe.manifest.model_copy(update={"settings": dict(left_out)}), recipe.members)


def _why_untaught(item: str, reasons: Sequence[str]) -> str:
    if not reasons:
        return f"{item} has no captures"
    if all(reason.endswith("shows no tablet") for reason in reasons):
        return f"This rig cannot see {item} against the ground ({reasons[0]}); use another ground, or a backlit band"
    return f"{item} has no usable capture ({reasons[0]})"


def _pixel_space(backdrop: Backdrop, spectra: Floats, samples: Sequence[Sample]) -> PixelSpace:
    """Coordinates in which the pixels of a plain tablet scatter by 1 in every direction."""
    bands = spectra.shape[2]
    strays = (spectra - spectra.mean(axis=1, keepdims=True)).astype(np.float64)
    plain = strays[np.argsort(strays.std(axis=(1, 2)))[: len(strays) // 2 + 1]].reshape(-1, bands)
    covariance = plain.T @ plain / len(plain) + TABLET_BRIGHTNESS**2 + TABLET_HUE**2 * np.eye(bands)
    centre, whitening = spectra.mean(axis=(0, 1)), np.linalg.inv(np.linalg.cholesky(covariance)).T
    ground = log_spectra(np.random.default_rng(0).choice(backdrop.empty.reshape(-1, bands), 500))
    return PixelSpace(centre, whitening, (ground - centre) @ whitening, usual_tints(samples, backdrop, whitening))


def _references(lessons: Mapping[str, Sequence[Lesson]]) -> list[tuple[Capture, Order]]:
    parts: list[tuple[Capture, Order]] = []
    for item, (first, *_) in list(lessons.items())[:MOST_REFERENCES]:
        parts.append((capture := load(first.source), {item: 1.0}))
        if (len(parts) + 1) * capture.nbytes > REFERENCE_BYTES:
            break
    return parts
