"""The commands that talk to a running station."""

from collections import Counter
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from edge.commands.access import PASSWORD_VARIABLE, ask_password
from edge.commands.program import printable
from models.refusal import Refusal
from tools.commands import tablets
from tools.commands.files import RecipeFile

if TYPE_CHECKING:
    from tools.remote.client import StationClient

app = typer.Typer()

URL_HELP = "The station's console, such as https://line-1:8443."
UserName = Annotated[
    str,
    typer.Option(metavar="NAME", help=f"Your name on the station. The password is asked, or in {PASSWORD_VARIABLE}."),
]
Trust = Annotated[
    str | None,
    typer.Option(
        metavar="FINGERPRINT",
        envvar="PILLSIGHT_TRUST",
        help="What `pillsight-station https` prints, or a PEM file of the plant's certificate authority.",
    ),
]
Source = Annotated[str, typer.Option("--from", metavar="URL", help=URL_HELP)]
Product = Annotated[str | None, typer.Option(help="Whose images, if the station has several products.")]
Why = Annotated[str | None, typer.Option(help="A note for the audit trail.")]


@app.command()
def pull(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Pull into it again to fetch only what is new.")],
    url: Source,
    user: UserName,
    product: Product = None,
    batch: Annotated[str | None, typer.Option(help="Pull this batch's or lot's kept captures instead.")] = None,
    judged: Annotated[
        bool, typer.Option("--judged", help="Pull what people have judged, and the recipe, for `learn`.")
    ] = False,
    trust: Trust = None,
) -> None:
    """Fetch teaching images, a batch's kept captures or the judged ones from a station."""
    from tools.remote.pull import SET_ASIDE, pull_files, pull_recipe

    if batch and (product or judged):
        raise Refusal(f"Give either {'--judged' if judged else '--product'} or --batch.")
    with _station(url, user, trust) as station:
        source = "captures" if batch else "judged" if judged else "teaching"
        listing = station.get(f"/api/{source}", batch=batch, product=product)
        pulled = pull_files(station, listing, folder)
        running = pull_recipe(station, listing["product"], folder) if judged else None
    counts = Counter(name.partition("/")[0] for name in pulled.names)
    _say(f"{folder} has the {listing['subject']}: {pulled.fetched:,} fetched now.")
    for label, count in sorted(counts.items()):
        _say(f"  {label}: {count:,}")
    if pulled.set_aside:
        _say(f"Moved {pulled.set_aside:,} that the station no longer has to {folder / SET_ASIDE}.")
    if running:
        _advise_learning(listing, running, url, trust)
    elif name := listing.get("product"):
        of_tablets = f'tablets "{folder / "library"}" --empty "{folder / "empty"}"'
        teach = of_tablets if "library" in counts else f'part "{folder / "good"}"'
        _say("Next:")
        _say(f'  pillsight teach {teach} --out "{name}.recipe"')
        _say(f"  {_deploy_command(Path(f'{name}.recipe'), name, url, trust)}")


@app.command()
def stock(
    item: Annotated[str, typer.Argument(help="The item number under which its tablets were captured in Set-up.")],
    url: Source,
    user: UserName,
    out: tablets.Out,
    name: Annotated[str | None, typer.Option(help="The item's name, as reviews should show it.")] = None,
    replace: Annotated[bool, typer.Option("--replace", help="As for `teach add`.")] = False,
    also: Annotated[bool, typer.Option("--also", help="As for `teach add`.")] = False,
    product: Product = None,
    trust: Trust = None,
) -> None:
    """Teach a new generic: fetch its captures and the station's recipe, and write that recipe with the item added."""
    from tempfile import TemporaryDirectory

    from tools.remote.pull import pull_item

    with TemporaryDirectory() as scratch:
        with _station(url, user, trust) as station:
            listing = station.get("/api/teaching", product=product)
            recipe, captures = pull_item(station, listing, item, Path(scratch))
        tablets.add(recipe, [captures], out, name, replace, also)
    _say("An engineer puts it in use with:")
    _say(f"  {_deploy_command(out, listing['product'], url, trust)}")


@app.command()
def deploy(
    recipe: RecipeFile,
    url: Annotated[str, typer.Option("--to", metavar="URL", help=URL_HELP)],
    user: UserName,
    name: Annotated[str | None, typer.Option(help="The product. Default: the file's name.")] = None,
    anyway: Annotated[bool, typer.Option("--anyway", help="Also if it lacks an item that is on order.")] = False,
    why: Why = None,
    trust: Trust = None,
) -> None:
    """Upload a recipe. The station checks it and switches to it, or refuses it and keeps the one it has."""
    from models.recipe import read_recipe

    read_recipe(recipe)  # a wrong file is refused before anyone types a password
    with _station(url, user, trust) as station:
        fields = {"name": name or recipe.stem, "anyway": "true" if anyway else None, "why": why}
        _say(station.upload("/api/recipes", recipe.read_bytes(), **fields)["message"])


@app.command()
def rollback(
    url: Annotated[str, typer.Option("--on", metavar="URL", help=URL_HELP)],
    user: UserName,
    why: Why = None,
    trust: Trust = None,
) -> None:
    """Put a station back on the recipe that it ran before this one."""
    with _station(url, user, trust) as station:
        _say(station.post("/api/recipes/rollback", why=why)["message"])


def _station(url: str, user: str, trust: str | None) -> AbstractContextManager["StationClient"]:
    from tools.remote.client import logged_in

    return logged_in(url, user, partial(ask_password, user), trust)


def _advise_learning(listing: dict[str, Any], running: Path, url: str, trust: str | None) -> None:
    if listing["overruling"]:
        _say(
            f"Left out {listing['overruling']:,} that were accepted against a finding. "
            "Where the finding was false, a pharmacist can mark the pouch as good, under Rejects."
        )
    if not listing["files"]:
        _say("Nothing is there to learn from. Mark some parts under Rejects, or decide some pouches under Review.")
        return
    folder, new = running.parent, Path(f"{listing['product']}.recipe")
    tables = "".join(f' --{table} "{folder / table}.csv"' for table in ("orders", "truth") if listing[table])
    _say("Next:")
    _say(f'  pillsight learn "{running}" "{folder}"{tables} --out "{new}"')
    _say(f'  pillsight compare "{running}" "{new}" OTHER_CAPTURES --report comparison.html')
    _say(f"  {_deploy_command(new, listing['product'], url, trust)}")


def _deploy_command(recipe: Path, product: str, url: str, trust: str | None) -> str:
    options = {"name": product != recipe.stem and product, "to": url, "trust": trust, "user": "NAME"}
    return " ".join(
        [f'pillsight deploy "{recipe}"', *(f'--{key} "{value}"' for key, value in options.items() if value)]
    )


def _say(text: str) -> None:
    print(printable(text))
