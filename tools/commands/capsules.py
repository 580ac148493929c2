"""Commands that make capsule recipes."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()
teach = typer.Typer()

RATE_HELP = "The share of good capsules that may be rejected, such as 0.005."


@teach.command()
def capsule(
    good_dir: Annotated[Path, typer.Argument(help="Captures of good capsules, one in each: 20 at least, better 100.")],
    out: Annotated[Path, typer.Option(help="The recipe to write.")],
    false_reject_rate: Annotated[float | None, typer.Option(help=f"{RATE_HELP}  [default: 0.03]")] = None,
    weights: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Holds ResNet-18's model.safetensors, in place of the hub.")
    ] = None,
    print_only: Annotated[
        bool,
        typer.Option("--print-only", help="Use no pretrained filters, and look for no cracks, scratches or dents."),
    ] = False,
) -> None:
    """Teach a capsule product from a folder of good capsules."""
    from tools.teach.capsule.commands import teach_folder

    teach_folder(good_dir, out, false_reject_rate, weights, print_only)


@app.command()
def tune(
    recipe: Annotated[Path, typer.Argument(help="A capsule recipe.")],
    test_dir: Annotated[
        Path | None, typer.Argument(help="good/ and a folder for each defect, to show what each rate catches.")
    ] = None,
    false_reject_rate: Annotated[float | None, typer.Option(help=RATE_HELP)] = None,
    out: Annotated[Path | None, typer.Option(help="Write the recipe at that rate here.")] = None,
) -> None:
    """Show a capsule recipe's trade-off, or write it at another false-reject rate without teaching again."""
    from tools.teach.capsule.commands import tune_recipe

    tune_recipe(recipe, test_dir, false_reject_rate, out)
