"""What a pouch recipe knows, and where it is weak: in a few lines, and as a page."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from models.pouch.arrays import Floats, stored
from models.pouch.ensemble import BINS, Votes
from models.pouch.stock import Stock
from models.pouch.view import RGB_BANDS, View
from models.recipe import Recipe
from models.verdict import Picture
from models.wording import item_label
from tools.reports.page import new_figure, write_report
from tools.teach.tablets.ensemble import EVERYTHING, Packed
from tools.teach.tablets.twins import twin_pairs

MOST_TICKS = 45
MOST_LISTED = 12  # in a line at the terminal; the page lists all


@dataclass(frozen=True)
class _Row:
    label: str
    captures: int
    picture: Picture
    false_colour: Picture | None
    response: float
    held_out_recall: float
    pairs: int


def summary(recipe: Recipe) -> list[str]:
    stock = stored(Stock, recipe)
    items, captures = len(set(stock.items)), stock.captures.sum()
    lines = [f"The recipe has {items} items, in {len(stock.items)} appearances, from {captures} captures."]
    for title, entries in _warnings(recipe, stock).items():
        more = f"; and {len(entries) - MOST_LISTED} more" if len(entries) > MOST_LISTED else ""
        lines.append(f"{title}: {'; '.join(entries[:MOST_LISTED])}{more}.")
    return lines


def write_teaching_report(recipe: Recipe, path: Path) -> None:
    stock, votes, view = stored(Stock, recipe), stored(Votes, recipe), stored(View, recipe)
    ensemble = stored(Packed, recipe).unpacked()
    in_colour = recipe.manifest.shape[2] == RGB_BANDS
    rows = [
        _Row(
            item_label(item, recipe.manifest.item_names),
            int(stock.captures[index]),
            picture,
            view.false_colour(picture / (255 * view.balance)) if in_colour else None,
            round(float(votes.responses[index]), 3),
            ensemble.svms[index, EVERYTHING].held_out_recall,
            int(np.count_nonzero(votes.weights[index])) - 1,
        )
        for index, (item, picture) in enumerate(zip(stock.items.tolist(), stock.pictures, strict=True))
    ]
    items = stock.items.tolist()
    write_report(
        path,
        "tablets.html",
        "Teaching report for dose pouches",
        recipe=recipe,
        items=len(set(items)),
        rows=rows,
        in_colour=in_colour,
        svms=len(ensemble.svms),
        vectors=sum(len(svm.vectors) for svm in ensemble.svms.values()),
        twins=[(rows[first], rows[second]) for first, second in twin_pairs(stock)],
        warnings=_warnings(recipe, stock),
        responses=_heat_map(
            ensemble.overlaps.clip(max=1), items, items, "Tablet", "Response, as a share of the diagonal"
        ),
        signatures=_heat_map(
            votes.signatures, items, [f"{each:.1f}" for each in BINS], "Score", "Share of the signature"
        ),
    )


def _warnings(recipe: Recipe, stock: Stock) -> dict[str, list[str]]:
    labels = [item_label(item, recipe.manifest.item_names) for item in stock.items.tolist()]
    left_out = recipe.manifest.settings.get("left_out")
    warnings = {
        'This rig cannot tell these apart, so their pouches go to review as "cannot confirm"': [
            f"{labels[first]} and {labels[second]}" for first, second in twin_pairs(stock)
        ],
        "These have several appearances; check that no capture is in the wrong folder": [
            label for label, count in Counter(labels).items() if count > 1
        ],
        "Unvalidated, since one capture taught them; add more to measure their limits": [
            label for label, count in zip(labels, stock.captures, strict=True) if count == 1
        ],
        "Left out": [str(each) for each in left_out] if isinstance(left_out, list) else [],
    }
    return {title: list(dict.fromkeys(entries)) for title, entries in warnings.items() if entries}


def _heat_map(values: Floats, rows: list[str], columns: list[str], across: str, meaning: str) -> Figure:
    figure = new_figure(6.5, 6)
    axes = figure.subplots()
    figure.colorbar(axes.imshow(values, cmap="Blues", vmin=0, aspect="auto", interpolation="none"), label=meaning)
    for axis, labels, rotation in ((axes.xaxis, columns, 90), (axes.yaxis, rows, 0)):
        step = 1 if len(labels) <= MOST_TICKS else len(labels) // 10
        axis.set_ticks(range(0, len(labels), step), labels[::step], fontsize=7, rotation=rotation)
    axes.set(xlabel=across, ylabel="Classifier")
    return figure
