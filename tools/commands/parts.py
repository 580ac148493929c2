"""Commands that make capsule and tablet recipes."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()
teach = typer.Typer()

RATE_HELP = "The share of good parts that may be rejected, such as 0.005."
MmPerPx = Annotated[float | None, typer.Option(help="The captures' scale, so that defects have sizes in millimetres.")]
LengthMm = Annotated[float | None, typer.Option(help="The part's length, from which the scale follows.")]


@teach.command("capsule", help="The same as `teach part`.")
@teach.command()
def part(
    good_dir: Annotated[Path, typer.Argument(help="Captures of good parts, one in each: 20 at least, better 100.")],
    out: Annotated[Path, typer.Option(help="The recipe to write.")],
    false_reject_rate: Annotated[float | None, typer.Option(help=RATE_HELP, show_default="0.015")] = None,
    mm_per_px: MmPerPx = None,
    length_mm: LengthMm = None,
    weights: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Holds ResNet-18's model.safetensors, in place of the hub.")
    ] = None,
    print_only: Annotated[
        bool,
        typer.Option("--print-only", help="Use no pretrained filters, and look for no cracks, scratches or dents."),
    ] = False,
    int8: Annotated[
        bool, typer.Option("--int8", help="Quantise the filters, for a station whose cores have int8 dot products.")
    ] = False,
) -> None:
    """Teach a capsule, tablet or softgel from a folder of good ones."""
    from tools.teach.part.commands import Scale, teach_folder

    teach_folder(good_dir, out, false_reject_rate, Scale(mm_per_px, length_mm), weights, print_only, int8)


@app.command()
def tune(
    recipe: Annotated[Path, typer.Argument(help="A capsule or tablet recipe.")],
    test_dir: Annotated[
        Path | None, typer.Argument(help="good/ and a folder for each defect, to show what each setting catches.")
    ] = None,
    false_reject_rate: Annotated[float | None, typer.Option(help=RATE_HELP)] = None,
    major_rate: Annotated[float | None, typer.Option(help="The same, for major defects alone.")] = None,
    minor_rate: Annotated[float | None, typer.Option(help="The same, for minor defects alone.")] = None,
    major_mm: Annotated[float | None, typer.Option(help="Pass major defects that are smaller than this.")] = None,
    minor_mm: Annotated[float | None, typer.Option(help="Pass minor defects that are smaller than this.")] = None,
    mm_per_px: MmPerPx = None,
    length_mm: LengthMm = None,
    out: Annotated[Path | None, typer.Option(help="Write the recipe with these settings here.")] = None,
) -> None:
    """Show what a recipe's major and minor limits trade, or write it with others. Critical limits never move."""
    from tools.teach.part.commands import Scale, tune_recipe

    scale = Scale(mm_per_px, length_mm)
    tune_recipe(
        recipe,
        test_dir,
        false_reject_rate,
        {"major": major_rate, "minor": minor_rate},
        {"major": major_mm, "minor": minor_mm},
        scale,
        out,
    )
