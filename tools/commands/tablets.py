"""Teaching tablets, and keeping a pouch recipe up with the stock."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hw.whole_file import write_whole
from models.refusal import Refusal

if TYPE_CHECKING:
    from models.recipe import Recipe

app = typer.Typer()
teach = typer.Typer()

Out = Annotated[Path, typer.Option(help="The recipe to write. Its report goes beside it, ending in .html.")]
Existing = Annotated[Path, typer.Argument(metavar="RECIPE", help="A recipe from `teach tablets`.")]


@teach.command()
def tablets(
    library_dir: Annotated[Path, typer.Argument(help="A folder for each item, with captures of one tablet each.")],
    empty: Annotated[Path, typer.Option(help="A folder of captures with no tablet.")],
    out: Out,
) -> None:
    """Teach a pouch recipe from a library of tablets."""
    from tools.teach.pouch import teach_tablets
    from tools.teach.pouch.library import read_folder, read_library, read_names

    _require_writable(out)
    _publish(teach_tablets(read_library(library_dir), read_folder(empty), read_names(library_dir)), out)


@teach.command()
def add(
    recipe: Existing,
    item_dirs: Annotated[list[Path], typer.Argument(help="Folders named by item number, with that item's captures.")],
    out: Out,
    name: Annotated[
        str | None, typer.Option(help="The item's name. Default: from items.csv beside its folder.")
    ] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Forget how a stocked item looked before.")] = False,
    also: Annotated[bool, typer.Option("--also", help="Accept a stocked item's old look as well as this one.")] = False,
) -> None:
    """Add items to a pouch recipe, or teach stocked ones again."""
    from models.recipe import read_recipe
    from tools.teach.pouch import revise
    from tools.teach.pouch.library import read_items, read_names
    from tools.teach.pouch.recipes import stock_of

    _require_writable(out)
    old, library = read_recipe(recipe), read_items(item_dirs)
    again = sorted(stock_of(old).orderable & set(library))
    if (replace and also) or (again and not replace and not also):
        raise Refusal(
            (f"The recipe has {', '.join(again)} already. " if again else "")
            + "Give either --replace to forget the old look, or --also while both suppliers' tablets are in stock."
        )
    if name and len(library) > 1:
        raise Refusal("--name names one item. Give one folder, or list the names in items.csv beside the folders.")
    listed = {
        item: name
        for folder in {each.absolute().parent for each in item_dirs}
        for item, name in read_names(folder).items()
    }
    names = {item: given for item in library if (given := name or listed.get(item))}
    retired = set(stock_of(old).items.tolist()) & set(library) - set(again)
    _publish(revise(old, library, forget=retired.union(again if replace else ()), names=names), out)


@teach.command()
def retire(
    recipe: Existing,
    items: Annotated[list[str], typer.Argument(help="Item numbers.")],
    out: Out,
    forget: Annotated[
        bool, typer.Option("--forget", help="Also forget their looks, once no leftover can turn up.")
    ] = False,
) -> None:
    """Take items out of a pouch recipe. Their leftovers are still recognised, as wrong tablets."""
    from models.recipe import read_recipe
    from tools.teach.pouch import revise

    _require_writable(out)
    _publish(revise(read_recipe(recipe), retire=items, forget=items if forget else ()), out)


def _require_writable(out: Path) -> None:
    if out.is_dir() or out.suffix.lower() == ".html":
        raise Refusal(f"{out} cannot be the recipe. Give --out a file name such as tablets.recipe.")


def _publish(recipe: "Recipe", out: Path) -> None:
    from tools.teach.pouch.report import summary, write_teaching_report

    write_whole(out, recipe.to_bytes())
    write_teaching_report(recipe, report := out.with_suffix(".html"))
    for line in summary(recipe):
        print(line)
    print(f"Wrote {out} (version {recipe.version}) and its report, {report}")
