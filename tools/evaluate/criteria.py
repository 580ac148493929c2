"""Acceptance criteria, which are stated before a test, and whether an evaluation meets them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from models.refusal import Refusal
from tools.evaluate.evaluation import Evaluation, Figures
from tools.reports.wording import percent


@dataclass(frozen=True)
class Result:
    criterion: str
    measured: str
    met: bool


@dataclass(frozen=True)
class Criteria:
    least_caught: dict[str, float] = field(default_factory=dict)
    """By defect, and under "" for all bad parts."""

    most_false_rejects: float | None = None
    least_auroc: float | None = None
    confident: bool = False
    """The whole 95% interval must meet each, and not only the figure."""

    @classmethod
    def parse(cls, caught: Sequence[str], false_rejects: str | None, auroc: str | None, confident: bool) -> "Criteria":
        if confident and not (caught or false_rejects or auroc):
            raise Refusal("--confident needs a criterion. Add --min-caught, --max-false-rejects or --min-auroc.")
        least_caught: dict[str, float] = {}
        for defect, _, share in (each.rpartition("=") for each in caught):
            least_caught[defect.casefold()] = max(_share(share), least_caught.get(defect.casefold(), 0))
        most, area = (None if each is None else _share(each) for each in (false_rejects, auroc))
        return cls(least_caught, most, area, confident)

    def results(self, evaluation: Evaluation) -> list[Result]:
        """Empty if no criterion was stated."""
        if not (results := list(self._results(evaluation))):
            return []
        if evaluation.unusable:  # the recipe might have failed on those
            criterion = "Every capture is readable, fits the recipe and has any order"
            results.append(Result(criterion, f"{evaluation.unusable} not", False))
        return results

    def _results(self, evaluation: Evaluation) -> Iterator[Result]:
        groups = {"": evaluation.caught} | {name.casefold(): each for name, each in evaluation.by_defect.items()}
        for defect, least in self.least_caught.items():
            criterion = f"At least {percent(least)} of {defect or 'bad parts'} caught"
            yield self._rate(criterion, groups.get(defect), least, 1)
        if (most := self.most_false_rejects) is not None:
            yield self._rate(f"At most {percent(most)} of good parts rejected", evaluation.falsely_rejected, 0, most)
        if self.least_auroc is not None:
            criterion, caught = f"AUROC at least {self.least_auroc:g}", evaluation.caught
            if caught and caught.auroc is not None and caught.auroc_interval:
                low = caught.auroc_interval[0] if self.confident else caught.auroc
                bound = f", {low:.4f} at worst" * self.confident
                yield Result(criterion, f"{caught.auroc:.4f}{bound}", low >= self.least_auroc)
            else:
                yield Result(criterion, "the set lacks good or bad parts", False)

    def _rate(self, criterion: str, figures: Figures | None, least: float, most: float) -> Result:
        if figures is None:
            return Result(criterion, "the set has none", False)
        low, high = figures.rate_interval if self.confident else (figures.rate, figures.rate)
        interval = f" (95% interval {percent(low)} to {percent(high)})" * self.confident
        measured = f"{figures.rejected} of {figures.parts}, {percent(figures.rate)}{interval}"
        return Result(criterion, measured, least <= low and high <= most)


def accepted(results: Sequence[Result]) -> bool:
    return all(result.met for result in results)


def results_in_words(results: Sequence[Result]) -> list[str]:
    lines = [f"{'met' if each.met else 'NOT MET':<9}{each.criterion}: {each.measured}" for each in results]
    return [*lines, f"The recipe {'PASSES' if accepted(results) else 'FAILS'} its acceptance test."]


def _share(text: str) -> float:
    number = text.strip().replace(",", ".")
    try:
        share = round(float(number[:-1]) / 100, 12) if number.endswith("%") else float(number)
    except ValueError:
        share = math.nan
    if not 0 <= share <= 1:
        raise Refusal(f'"{text}" is not a share. Give one from 0 to 1, such as 0.99, or a percentage, such as 99%.')
    return share
