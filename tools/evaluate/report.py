"""An evaluation as one HTML file."""

import heapq
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from numpy.typing import NDArray

from edge.commands.program import printable
from models.pictures import shrunk
from models.recipe import Recipe
from models.verdict import Order, Picture
from models.wording import describe_all, shown_score
from tools.evaluate.criteria import Result, accepted
from tools.evaluate.evaluation import Evaluation, Figures, Trial
from tools.evaluate.inspecting import FileInspector
from tools.evaluate.metrics import trade_off
from tools.reports.page import BAD_COLOUR, GOOD_COLOUR, new_figure, write_report

MOST_EXAMPLES = 12
FEWEST_EXAMPLES = 3  # with no errors to show, the closest calls tell how much room there is
BINS_A_DOUBLING = 8
DOUBLINGS_SHOWN = 5  # on each side of the threshold
MOST_DOTS = 400  # for one defect


@dataclass(frozen=True)
class Example:
    trial: Trial
    name: str
    score: str
    findings: list[str]
    order: list[str]
    picture: Picture


def write_evaluation_report(
    path: Path, evaluation: Evaluation, results: Sequence[Result], recipe: Recipe, name: str
) -> None:
    context = evaluation_context(evaluation, results, recipe)
    write_report(path, "evaluation.html", f"Evaluation of {name}", version=recipe.version, **context)


def evaluation_context(evaluation: Evaluation, results: Sequence[Result], recipe: Recipe) -> dict[str, object]:
    inspector = FileInspector(recipe)

    def examples(trials: Sequence[Trial], errors: int, sign: int) -> list[Example]:
        count = min(MOST_EXAMPLES, errors or FEWEST_EXAMPLES)
        worst = heapq.nlargest(count, trials, key=lambda trial: sign * trial.rank)
        return [_example(trial, inspector, evaluation.captures.name_of(trial.part.file)) for trial in worst]

    caught, rejected = evaluation.caught, evaluation.falsely_rejected
    return {
        "folder": evaluation.captures.folder,
        "independence": evaluation.independence,
        "unusable": evaluation.unusable,
        "results": results,
        "accepted": accepted(results),
        "caught": caught,
        "rejected": rejected,
        "by_defect": evaluation.by_defect,
        "distributions": _distributions(evaluation),
        "defect_scores": _defect_scores(evaluation),
        "trade_off": _trade_off(evaluation, caught, rejected) if caught and rejected else None,
        "misses": examples(evaluation.bad, caught.parts - caught.rejected, -1) if caught else [],
        "false_rejects": examples(evaluation.good, rejected.rejected, 1) if rejected else [],
    }


def order_in_words(order: Order | None, item_names: Mapping[str, str]) -> list[str]:
    return [f"{quantity:g} × {item_names.get(item, item)}" for item, quantity in (order or {}).items()]


def _example(trial: Trial, inspector: FileInspector, name: str) -> Example:
    names = inspector.recipe.manifest.item_names
    verdict, marked = inspector.marked(trial.part)
    findings, order = describe_all(verdict.findings, names), order_in_words(trial.part.order, names)
    return Example(trial, name, shown_score(trial.score), findings, order, shrunk(marked))


def _doublings(trials: Sequence[Trial]) -> NDArray[np.float64]:
    """Scores are ratios to the threshold, so they are drawn on a scale of doublings."""
    scores = np.array([trial.score for trial in trials if trial.score is not None], np.float64)
    return np.asarray(np.log2(scores.clip(2.0**-DOUBLINGS_SHOWN, 2.0**DOUBLINGS_SHOWN)))


def _score_axes(figure: Figure) -> Axes:
    axes = figure.subplots()
    axes.axvline(0, color="black", linestyle="--", linewidth=1, label="Threshold")
    axes.xaxis.set_major_formatter(lambda doublings, _: f"{2**doublings:.2g}")
    axes.set_xlabel(f"Score (1 or more rejects; drawn between 1/{2**DOUBLINGS_SHOWN} and {2**DOUBLINGS_SHOWN})")
    return axes


def _distributions(evaluation: Evaluation) -> Figure:
    axes = _score_axes(figure := new_figure())
    reach = np.append(_doublings([*evaluation.good, *evaluation.bad]), [-1, 1]) * BINS_A_DOUBLING
    edges = np.arange(np.floor(reach.min()), np.floor(reach.max()) + 2) / BINS_A_DOUBLING
    axes.hist(_doublings(evaluation.good), edges.tolist(), color=GOOD_COLOUR, alpha=0.7, label="Good")
    axes.hist(_doublings(evaluation.bad), edges.tolist(), color=BAD_COLOUR, histtype="step", hatch="////", label="Bad")
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(title="Score distributions", ylabel="Parts")
    axes.legend()
    return figure


def _defect_scores(evaluation: Evaluation) -> Figure:
    groups = [("good", evaluation.good), *evaluation.defects.items()]
    axes = _score_axes(figure := new_figure(12, 1 + 0.32 * len(groups)))
    jitter = np.random.default_rng(0)
    for row, (_, trials) in enumerate(groups):
        ranked = np.sort(_doublings(trials))
        shown = ranked[np.linspace(0, len(ranked) - 1, min(len(ranked), MOST_DOTS)).round().astype(int)]
        heights = row + jitter.uniform(-0.25, 0.25, len(shown))
        axes.plot(shown, heights, ".", color=BAD_COLOUR if row else GOOD_COLOUR, alpha=0.6)
    axes.set_yticks(range(len(groups)), [printable(name) for name, _ in groups])
    axes.set_ylim(len(groups) - 0.5, -0.5)
    return figure


def _trade_off(evaluation: Evaluation, caught: Figures, rejected: Figures) -> Figure:
    axes = (figure := new_figure()).subplots()
    curve = trade_off([trial.rank for trial in evaluation.good], [trial.rank for trial in evaluation.bad])
    axes.plot(*curve, color=GOOD_COLOUR, label="At each threshold")
    x_error, y_error = (np.abs(np.subtract(each.rate_interval, each.rate))[:, None] for each in (rejected, caught))
    label = "At the recipe's, with 95% intervals"
    axes.errorbar(rejected.rate, caught.rate, y_error, x_error, "o", color="black", capsize=3, label=label)
    axes.set(title="Trade-off", xlabel="Good parts falsely rejected", ylabel="Bad parts caught")
    axes.set_xlim(-0.01, min(1.01, max(0.2, 2 * rejected.rate_interval[1])))  # the corner where a line can run
    axes.set_ylim(max(-0.01, min(0.8, 2 * caught.rate_interval[0] - 1)), 1.01)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    axes.legend(loc="lower right")
    return figure
