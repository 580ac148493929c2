"""Learns from pouches that people judged. A label counts only where the picture all but agrees with it.

Any label may be wrong, so none changes an imprint that teaching saw, or teaches an outline beyond its limits.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

import numpy as np

from models.face.comparison import FaceComparer
from models.pouch.identification import MARGIN, Identifier
from models.pouch.model import PouchModel
from models.pouch.pieces import Grain
from models.pouch.poses import WHOLE
from models.pouch.reconcile import Evidence, portions
from models.pouch.shortlist import Reading, shortlist
from models.pouch.stock import Faces, Stock
from models.recipe import Recipe
from models.tables import stored, with_tables
from tools.teach.faces import comparison_graph
from tools.teach.judged import Judged, Learned
from tools.teach.parallel import in_threads, one_thread, per_thread
from tools.teach.pouch.lessons import Lesson, picture_of
from tools.teach.pouch.library import Unusable, load
from tools.teach.pouch.recipes import rescored, stock_of
from tools.teach.pouch.refining import refined
from tools.teach.pouch.sorting import sort_faces
from tools.teach.pouch.spoilt import turned_over, uncreased
from tools.teach.pouch.stocking import Appearance, appearances_of, keeping, stocked
from tools.teach.pouch.variation import ColourVariation
from tools.teach.sources import spread_over

CONFIRMED_WRONG = "confirmed wrong"
"""The retired item that holds the looks of wrong tablets that once passed."""

VERIFIED_MISFIT, VERIFIED_CORRELATION = 0.5, 0.6  # an imprint that fits so well is the item's; a blank face has none
MOST_AGREED = 300  # right pouches that passed: they only make faces surer
FEWEST_UNVERIFIED = 2  # pouches that must show a new look if no imprint vouches for it
READ, FEWEST_UNREAD = 0.5, 3  # with less of a face or its characters compared, so many pouches must agree on it
LEAST_SUSPICION = 0.6  # a wrong pouch's worst piece must score this, or its like would be every right tablet


@dataclass(frozen=True)
class _Tablet:
    lesson: Lesson
    evidence: Evidence
    readings: list[Reading]


def learn(recipe: Recipe, judged: Sequence[Judged]) -> Learned:
    stock_of(recipe)
    model, declined, faces = per_thread(lambda: PouchModel(recipe)), dict[Path, str](), stored(Faces, recipe)

    def study(pouch: Judged) -> list[tuple[_Tablet, Reading | None]]:
        """Each tablet that teaches something, as what it was ordered. None: it is the wrong one."""
        try:
            tablets = _tablets(model(), pouch)
            return _right(model(), pouch, tablets) if pouch.defect is None else _wrong(tablets)
        except Unusable as why:
            declined[pouch.file] = str(why)
            return []

    with one_thread():
        agreed = spread_over([pouch for pouch in judged if pouch.defect is None and pouch.verdict.passed], MOST_AGREED)
        useful = agreed + [pouch for pouch in judged if (pouch.defect is None) != pouch.verdict.passed]
        tablets = [tablet for each in in_threads(study, useful, "Reading the pouches") for tablet in each]
        usual = [(reading, tablet.lesson) for tablet, reading in tablets if reading and _usual(tablet, reading, faces)]
        grain = stored(Grain, recipe)
        new = appearances_of(_new_looks(tablets, grain, declined), stored(ColourVariation, recipe), grain)
        surer = refined(recipe, usual)
        learned = _with_looks(surer, new)
        if refuted := _refuted(learned, new, [tablet for tablet, reading in tablets if reading]):
            for lesson in (lesson for index in refuted for lesson in new[index].lessons):
                declined[cast(Path, lesson.source)] = "more tablets that look the same were labelled right"
            new = [each for index, each in enumerate(new) if index not in refuted]
            learned = _with_looks(surer, new)
    counts = Counter(each.item for each in new for _ in each.lessons)
    notes = [f"{len(usual)} tablets that passed made {len({each.face for each, _ in usual})} faces surer."]
    notes += [
        f"{count} wrong tablets that passed are now known, with their like."
        if item == CONFIRMED_WRONG
        else f"{item} has a new look, from {count} tablets."
        for item, count in counts.items()
    ]
    return Learned(rescored(learned), declined, notes)


def _tablets(model: PouchModel, pouch: Judged) -> list[_Tablet]:
    if pouch.verdict.score is None:
        raise Unusable("it could not be inspected")
    frame, order, tablets = model.frame(load(pouch.file)), pouch.order or {}, []
    parts = model.parts(frame) or []
    if model.foreign(frame, parts):
        raise Unusable("something foreign lies in it")
    for part in parts:
        lesson = Lesson(pouch.file.name, pouch.file, part.piece, part.relief(), picture_of(part.piece, frame, model))
        evidence, readings = model.evidence(part.piece, part.readings, order), part.readings
        if evidence.score >= 1:
            readings = [uncreased(each, part, model.faces) if each.item in order else each for each in readings]
            readings += filter(_verified, turned_over(model.identifier, part, order))
            readings.sort(key=lambda each: each.cost)
        tablets.append(_Tablet(lesson, evidence, [replace(each, comparison=None) for each in readings]))
    return tablets


def _right(model: PouchModel, pouch: Judged, tablets: list[_Tablet]) -> list[tuple[_Tablet, Reading | None]]:
    wanted, taught = portions(pouch.order or {}), list[tuple[_Tablet, Reading | None]]()
    if len(tablets) != wanted.total():
        raise Unusable("it does not hold as many pieces as were ordered")
    for tablet in sorted(tablets, key=lambda each: each.evidence.score):
        close = [each for each in tablet.readings if each.cost < tablet.readings[0].cost + MARGIN]
        reading = next((each for each in close if wanted[each.item, each.share] > 0), None)
        if reading is None:
            raise Unusable("a piece is another item or share than was ordered")
        if reading.outline_misfit >= 1:
            raise Unusable("a piece is not whole, or has another size")
        if reading.imprint_misfit >= 1:
            raise Unusable("an imprint does not verify")
        if tablet.evidence.material_misfit >= 1 and not _verified(reading):
            raise Unusable("a piece has another colour, and no imprint vouches for it")
        if (
            reading.colour_misfit
            < 1
            <= min(tablet.evidence.material_misfit, model.patch_misfit(tablet.lesson.piece, reading.appearance))
        ):
            raise Unusable("something of another colour lies on a piece")
        wanted[reading.item, reading.share] -= 1
        if all(each.item == reading.item for each in close):  # a label cannot settle which of two items it is
            taught.append((tablet, reading))
    return taught


def _wrong(tablets: list[_Tablet]) -> list[tuple[_Tablet, Reading | None]]:
    worst = max(tablets, key=lambda each: each.evidence.score, default=None)
    if worst is None or worst.evidence.score < LEAST_SUSPICION:
        raise Unusable("nothing in it looks different from a right pouch")
    return [(worst, None)]


def _verified(reading: Reading) -> bool:
    fits = reading.imprint_misfit < VERIFIED_MISFIT and reading.correlation > VERIFIED_CORRELATION
    return fits and reading.shown >= READ


def _usual(tablet: _Tablet, reading: Reading, faces: Faces) -> bool:
    """One capture of a blank face fits another badly, for their grain, and it has no character to wear away."""
    if tablet.evidence.score >= 1 or reading.kind != WHOLE:
        return False
    return reading.imprint_misfit < VERIFIED_MISFIT or not faces.ready_face(reading.face).characters.any()


def _new_looks(
    tablets: list[tuple[_Tablet, Reading | None]], grain: Grain, declined: dict[Path, str]
) -> dict[str, list[Lesson]]:
    """Whole tablets that did not pass, though they are as ordered, and wrong ones that did."""
    odd = [
        (tablet.lesson, reading)
        for tablet, reading in tablets
        if reading and reading.share == 1 and tablet.evidence.score >= 1
    ]
    pouches = Counter(item for item, _ in {(reading.item, lesson.name) for lesson, reading in odd})
    looks, unread = defaultdict(list), defaultdict(list)
    for lesson, reading in odd:
        if reading.shown < READ:
            unread[reading.item, reading.face].append(lesson)
        elif _verified(reading) or pouches[reading.item] >= FEWEST_UNVERIFIED:
            looks[reading.item].append(lesson)
        else:
            declined[cast(Path, lesson.source)] = (
                f"no imprint and no second pouch vouches for that look of {reading.item}"
            )
    for (item, _), lessons in unread.items():
        if agreed := _agreed(lessons, grain):
            looks[item] += agreed
        for source in {cast(Path, each.source) for each in lessons} - {cast(Path, each.source) for each in agreed}:
            declined[source] = f"an imprint of {item} cannot be read, and too few pouches agree on it"
    if wrong := [tablet.lesson for tablet, reading in tablets if reading is None]:
        looks[CONFIRMED_WRONG] = wrong
    return looks


def _agreed(lessons: Sequence[Lesson], grain: Grain) -> list[Lesson]:
    """Those that show one face, if most do, and in enough pouches."""
    faces = sort_faces(lessons, FaceComparer(comparison_graph()), float(grain.fineness[0])).faces
    most = max((group for _, group, _ in faces), key=len)
    return most if 2 * len(most) > len(lessons) and len({each.name for each in most}) >= FEWEST_UNREAD else []


def _refuted(learned: Recipe, new: Sequence[Appearance], right: Sequence[_Tablet]) -> set[int]:
    """Which of the new looks are wrong ones that would send more right tablets to review than they were seen in."""
    if not any(each.item == CONFIRMED_WRONG for each in new):
        return set()
    identifier, doubted = Identifier(learned), Counter[int]()
    first_new = len(identifier.stock.items) - len(new)
    for piece, relief in ((each.lesson.piece, each.lesson.relief) for each in right):
        likely = shortlist(piece, identifier.stock, identifier.faces)
        if any(each.item == CONFIRMED_WRONG for each in likely):
            readings = identifier.read(piece, relief, likely)
            doubt, (rival, _) = identifier.doubt(readings)
            if readings[0].item == CONFIRMED_WRONG or (doubt >= 1 and rival == CONFIRMED_WRONG):
                nearest = next(each for each in (*readings, *likely) if each.item == CONFIRMED_WRONG)
                doubted[nearest.appearance - first_new] += 1
    return {index for index, count in doubted.items() if index >= 0 and count > len(new[index].lessons)}


def _with_looks(recipe: Recipe, looks: Sequence[Appearance]) -> Recipe:
    """A learned look may be an edge already, so no half or edge is derived from it. Nor does it loosen an imprint."""
    first_new = len(stored(Stock, recipe).items)
    recipe = stocked(recipe, keeping(recipe, np.arange(first_new)), looks, recipe.manifest.item_names)
    stock, faces = stored(Stock, recipe), stored(Faces, recipe)
    new = faces.appearances >= first_new
    faces.rarity[new, WHOLE + 1 :] = np.inf
    faces.imprint_limits[new] = faces.imprint_limits[~new].min()
    return with_tables(recipe, faces, replace(stock, retired=stock.retired | (stock.items == CONFIRMED_WRONG)))
