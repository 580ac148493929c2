"""Brings a folder into step with images on a station. Only what it lacks is fetched, and nothing is deleted."""

import json
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any
from urllib.parse import quote

from hw.whole_file import write_whole
from models.refusal import Refusal
from tools.progress import progress
from tools.remote.client import StationClient

MEMORY = ".pulled.json"
TABLES = ("orders", "truth")
SET_ASIDE = ".discarded"  # hidden, so that teaching does not see it


@dataclass(frozen=True)
class Pulled:
    names: list[str]
    fetched: int
    set_aside: int


def pull_files(client: StationClient, listing: dict[str, Any], folder: Path) -> Pulled:
    names = [file["name"] for file in listing["files"]]
    if not all(map(_stays_inside, names)):
        raise Refusal("The station lists a file that would lie outside the folder. Nothing was pulled.")
    earlier = _pulled_before(folder, listing["subject"])
    gone = [name for name in earlier - set(names) if _stays_inside(name) and (folder / name).exists()]
    for name in gone:  # someone discarded them on the station, so they must not be taught
        (folder / SET_ASIDE / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).replace(folder / SET_ASIDE / name)
        if not any((folder / name).parent.iterdir()):
            (folder / name).parent.rmdir()
    write_whole(folder / MEMORY, json.dumps({"subject": listing["subject"], "names": names}).encode())
    wanted = [file for file in listing["files"] if _size(folder / file["name"]) != file["size"]]
    fetched = 0
    for file in progress(wanted, "Pulling"):
        if (content := client.download(f"/api/files/{quote(file['place'])}")) is not None:
            write_whole(folder / file["name"], content)
            fetched += 1
    for table in TABLES:
        if listing.get(table):
            write_whole(folder / f"{table}.csv", listing[table].encode())
    return Pulled(names, fetched, len(gone))


def pull_item(client: StationClient, listing: dict[str, Any], item: str, folder: Path) -> tuple[Path, Path]:
    """The product's recipe file, and the folder of this item's captures."""
    product = listing["product"]
    files = [each for each in listing["files"] if each["name"].startswith(f"library/{item}/")]
    if not files:
        raise Refusal(f"The station has no captures of item {item} for {product}. Capture a few in Set-up.")
    pull_files(client, listing | {"files": files}, folder)
    return pull_recipe(client, product, folder), folder / "library" / item


def pull_recipe(client: StationClient, product: str, folder: Path) -> Path:
    """The product's version that was used last."""
    if (recipe := client.download(f"/api/recipes/{quote(product)}.recipe")) is None:
        raise Refusal(f"The station has no recipe of {product} to add to. Pull its captures, and teach a first one.")
    write_whole(folder / "running.recipe", recipe)
    return folder / "running.recipe"


def _pulled_before(folder: Path, subject: str) -> set[str]:
    if not (folder / MEMORY).exists():
        if own := next((table for table in TABLES if (folder / f"{table}.csv").exists()), None):
            raise Refusal(f"{folder} has its own {own}.csv. Choose a new folder.")
        return set()
    memory = json.loads((folder / MEMORY).read_bytes())
    if memory["subject"] != subject:
        raise Refusal(f"{folder} holds the {memory['subject']}. Choose another folder for the {subject}.")
    return set(memory["names"])


def _stays_inside(name: str) -> bool:
    path = PureWindowsPath(name)  # which knows both kinds of slash, and drives
    return not path.anchor and ".." not in path.parts


def _size(path: Path) -> int | None:
    return path.stat().st_size if path.exists() else None
