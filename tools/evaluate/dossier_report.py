"""All the evidence for one recipe version, as one printable HTML file."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from edge.quality.dossier import CATCHES, dossier
from models.recipe import Recipe
from tools.evaluate.comparison import Comparison
from tools.evaluate.comparison_report import comparison_context
from tools.evaluate.criteria import Result
from tools.evaluate.evaluation import Evaluation
from tools.evaluate.labelled import GOOD_FOLDER
from tools.evaluate.report import evaluation_context
from tools.reports.page import write_report


def write_dossier(
    path: Path,
    recipe: Recipe,
    name: str,
    evaluation: Evaluation | None,
    results: Sequence[Result],
    comparison: Comparison | None,
) -> None:
    captures: defaultdict[str, list[tuple[str, str, str]]] = defaultdict(list)
    for each in recipe.seen_captures:
        captures[f"Captures of step {each.step}"].append((each.name, each.label, each.file_sha256))
    context: dict[str, object] = {"folder": None, "results": results, "comparison": None}
    if evaluation:
        context |= evaluation_context(evaluation, results, recipe)
        for trial in (*evaluation.good, *evaluation.bad):
            digest = hashlib.sha256(trial.part.file.read_bytes()).hexdigest()
            row = evaluation.captures.name_of(trial.part.file), trial.defect or GOOD_FOLDER, digest
            captures["Captures of the test"].append(row)
    write_report(
        path,
        "dossier.html",
        f"Dossier of {name}",
        version=recipe.version,
        file_sha256=hashlib.sha256(recipe.to_bytes()).hexdigest(),
        sections=dossier(recipe),
        catches=CATCHES,
        captures=captures,
        **context | (comparison_context(comparison) if comparison else {}),
    )
