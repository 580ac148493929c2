"""A comparison as HTML: each capture on which two recipes disagree, as each of them marks it."""

from dataclasses import dataclass
from pathlib import Path

from models.pictures import shrunk
from models.verdict import Picture
from models.wording import describe_all, shown_score
from tools.evaluate.comparison import Comparison, Disagreement
from tools.evaluate.inspecting import FileInspector, Part
from tools.evaluate.report import order_in_words
from tools.reports.page import write_report

MOST_PICTURED = 60  # of each group; the rest are listed
PICTURE_SIDE_PX = 640


@dataclass(frozen=True)
class Side:
    passed: bool
    score: str
    findings: list[str]
    picture: Picture


@dataclass(frozen=True)
class Pair:
    disagreement: Disagreement
    order: list[str]
    sides: list[Side]


def write_comparison_report(path: Path, comparison: Comparison, names: tuple[str, str], folder: Path) -> None:
    title = f"{names[1]} compared with {names[0]}"
    write_report(path, "comparison.html", title, folder=folder, **comparison_context(comparison))


def comparison_context(comparison: Comparison) -> dict[str, object]:
    inspectors = [FileInspector(comparison.old), FileInspector(comparison.new)]

    def pair(disagreement: Disagreement) -> Pair:
        order = order_in_words(disagreement.part.order, comparison.new.manifest.item_names)
        return Pair(disagreement, order, [_side(inspector, disagreement.part) for inspector in inspectors])

    pairs = {title: list(map(pair, group[:MOST_PICTURED])) for title, group in comparison.groups.items()}
    return {"comparison": comparison, "pairs": pairs}


def _side(inspector: FileInspector, part: Part) -> Side:
    verdict, picture = inspector.marked(part)
    findings = describe_all(verdict.findings, inspector.recipe.manifest.item_names)
    return Side(verdict.passed, shown_score(verdict.score), findings, shrunk(picture, PICTURE_SIDE_PX))
