"""How a recipe does on a test set whose truth is known."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

from edge.commands.program import printable
from models.recipe import Recipe
from models.refusal import Refusal
from tools.evaluate.inspecting import UNUSABLE, Inspection, Part, inspect_all
from tools.evaluate.labelled import LabelledSet
from tools.evaluate.metrics import Interval, auroc, auroc_interval, rate_interval, separation
from tools.reports.wording import percent

CANNOT_CONFIRM = "cannot_confirm"


@dataclass(frozen=True)
class Trial:
    part: Part
    defect: str | None
    score: float | None
    passed: bool
    reasons: tuple[str, ...]
    unverified: bool

    @classmethod
    def of(cls, part: Part, defect: str | None, inspection: Inspection) -> "Trial":
        verdict = inspection.verdict
        return cls(part, defect, verdict.score, verdict.passed, verdict.reasons, verdict.unverified)

    @property
    def rank(self) -> float:
        """A part that could not be inspected is rejected at every threshold."""
        return math.inf if self.score is None else self.score


@dataclass(frozen=True)
class Figures:
    """Of one group of parts. AUROC and D compare it with the good parts, where there are such."""

    parts: int
    rejected: int
    rate: float
    rate_interval: Interval
    cannot_confirm: int
    """Rejected for that reason alone."""

    uninspected: int
    unverified: int
    """Passed with no print in view. A station rejects these, unless another view shows it."""

    reasons: dict[str, int]
    auroc: float | None
    auroc_interval: Interval | None
    separation: float | None


@dataclass(frozen=True)
class Evaluation:
    captures: LabelledSet
    good: Sequence[Trial]
    bad: Sequence[Trial]
    left_out: int | None
    """How many captures teaching had seen. None if the recipe does not record what it saw."""

    unusable: int
    """How many more were left out for a fault of the file, which would count as a defect caught."""

    @property
    def independence(self) -> str:
        if self.left_out is None:
            return "The recipe does not record its teaching captures, so none could be left out."
        if self.left_out:
            return f"Left out, because teaching saw them: {self.left_out:,} of the captures."
        return "Teaching saw none of these captures."

    @cached_property
    def falsely_rejected(self) -> Figures | None:
        return _figures(self.good, ()) if self.good else None

    @cached_property
    def caught(self) -> Figures | None:
        return _figures(self.bad, self.good) if self.bad else None

    @cached_property
    def defects(self) -> dict[str, list[Trial]]:
        groups: defaultdict[str, list[Trial]] = defaultdict(list)
        for trial in self.bad:
            groups[str(trial.defect)].append(trial)
        return dict(sorted(groups.items()))

    @cached_property
    def by_defect(self) -> dict[str, Figures]:
        return {defect: _figures(trials, self.good) for defect, trials in self.defects.items()}

    def as_json(self) -> dict[str, object]:
        return {
            "good": self.falsely_rejected and asdict(self.falsely_rejected),
            "bad": self.caught and asdict(self.caught),
            "defects": {defect: asdict(figures) for defect, figures in self.by_defect.items()},
            "left_out": self.left_out,
            "unusable": self.unusable,
        }


def evaluate(recipe: Recipe, folder: Path, orders_file: Path | None, truth_file: Path | None) -> Evaluation:
    """Without the captures that teaching saw, on which any recipe does well."""
    captures, seen = LabelledSet(folder, orders_file, truth_file), {each.pixels_sha256 for each in recipe.seen_captures}
    parts = captures.parts(recipe)
    labelled = zip(parts, captures.defects(parts), inspect_all(recipe, parts, show_progress=True), strict=True)
    if not (usable := [(part, defect, each) for part, defect, each in labelled if not each.unusable]):
        raise Refusal(f"Every capture in {folder} is {UNUSABLE}. `pillsight inspect` says why for each.")
    trials = [Trial.of(part, defect, each) for part, defect, each in usable if each.pixels_sha256 not in seen]
    if not trials:
        raise Refusal(
            f"The recipe was taught from every capture in {folder}, so they prove nothing. Give it other captures."
        )
    good, bad = [trial for trial in trials if not trial.defect], [trial for trial in trials if trial.defect]
    return Evaluation(captures, good, bad, len(usable) - len(trials) if seen else None, len(parts) - len(usable))


def _figures(group: Sequence[Trial], good: Sequence[Trial]) -> Figures:
    rejected = sum(not trial.passed for trial in group)
    ranks = [[trial.rank for trial in trials] for trials in (good, group)]
    scores = [list(filter(math.isfinite, each)) for each in ranks]
    distance = separation(*scores) if all(scores) else math.inf
    return Figures(
        parts=len(group),
        rejected=rejected,
        rate=rejected / len(group),
        rate_interval=rate_interval(rejected, len(group)),
        cannot_confirm=sum(trial.reasons == (CANNOT_CONFIRM,) for trial in group),
        uninspected=len(group) - len(scores[1]),
        unverified=sum(trial.passed and trial.unverified for trial in group),
        reasons=dict(Counter(reason for trial in group for reason in trial.reasons).most_common()),
        auroc=auroc(*ranks) if good else None,
        auroc_interval=auroc_interval(*ranks) if good else None,
        separation=distance if math.isfinite(distance) else None,
    )


def summary(evaluation: Evaluation) -> str:
    """The figures for a terminal."""
    caught, lines = evaluation.caught, []
    if caught and caught.auroc_interval:
        low, high = caught.auroc_interval
        lines.append(f"AUROC             {caught.auroc:.3f} (95% interval {low:.3f} to {high:.3f})")
        lines.append(f"D                 {_decimal(caught.separation, 2)}")
    for title, kind, figures in (("Caught", "bad", caught), ("Falsely rejected", "good", evaluation.falsely_rejected)):
        lines.append(f"{title:<18}{_rate(figures) if figures else f'unknown: the set has no {kind} parts'}")
        if figures and figures.cannot_confirm:
            lines.append(f'{"":<18}{figures.cannot_confirm} of them as "cannot confirm"')
        if figures and figures.uninspected:
            lines.append(f"{'':<18}{figures.uninspected} of them could not be inspected, and are left out of D")
        if figures and figures.unverified:
            lines.append(f"{'':<18}{figures.unverified} more showed no print: a station with one view rejects them")
    if caught:
        width = max(16, *(len(printable(defect)) for defect in evaluation.by_defect))
        lines += ["", f"{'Defect':<{width}}  AUROC       D  Caught"]
        for defect, each in evaluation.by_defect.items():
            area, distance = _decimal(each.auroc, 3), _decimal(each.separation, 2)
            lines.append(f"{printable(defect):<{width}}  {area:>5} {distance:>7}  {_rate(each)}")
    lines += ["", evaluation.independence]
    if evaluation.unusable:
        lines.append(f"Left out, as {UNUSABLE}: {evaluation.unusable:,} of the captures.")
    return "\n".join(lines)


def _rate(figures: Figures) -> str:
    low, high = map(percent, figures.rate_interval)
    return f"{figures.rejected} of {figures.parts}, {percent(figures.rate)} (95% interval {low} to {high})"


def _decimal(value: float | None, places: int) -> str:
    return "-" if value is None else f"{value:.{places}f}"
