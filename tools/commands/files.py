"""The commands that work on image files."""

from pathlib import Path
from typing import Annotated

import typer

from edge.commands.program import printable
from models.refusal import Refusal

app = typer.Typer()

RecipeFile = Annotated[Path, typer.Argument(metavar="RECIPE", help="A file that `pillsight teach` wrote.")]
OrdersFile = Annotated[
    Path | None, typer.Option(metavar="ORDERS.csv", help="Columns pouch, item, quantity. A file's stem is its pouch.")
]


@app.command()
def samples(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to make capsules/, tablets/ and pouches/.")],
    seed: Annotated[int, typer.Option(min=0, help="Another seed gives other products.")] = 0,
) -> None:
    """Write simulated capsules, tablets and pouches, to try the other commands on."""
    from tools.demo.samples import write_samples

    commands = write_samples(folder, seed)
    print("Wrote simulated capsules, tablets and pouches. Try:", *map(printable, commands), sep="\n  ")


@app.command()
def inspect(
    recipe: RecipeFile,
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Images, or folders to search for them.")],
    orders: OrdersFile = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object for each capture.")] = False,
    save_rejects: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save each reject here, with its defects marked.")
    ] = None,
    barcodes: Annotated[
        bool, typer.Option("--barcodes", help="Find each pouch by its label, as the station does.")
    ] = False,
    label: Annotated[
        str | None, typer.Option(metavar="FIELD", help="The field that Set-up, Label shows, such as DataMatrix:1/4.")
    ] = None,
    layouts: Annotated[
        Path | None, typer.Option(metavar="STATION.toml", help="Read the orders by this file's order_files.")
    ] = None,
) -> None:
    """Pass or reject each capture. The exit status is 1 if any is rejected."""
    from tools.evaluate.listing import list_verdicts

    if (barcodes or label or layouts) and not orders:
        raise Refusal("--barcodes, --label and --layouts are about orders. Add --orders ORDERS.csv.")
    if list_verdicts(recipe, paths, orders, as_json, save_rejects, barcodes or bool(label), label, layouts):
        raise typer.Exit(1)
