"""Puts appearances into a pouch recipe: some that it has already, and some new ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from models.arrays import Indices
from models.face.comparison import FaceComparer
from models.pouch import svms
from models.pouch.pieces import Grain
from models.pouch.stock import Faces, Stock, Twins
from models.pouch.svms import Svms, Votes
from models.recipe import Recipe
from models.tables import joined, rows_of, stored, with_tables
from tools.progress import progress
from tools.teach.faces import comparison_graph
from tools.teach.pouch.appearance import patch_limit, samples_of, stock_row
from tools.teach.pouch.ensemble import Ensemble, Packed, PixelSpace, Samples, export, extended
from tools.teach.pouch.faces import FaceVariation, face_rows
from tools.teach.pouch.lessons import Lesson
from tools.teach.pouch.sorting import Sorted, sort_faces
from tools.teach.pouch.twins import twin_pairs
from tools.teach.pouch.variation import ColourVariation, appearances


@dataclass(frozen=True)
class Appearance:
    item: str
    lessons: list[Lesson]
    faces: Sorted


@dataclass(frozen=True)
class Kept:
    tables: list[tuple[Stock, Samples, Faces]]
    ensemble: Ensemble
    twins: list[tuple[int, int]]
    patch_limits: list[float]


def appearances_of(lessons: Mapping[str, Sequence[Lesson]], colours: ColourVariation, grain: Grain) -> list[Appearance]:
    comparer, fineness = FaceComparer(comparison_graph()), float(grain.fineness[0])
    groups = [(item, group) for item, each in lessons.items() for group in appearances(each, colours)]
    return [
        Appearance(item, group, sort_faces(group, comparer, fineness))
        for item, group in progress(groups, "Sorting faces")
    ]


def keeping(recipe: Recipe, rows: Indices) -> Kept:
    """Those appearances, renumbered."""
    faces = stored(Faces, recipe)
    face_numbers = np.flatnonzero(np.isin(faces.appearances, rows))
    faces = replace(rows_of(faces, face_numbers), appearances=np.searchsorted(rows, faces.appearances[face_numbers]))
    twins = stored(Twins, recipe).pairs
    twins = np.searchsorted(face_numbers, twins[np.isin(twins, face_numbers).all(axis=1)])
    return Kept(
        [(rows_of(stored(Stock, recipe), rows), rows_of(stored(Samples, recipe), rows), faces)],
        stored(Packed, recipe).unpacked().keeping(rows),
        [(first, second) for first, second in twins.tolist()],
        stored(Votes, recipe).patch_limits[rows].tolist(),
    )


def stocked(recipe: Recipe, kept: Kept, new: Sequence[Appearance], names: Mapping[str, str]) -> Recipe:
    """No kept SVM is fitted again, but each is measured on the new appearances."""
    colours, variation = stored(ColourVariation, recipe), stored(FaceVariation, recipe)
    numbered, rows = list(enumerate(new, len(kept.patch_limits))), list(kept.tables)
    for row, each in numbered:
        spectral = stock_row(each.item, each.lessons, colours), samples_of(each.lessons, colours)
        rows.append((*spectral, face_rows(row, each.faces, variation)))
    stock, samples, faces = (joined(column) for column in zip(*rows, strict=True))
    new_faces = np.flatnonzero(faces.appearances >= len(kept.patch_limits)).tolist()
    twins = sorted({*kept.twins, *twin_pairs(stock, faces, new_faces, FaceComparer(comparison_graph()))})
    ensemble = extended(kept.ensemble, space := stored(PixelSpace, recipe), samples, stock.items)
    graph, inputs, votes = export(ensemble, space, samples, stock.items)
    exported = Svms(graph, inputs)
    limits = kept.patch_limits + [patch_limit(row, each.lessons, stock, votes, exported) for row, each in numbered]
    votes = replace(votes, patch_limits=np.array(limits, np.float32))
    item_names = {item: names[item] for item in stock.items.tolist() if item in names}
    tables = stock, faces, Twins(np.array(twins, int).reshape(-1, 2)), inputs, votes, samples, Packed.of(ensemble)
    manifest = recipe.manifest.model_copy(update={"item_names": item_names})
    return with_tables(Recipe(manifest, {**recipe.members, svms.GRAPH: graph}), *tables)
