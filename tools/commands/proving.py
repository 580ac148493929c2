"""The commands that measure a recipe, make its next version, and show what that changes."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from edge.commands.program import printable
from models.refusal import Refusal
from tools.commands.files import OrdersFile, RecipeFile

app = typer.Typer()

TEST_DIR_HELP = "Holds good/ and a folder for each defect, unless --truth says."
TestFolder = Annotated[Path, typer.Argument(metavar="TEST_DIR", help=TEST_DIR_HELP)]
TruthFile = Annotated[
    Path | None, typer.Option(metavar="TRUTH.csv", help='Columns pouch, error. A right pouch has "none".')
]
Report = Annotated[Path | None, typer.Option(metavar="OUT.html", help="Write a report with marked pictures.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
MinCaught = Annotated[
    list[str] | None,
    typer.Option(metavar="[DEFECT=]SHARE", help="A criterion, such as 99% or crack=1. It may be repeated."),
]
MaxFalseRejects = Annotated[str | None, typer.Option(metavar="SHARE", help="A criterion, such as 2%.")]
MinAuroc = Annotated[str | None, typer.Option(metavar="AREA", help="A criterion, such as 0.99.")]
Confident = Annotated[bool, typer.Option("--confident", help="The whole 95% interval must meet each criterion.")]


@app.command()
def evaluate(
    recipe: RecipeFile,
    folder: TestFolder,
    orders: OrdersFile = None,
    truth: TruthFile = None,
    report: Report = None,
    as_json: AsJson = False,
    min_caught: MinCaught = None,
    max_false_rejects: MaxFalseRejects = None,
    min_auroc: MinAuroc = None,
    confident: Confident = False,
) -> None:
    """Measure a recipe on captures whose truth is known. The exit status is 1 if a criterion is not met."""
    from models.recipe import read_recipe
    from tools.evaluate.criteria import Criteria, accepted, results_in_words
    from tools.evaluate.evaluation import evaluate, summary

    _require_report(report)
    criteria, taught = Criteria.parse(min_caught or (), max_false_rejects, min_auroc, confident), read_recipe(recipe)
    results = criteria.results(evaluation := evaluate(taught, folder, orders, truth))
    if as_json:
        verdict = {"criteria": list(map(asdict, results)), "accepted": accepted(results) if results else None}
        print(json.dumps(evaluation.as_json() | verdict), flush=True)
    else:
        verdict_lines = ["", *results_in_words(results)] if results else []
        print(summary(evaluation), *map(printable, verdict_lines), sep="\n", flush=True)
    if report:
        from tools.evaluate.report import write_evaluation_report

        write_evaluation_report(report, evaluation, results, taught, recipe.name)
        typer.echo(f"Wrote {report}", err=True)
    raise typer.Exit(not accepted(results))


@app.command()
def learn(
    recipe: RecipeFile,
    folder: Annotated[Path, typer.Argument(metavar="JUDGED_DIR", help=TEST_DIR_HELP)],
    out: Annotated[Path, typer.Option(metavar="NEW.recipe", help="The new version to write.")],
    orders: OrdersFile = None,
    truth: TruthFile = None,
) -> None:
    """Make a recipe's next version from captures that people have judged."""
    from hw.whole_file import write_whole
    from models.recipe import read_recipe
    from tools.evaluate.labelled import LabelledSet
    from tools.teach.learning import learn, summary

    old, captures = read_recipe(recipe), LabelledSet(folder, orders, truth)
    if out.is_dir() or (out.exists() and (out.samefile(recipe) or out.suffix != ".recipe")):
        raise Refusal(
            f"{out} must not be overwritten. Give --out a new name, so that you can compare the two versions."
        )
    learning = learn(old, captures)
    write_whole(out, learning.recipe.to_bytes())
    for line in [*summary(learning, captures), f"Wrote {out}, version {learning.recipe.version}."]:
        print(printable(line))
    print("Run `pillsight compare` on other captures before you deploy it.")


@app.command()
def compare(
    old: Annotated[Path, typer.Argument(metavar="RECIPE", help="The version in use.")],
    new: Annotated[Path, typer.Argument(metavar="NEW.recipe", help="The version that may replace it.")],
    folder: Annotated[Path, typer.Argument(metavar="TEST_DIR", help="Any captures, with or without their truth.")],
    orders: OrdersFile = None,
    truth: TruthFile = None,
    report: Report = None,
    as_json: AsJson = False,
) -> None:
    """Show the captures on which two recipes disagree, and what changed between them."""
    from models.recipe import read_recipe
    from tools.evaluate.comparison import compare, summary
    from tools.evaluate.labelled import LabelledSet

    _require_report(report)
    comparison = compare(read_recipe(old), read_recipe(new), LabelledSet(folder, orders, truth))
    print(json.dumps(comparison.as_json()) if as_json else summary(comparison), flush=True)
    if report:
        from tools.evaluate.comparison_report import write_comparison_report

        write_comparison_report(report, comparison, (old.name, new.name), folder)
        typer.echo(f"Wrote {report}", err=True)


@app.command()
def dossier(
    recipe: RecipeFile,
    out: Annotated[Path, typer.Option(metavar="OUT.html", help="The dossier to write.")],
    folder: Annotated[Path | None, typer.Argument(metavar="[TEST_DIR]", help=TEST_DIR_HELP)] = None,
    orders: OrdersFile = None,
    truth: TruthFile = None,
    against: Annotated[Path | None, typer.Option(metavar="OLD.recipe", help="Also compare it with this.")] = None,
    min_caught: MinCaught = None,
    max_false_rejects: MaxFalseRejects = None,
    min_auroc: MinAuroc = None,
    confident: Confident = False,
) -> None:
    """Write all the evidence for a recipe version, to print. The exit status is 1 if a criterion is not met."""
    from models.recipe import read_recipe
    from tools.evaluate.comparison import compare
    from tools.evaluate.criteria import Criteria, accepted, results_in_words
    from tools.evaluate.dossier_report import write_dossier
    from tools.evaluate.evaluation import evaluate

    _require_report(out)
    criteria = Criteria.parse(min_caught or (), max_false_rejects, min_auroc, confident)
    if not folder and (orders or truth or against or criteria != Criteria()):
        raise Refusal("These options need captures to test on. Give a TEST_DIR after the recipe.")
    taught, old = read_recipe(recipe), read_recipe(against) if against else None
    evaluation = evaluate(taught, folder, orders, truth) if folder else None
    results = criteria.results(evaluation) if evaluation else []
    comparison = compare(old, taught, evaluation.captures) if old and evaluation else None
    write_dossier(out, taught, recipe.name, evaluation, results, comparison)
    print(*map(printable, [*(results_in_words(results) if results else []), f"Wrote {out}"]), sep="\n")
    raise typer.Exit(not accepted(results))


def _require_report(path: Path | None) -> None:
    if path and path.exists() and (path.is_dir() or path.suffix.lower() not in (".html", ".htm")):
        raise Refusal(f"{path} exists and is not a report. Give a file name that ends in .html.")
