"""Teaching tablets, and keeping a pouch recipe up with the stock."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from edge.commands.program import printable
from hw.whole_file import write_whole
from models.refusal import Refusal

if TYPE_CHECKING:
    from models.history import Action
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
    library, empties = read_library(library_dir), read_folder(empty)
    _publish(teach_tablets(library, empties, read_names(library_dir)), out, "teach", None, library, empties)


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
    _publish(
        revise(old, library, forget=retired.union(again if replace else ()), names=names), out, "add", old, library
    )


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
    old = read_recipe(recipe)
    _publish(revise(old, retire=items, forget=items if forget else ()), out, "retire", old, {})


@app.command()
def certify(recipe: Existing, out: Out) -> None:
    """Measure every item of a pouch recipe for its certificate. Teaching measures 30."""
    from models.recipe import read_recipe
    from tools.teach.authorship import with_step
    from tools.teach.pouch.certificate import certified
    from tools.teach.pouch.recipes import stock_of

    _require_writable(out)
    old = read_recipe(recipe)
    _write(with_step(certified(old, most_items=len(stock_of(old).items)), "certify", old), out)


@app.command()
def clash(
    recipe: Existing,
    item_dirs: Annotated[list[Path], typer.Argument(help="Folders named by item number, with that item's captures.")],
) -> None:
    """Check candidates against the stock without adding them. The exit status is 1 if any clashes."""
    from models.recipe import read_recipe
    from tools.teach.pouch.clashes import check_candidates
    from tools.teach.pouch.library import read_items

    stocked = read_recipe(recipe)
    candidates = list(check_candidates(stocked, read_items(item_dirs)))
    for candidate in candidates:
        print(*map(printable, candidate.in_words(stocked.manifest.item_names)), sep="\n")
    raise typer.Exit(any(candidate.clashes for candidate in candidates))


def _require_writable(out: Path) -> None:
    if out.is_dir() or out.suffix.lower() == ".html":
        raise Refusal(f"{out} cannot be the recipe. Give --out a file name such as tablets.recipe.")


def _publish(
    recipe: "Recipe",
    out: Path,
    action: "Action",
    parent: "Recipe | None",
    added: dict[str, list[Path]],
    empties: Sequence[Path] = (),
) -> None:
    from tools.teach.authorship import with_step
    from tools.teach.pouch.certificate import certified

    labels = {file: item for item, files in added.items() for file in files} | dict.fromkeys(empties, "empty")
    _write(with_step(certified(recipe, added, empties), action, parent, labels), out)


def _write(recipe: "Recipe", out: Path) -> None:
    from tools.teach.pouch.report import summary, write_teaching_report

    write_whole(out, recipe.to_bytes())
    write_teaching_report(recipe, report := out.with_suffix(".html"))
    for line in summary(recipe):
        print(line)
    print(f"Wrote {out} (version {recipe.version}) and its report, {report}")
