"""A library of tablets, as folders of captures."""

import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

from edge.orders.table import TableRefusal, parse_table, table_bytes
from hw.images import UnreadableImage, find_images, read_image
from models.refusal import Refusal
from models.verdict import Capture
from tools.teach.sources import Form, describe_form, form_of

Source: TypeAlias = Path | Capture
Library: TypeAlias = Mapping[str, Sequence[Source]]
"""Captures of one tablet each, by item."""

MOST_ITEMS = 2000
NAMES_FILE = "items.csv"


class Unusable(Exception):
    """Why a capture teaches nothing, to follow its name: "shows no tablet"."""


def read_library(folder: Path) -> dict[str, list[Path]]:
    """One folder for each item, named by its item number."""
    if not folder.is_dir():
        raise Refusal(f"{folder} is not a folder. Give the library: a folder for each item, with its captures inside.")
    items = [each for each in sorted(folder.iterdir()) if each.is_dir() and not each.name.startswith((".", "__MACOSX"))]
    if not items:
        raise Refusal(f"{folder} has no folders. Put each item's captures in a folder named by its item number.")
    if (inner := folder / "library").is_dir():
        raise Refusal(f"{folder} holds a library, and is not one. Give {inner}.")
    return read_items(items)


def read_items(folders: Sequence[Path]) -> dict[str, list[Path]]:
    library: dict[str, list[Path]] = {}
    for folder in folders:
        item = unicodedata.normalize("NFC", folder.absolute().name).strip()
        library.setdefault(item, []).extend(find_images(folder) if folder.is_dir() else read_folder(folder))
    return library


def read_folder(folder: Path) -> list[Path]:
    if not folder.is_dir() or not (captures := find_images(folder)):
        raise Refusal(f"{folder} holds no captures. Give a folder of PNG, JPEG, BMP or TIFF files.")
    return captures


def read_names(folder: Path) -> dict[str, str]:
    """The names in a library's optional list of items."""
    names: dict[str, str] = {}
    for path in folder.iterdir():
        if path.name.casefold() == NAMES_FILE:
            for line, (item, name) in parse_table(table_bytes(path), str(path), ("item", "name")):
                if name and names.setdefault(item, name) != name:
                    raise TableRefusal(str(path), line, f'Item "{item}" has another name above. Keep one row for it.')
    return names


def load(source: Source, form: Form | None = None) -> Capture:
    try:
        capture = read_image(source) if isinstance(source, Path) else source
    except UnreadableImage as error:
        raise Unusable("cannot be read as an image") from error
    if form and form_of(capture) != form:
        raise Unusable(f"is {describe_form(form_of(capture))}, but the rig's captures are {describe_form(form)}")
    return capture


def name_of(folder: str, sources: Sequence[Source], index: int) -> str:
    return f"{folder}/{source.name if isinstance(source := sources[index], Path) else index + 1}"
