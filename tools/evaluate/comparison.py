"""Where two recipes disagree on the same captures, and what differs between them."""

from collections.abc import Sequence
from dataclasses import dataclass

from edge.commands.program import printable
from edge.quality.dossier import Changes, changes, changes_in_words, dossier
from hw.images import describe_shape
from models.inspector import migrated
from models.recipe import Recipe
from models.refusal import Refusal
from models.verdict import Verdict
from models.wording import describe_all, shown_score
from tools.evaluate.inspecting import UNUSABLE, Part, inspect_all
from tools.evaluate.labelled import GOOD_FOLDER, LabelledSet

MOST_CHANGES_PRINTED = 60


@dataclass(frozen=True)
class Disagreement:
    part: Part
    name: str
    truth: str | None
    """"good", a defect, or None if the set does not say."""

    old: Verdict
    new: Verdict
    taught: bool
    """The new recipe was taught from this very capture, so it proves nothing."""

    @property
    def worse(self) -> bool:
        return self.truth is not None and self.new.passed != (self.truth == GOOD_FOLDER)


@dataclass(frozen=True)
class Comparison:
    old: Recipe
    new: Recipe
    captures: int
    unusable: int
    """Unreadable, of another size or without an order: both reject those."""

    newly_passed: list[Disagreement]
    newly_rejected: list[Disagreement]
    changes: Changes

    @property
    def groups(self) -> dict[str, list[Disagreement]]:
        """The newly passed come first, because only they can harm."""
        return {"Newly passed": self.newly_passed, "Newly rejected": self.newly_rejected}

    def as_json(self) -> dict[str, object]:
        def rows(group: Sequence[Disagreement]) -> list[dict[str, object]]:
            return [
                {"file": str(each.part.file), "truth": each.truth, "taught": each.taught}
                | {side: {"score": v.score, "reasons": v.reasons} for side, v in (("old", each.old), ("new", each.new))}
                for each in group
            ]

        return {
            "captures": self.captures,
            "unusable": self.unusable,
            "newly_passed": rows(self.newly_passed),
            "newly_rejected": rows(self.newly_rejected),
            "changes": self.changes,
        }


def compare(old: Recipe, new: Recipe, captures: LabelledSet) -> Comparison:
    if (forms := [(each.manifest.needs_order, each.manifest.shape) for each in (old, new)])[0] != forms[1]:
        first, second = (
            f"a {each.manifest.kind} recipe for {describe_shape(each.manifest.shape)}" for each in (old, new)
        )
        raise Refusal(f"One is {first}, and the other {second}. Give two recipes that take the same captures.")
    parts = captures.parts(new)
    known = captures.says_truth(parts)
    truths = [defect or GOOD_FOLDER for defect in captures.defects(parts)] if known else [None] * len(parts)
    running = migrated(old), migrated(new)
    before, after = (list(inspect_all(recipe, parts, show_progress=True)) for recipe in running)
    seen = {each.pixels_sha256 for each in new.seen_captures}
    differing = [
        Disagreement(part, captures.name_of(part.file), truth, was.verdict, now.verdict, now.pixels_sha256 in seen)
        for part, truth, was, now in zip(parts, truths, before, after, strict=True)
        if was.verdict.passed != now.verdict.passed
    ]
    differing.sort(key=lambda each: (not each.worse, -max(each.old.score or 0, each.new.score or 0)))
    return Comparison(
        old,
        new,
        len(parts),
        sum(each.unusable for each in after),
        [each for each in differing if each.new.passed],
        [each for each in differing if each.old.passed],
        changes(*map(dossier, running)),
    )


def summary(comparison: Comparison) -> str:
    """For a terminal."""
    old, new = comparison.old, comparison.new
    count = len(comparison.newly_passed) + len(comparison.newly_rejected)
    lines = [f"Versions {old.version} and {new.version} disagree on {count:,} of {comparison.captures:,} captures."]
    if comparison.unusable:
        lines.append(f"{comparison.unusable:,} are {UNUSABLE}, so both reject them.")
    for title, group in comparison.groups.items():
        lines += ["", f"{title}: {len(group):,}"]
        for each in group:
            recipe, rejecting = (old, each.old) if each.new.passed else (new, each.new)
            findings = "; ".join(describe_all(rejecting.findings, recipe.manifest.item_names))
            remarks = filter(None, [each.truth and f"truth: {each.truth}", each.taught and "taught"])
            scores = f"{shown_score(each.old.score):>5} → {shown_score(each.new.score):<5}"
            lines.append(
                f"{'!' if each.worse else ' '} {scores} {each.name}  {findings}"
                + "".join(f"  [{remark}]" for remark in remarks)
            )
    told = changes_in_words(comparison.changes, MOST_CHANGES_PRINTED) or ["Nothing that decides a verdict"]
    return "\n".join(map(printable, [*lines, "", "What changed:", *(f"  {line}" for line in told)]))
