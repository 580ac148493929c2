"""What a pouch recipe knows, and where it is weak: in a few lines, and as a page."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from models.arrays import Floats
from models.certificate import Claim
from models.pouch.stock import Faces, Stock, Twins
from models.pouch.svms import BINS, Votes
from models.recipe import Recipe
from models.tables import stored
from models.verdict import Picture
from models.wording import item_label
from tools.reports.page import new_figure, write_report
from tools.reports.wording import percent
from tools.teach.pouch.ensemble import EVERYTHING, Packed

MOST_TICKS = 45
MOST_LISTED = 12  # in a line at the terminal; the page lists all
WEAK_ITEMS = 0.1  # at most this share of items is named as doing worse than the rest
USUAL_POUCH = 4  # tablets
LOOSE_IMPRINT = 2  # times the usual limit: past it, another imprint may fit as well


@dataclass(frozen=True)
class _Row:
    label: str
    captures: int
    faces: list[Picture]
    held_out_recall: float
    pairs: int


@dataclass(frozen=True)
class _SharedFace:
    label: str
    picture: Picture
    share: float
    """Of the item's captures: how often its tablets lie so."""

    rivals: list[tuple[str, Picture]]


def summary(recipe: Recipe) -> list[str]:
    stock, faces = stored(Stock, recipe), stored(Faces, recipe)
    lines = [
        f"The recipe has {len(stock.orderable)} items, with {len(faces.captures)} faces, "
        f"from {stock.captures.sum()} captures."
    ]
    lines += _certificate_in_brief(recipe, stock)
    if shared := _shared_faces(recipe):
        lines.append(f"{_review_cost(stock, shared)} {_listed([_named(each) for each in shared])}.")
    return lines + [f"{title}: {_listed(entries)}." for title, entries in _warnings(recipe, stock, faces).items()]


def write_teaching_report(recipe: Recipe, path: Path) -> None:
    stock, faces, votes = stored(Stock, recipe), stored(Faces, recipe), stored(Votes, recipe)
    ensemble, shared, items = stored(Packed, recipe).unpacked(), _shared_faces(recipe), stock.items.tolist()
    rows = [
        _Row(
            label,
            int(stock.captures[index]),
            [faces.picture(row) for row in np.flatnonzero(faces.appearances == index).tolist()],
            ensemble.svms[index, EVERYTHING].held_out_recall,
            int(np.count_nonzero(votes.weights[index])) - 1,
        )
        for index, label in enumerate(_labels(recipe, stock))
    ]
    write_report(
        path,
        "tablets.html",
        "Teaching report for dose pouches",
        recipe=recipe,
        certificate=_certificate_in_brief(recipe, stock),
        claims=_claims_by_item(recipe),
        items=len(stock.orderable),
        faces=len(faces.captures),
        rows=rows,
        svms=len(ensemble.svms),
        vectors=sum(len(svm.vectors) for svm in ensemble.svms.values()),
        shared=shared,
        review_cost=_review_cost(stock, shared),
        warnings=_warnings(recipe, stock, faces),
        responses=_heat_map(
            ensemble.overlaps.clip(max=1), items, items, "Tablet", "Response, as a share of the diagonal"
        ),
        signatures=_heat_map(
            votes.signatures, items, [f"{each:.1f}" for each in BINS], "Score", "Share of the signature"
        ),
    )


