"""The part of learning that is the same for every kind: what is fit to learn from, and what came of it."""

import importlib
import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from models.inspector import migrated
from models.recipe import Recipe
from models.refusal import Refusal
from tools.evaluate.inspecting import Inspection, Part, inspect_all
from tools.evaluate.labelled import GOOD_FOLDER, LabelledSet
from tools.teach.authorship import with_step
from tools.teach.judged import Judged, Learned

MOST_CAPTURES = 5_000  # a part's descriptors take about 80 kB
MOST_CHECKED_AGAIN = 200  # of the captures that were judged rightly
TEACHERS = {"capsule": "part", "tablet": "part"}  # any other kind's teacher has its name


@dataclass(frozen=True)
class Tally:
    """How the two versions do on the captures with one label."""

    captures: int
    wrong_before: int
    wrong_now: list[Path]


@dataclass(frozen=True)
class Learning:
    recipe: Recipe
    notes: list[str]
    declined: dict[Path, str]
    good: Tally
    bad: Tally


def learn(parent: Recipe, captures: LabelledSet) -> Learning:
    recipe = migrated(parent)
    teacher = f"tools.teach.{TEACHERS.get(recipe.manifest.kind, recipe.manifest.kind)}"
    if len(parts := captures.parts(recipe)) > MOST_CAPTURES:
        raise Refusal(f"{captures.folder} has over {MOST_CAPTURES:,} captures. Learn from fewer at a time.")
    if recipe.manifest.needs_order and not captures.truth_file and not captures.says_truth(parts):
        raise Refusal("Nothing says which pouches are right. Give --truth TRUTH.csv.")
    defects = captures.defects(parts)
    inspections = list(inspect_all(recipe, parts, show_progress=True))
    unfit = _unfit(recipe, parts, inspections, defects)
    judged = [
        Judged(part.file, part.order, defect, inspection.verdict)
        for part, defect, inspection in zip(parts, defects, inspections, strict=True)
        if part.file not in unfit
    ]
    if not judged:
        causes = "".join(f" {count:,} declined: {why}." for why, count in Counter(unfit.values()).most_common())
        raise Refusal(f"There is nothing to learn in {captures.folder}.{causes} Give it newly judged captures.")
    learned: Learned = importlib.import_module(f"{teacher}.learning").learn(recipe, judged)
    certified: Recipe = importlib.import_module(f"{teacher}.certificate").certified(learned.recipe)

    passes = {each.file: each.verdict.passed for each in judged}
    again = inspect_all(learned.recipe, [Part(each.file, each.order) for each in _in_doubt(judged)], show_progress=True)
    passes |= {each.file: each.verdict.passed for each in again}
    labels = {each.file: each.defect or GOOD_FOLDER for each in judged}
    hashes = {each.file: each.pixels_sha256 for each in inspections if each.pixels_sha256}
    return Learning(
        with_step(certified, "learn", parent, labels, hashes),
        learned.notes,
        dict(sorted((unfit | learned.declined).items())),
        _tally([each for each in judged if not each.defect], passes, True),
        _tally([each for each in judged if each.defect], passes, False),
    )


def _in_doubt(judged: Sequence[Judged]) -> list[Judged]:
    """All that were judged against their label, and of the others those that were nearest the limit."""
    agreed = [each for each in judged if each.verdict.passed == (each.defect is None)]
    agreed.sort(key=lambda each: abs(math.log(each.verdict.score or 1e-9)))
    return [each for each in judged if each.verdict.passed != (each.defect is None)] + agreed[:MOST_CHECKED_AGAIN]


def _unfit(
    recipe: Recipe, parts: Sequence[Part], inspections: Sequence[Inspection], defects: Sequence[str | None]
) -> dict[Path, str]:
    """Why a capture must not reach the kind's teacher. One that came twice with one order would count twice."""
    steps = [step.action for step in recipe.manifest.history]
    was_good = {
        each.pixels_sha256: each.label == GOOD_FOLDER or steps[each.step - 1] != "learn"
        for each in recipe.seen_captures
    }
    copies: defaultdict[tuple[str | None, frozenset[tuple[str, float]]], list[tuple[Path, bool]]] = defaultdict(list)
    unfit = {}
    for part, inspection, defect in zip(parts, inspections, defects, strict=True):
        if inspection.unusable:
            unfit[inspection.file] = _UNUSABLE.get(inspection.verdict.reasons[0], "it does not fit the recipe")
        else:
            order = frozenset((part.order or {}).items())
            copies[inspection.pixels_sha256, order].append((inspection.file, defect is None))
    for (pixels, _), labelled in copies.items():
        # Where labels conflict, the one that rejects stands.
        first, good = min(labelled, key=lambda each: each[1])
        for file, also_good in labelled:
            if file != first:
                unfit[file] = "it is a copy of another" + " that is labelled bad" * (also_good != good)
            elif was_good.get(pixels or "") == good:
                unfit[file] = "the recipe has seen it already"
    return unfit


_UNUSABLE = {"unreadable": "it cannot be read", "no_order": "it has no order"}


def _tally(judged: Sequence[Judged], passes: dict[Path, bool], should_pass: bool) -> Tally:
    wrong_now = [each.file for each in judged if passes[each.file] != should_pass]
    return Tally(len(judged), sum(each.verdict.passed != should_pass for each in judged), wrong_now)


def summary(learning: Learning, captures: LabelledSet) -> list[str]:
    """Names every capture that was declined, and every one that is still judged against its label."""
    good, bad, lines = learning.good, learning.bad, list(learning.notes)
    if good.captures:
        lines.append(
            f"Of {good.captures:,} labelled good, {good.wrong_before:,} were rejected, and now {len(good.wrong_now):,}."
        )
    if bad.captures:
        lines.append(f"Of {bad.captures:,} labelled bad, {bad.wrong_before:,} passed, and now {len(bad.wrong_now):,}.")
    if good.captures + bad.captures - good.wrong_before - bad.wrong_before > MOST_CHECKED_AGAIN:
        lines.append(f"Of those judged rightly, only the {MOST_CHECKED_AGAIN} nearest the limit were inspected again.")
    groups: defaultdict[str, list[Path]] = defaultdict(list)
    for file, why in learning.declined.items():
        groups[f"Declined, because {why}"].append(file)
    groups["Labelled bad, but it passes"] = [file for file in bad.wrong_now if file not in learning.declined]
    groups["Labelled good, but it is rejected"] = [file for file in good.wrong_now if file not in learning.declined]
    for title, files in groups.items():
        lines += [f"{title}:", *(f"  {captures.name_of(file)}" for file in files)] if files else []
    return lines
