"""The commands that work on image files."""

import json
from pathlib import Path
from typing import Annotated

import typer

from edge.commands.program import printable
from models.refusal import Refusal
from tools.commands.tuning import tune_process

app = typer.Typer()

RecipeFile = Annotated[Path, typer.Argument(metavar="RECIPE", help="A file that `pillsight teach` wrote.")]
OrdersFile = Annotated[
    Path | None, typer.Option(metavar="ORDERS.csv", help="Columns pouch, item, quantity. A file's stem is its pouch.")
]


@app.command()
def samples(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to make capsules/ and pouches/.")],
    seed: Annotated[int, typer.Option(min=0, help="Another seed gives other products.")] = 0,
) -> None:
    """Write simulated capsules and pouches, to try the other commands on."""
    from tools.demo.samples import write_samples

    commands = write_samples(folder, seed)
    print("Wrote simulated capsules and pouches. Try:", *map(printable, commands), sep="\n  ")


@app.command()
def inspect(
    recipe: RecipeFile,
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Images, or folders to search for them.")],
    orders: OrdersFile = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object for each capture.")] = False,
    save_rejects: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save each reject here, with its defects marked.")
    ] = None,
) -> None:
    """Pass or reject each capture. The exit status is 1 if any is rejected."""
    tune_process()
    from tools.evaluate.listing import list_verdicts

    if list_verdicts(recipe, paths, orders, as_json, save_rejects):
        raise typer.Exit(1)


@app.command()
def evaluate(
    recipe: RecipeFile,
    folder: Annotated[
        Path, typer.Argument(metavar="TEST_DIR", help="Holds good/ and a folder for each defect, unless --truth says.")
    ],
    orders: OrdersFile = None,
    truth: Annotated[
        Path | None, typer.Option(metavar="TRUTH.csv", help='Columns pouch, error. A right pouch has "none".')
    ] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="OUT.html", help="Write a report with plots and marked pictures.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
) -> None:
    """Measure a recipe on captures whose truth is known."""
    tune_process()
    from models.recipe import read_recipe
    from tools.evaluate.evaluation import evaluate, summary

    if report and report.exists() and (report.is_dir() or report.suffix.lower() not in (".html", ".htm")):
        raise Refusal(f"{report} exists and is not a report. Give --report a file name that ends in .html.")
    taught = read_recipe(recipe)
    evaluation = evaluate(taught, folder, orders, truth)
    print(json.dumps(evaluation.as_json()) if as_json else summary(evaluation), flush=True)
    if report:
        from tools.evaluate.report import write_evaluation_report

        write_evaluation_report(report, evaluation, taught, recipe.name, folder)
        typer.echo(f"Wrote {report}", err=True)