def _certificate_in_brief(recipe: Recipe, stock: Stock) -> list[str]:
    """For each fault: what holds for most items, and the items that do worse, the worst first."""
    names, lines = recipe.manifest.item_names, []
    for fault in sorted({claim.fault for claim in recipe.manifest.certificate}):
        claims = [claim for claim in recipe.manifest.certificate if claim.fault == fault]
        claims.sort(key=lambda claim: (claim.holds, -(claim.share or 0)))
        usual = claims[int(WEAK_ITEMS * len(claims))]
        worse = [claim for claim in claims if not claim.holds or (claim.share or 0) > (usual.share or 0)]
        size = f" from {usual.size(None)} {usual.measure}" if usual.share else ""
        lines.append(f"{usual.title}: caught{size} for {len(claims) - len(worse)} of {len(claims)} items.")
        if worse:
            listed = [f"{item_label(each.item, names)}: {each.in_words(None, names)}" for each in worse]
            lines[-1] += f" Check these more closely. {_listed(listed)}."
    if any(claim.share for claim in recipe.manifest.certificate):
        lines.append("These sizes hold for a tablet that lies alone. Against another, or under print, more can hide.")
    measured = {claim.item for claim in recipe.manifest.certificate}
    if unpainted := measured - {claim.item for claim in recipe.manifest.certificate if claim.share}:
        labels = [item_label(each, names) for each in sorted(unpainted)]
        lines.append(f"No fault was painted on these, as no sample of them passes: {_listed(labels)}.")
    if lines and (others := len(stock.orderable - measured)):
        lines.append(f"{others} more items were not measured. Run pillsight certify to measure every one.")
    return lines


def _claims_by_item(recipe: Recipe) -> dict[str, dict[str, Claim]]:
    by_item: dict[str, dict[str, Claim]] = {}
    for claim in recipe.manifest.certificate:
        by_item.setdefault(item_label(claim.item, recipe.manifest.item_names), {})[claim.fault] = claim
    return by_item


def _labels(recipe: Recipe, stock: Stock) -> list[str]:
    labels = (item_label(item, recipe.manifest.item_names) for item in stock.items.tolist())
    return [f"{label}, retired" if retired else label for label, retired in zip(labels, stock.retired, strict=True)]


def _shared_faces(recipe: Recipe) -> list[_SharedFace]:
    stock, faces, pairs = stored(Stock, recipe), stored(Faces, recipe), stored(Twins, recipe).pairs
    labels, pairs = _labels(recipe, stock), np.concatenate([pairs, pairs[:, ::-1]])
    shared = []
    for face in np.unique(pairs[:, 0]):
        if not stock.retired[own := faces.appearances[face]]:
            share = faces.captures[face] / stock.captures[stock.items == stock.items[own]].sum()
            rivals = {labels[faces.appearances[each]]: faces.picture(each) for each in pairs[pairs[:, 0] == face, 1]}
            shared.append(_SharedFace(labels[own], faces.picture(face), float(share), list(rivals.items())))
    return shared


def _review_cost(stock: Stock, shared: list[_SharedFace]) -> str:
    tablets = sum(each.share for each in shared) / len(stock.orderable)
    return (
        f"This rig cannot tell {len(shared)} faces from another item's, so a pouch that shows one goes to review. "
        f"If all items are ordered alike, that is {percent(tablets)} of tablets, and "
        f"{percent(1 - (1 - tablets) ** USUAL_POUCH)} of pouches of {USUAL_POUCH}."
    )


def _named(face: _SharedFace) -> str:
    return f"{face.label} like {' or '.join(label for label, _ in face.rivals[:2])}"


def _listed(entries: list[str]) -> str:
    return "; ".join(entries[:MOST_LISTED]) + (
        f"; and {len(entries) - MOST_LISTED} more" if entries[MOST_LISTED:] else ""
    )


def _warnings(recipe: Recipe, stock: Stock, faces: Faces) -> dict[str, list[str]]:
    labels = _labels(recipe, stock)

    def noted(key: str) -> list[str]:
        notes = recipe.manifest.settings.get(key)
        return [str(each) for each in notes] if isinstance(notes, list) else []

    warnings = {
        "NOT TAUGHT, so no pouch with these can pass": noted("untaught"),
        "These have several appearances; check that no capture is in the wrong folder": [
            label for label, count in Counter(labels).items() if count > 1
        ],
        "These look different in each capture, so their imprints prove little; add captures, or soften the light": [
            labels[each] for each in faces.appearances[faces.imprint_limits > LOOSE_IMPRINT]
        ],
        "Unvalidated, since one capture taught them; add more, of both sides": [
            label for label, count in zip(labels, stock.captures, strict=True) if count == 1
        ],
        "Left out": noted("left_out"),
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
