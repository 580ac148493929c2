"""A library of tablets as folders of captures, and what each capture teaches."""

import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import cv2
import numpy as np

from edge.orders.table import TableRefusal, parse_table, table_bytes
from hw.images import UnreadableImage, find_images, read_image
from models.pouch.arrays import Floats, Polygon
from models.pouch.backdrop import Backdrop
from models.pouch.foreground import BORDER, tablet_chance
from models.pouch.runtime import Graph
from models.pouch.silhouette import area, find_clumps, shape_of
from models.pouch.spectrum import body, clean_spectra, colour_of, sample
from models.pouch.view import View
from models.refusal import Refusal
from models.verdict import Capture, Picture
from tools.teach.sources import Form, describe_form, form_of
from tools.teach.tablets.ensemble import PIXELS
from tools.teach.tablets.tracing import SMALLEST_TABLET

Source: TypeAlias = Path | Capture
Library: TypeAlias = Mapping[str, Sequence[Source]]
"""Captures of one tablet each, by item."""


MOST_ITEMS = 2000
NAMES_FILE = "items.csv"
SECOND_TABLET = 0.35  # of the first's area; anything smaller is a speck
PICTURE_SIDE, PICTURE_SHARE = 64, 0.38  # pixels, and how much of the scene's short side they show


@dataclass(frozen=True)
class Lesson:
    """What one capture says about its tablet."""

    outline: Polygon
    shape: Floats
    colour: Floats
    spectra: Floats
    picture: Picture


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
        library.setdefault(item, []).extend(read_folder(folder))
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
        raise Refusal(f"{error} Teaching needs every capture, so replace or remove this one.") from error
    if form and form_of(capture) != form:
        raise Refusal(
            f"{source if isinstance(source, Path) else 'A capture'} is {describe_form(form_of(capture))}, "
            f"but the empty captures are {describe_form(form)}. Take all captures on one rig, with the same settings."
        )
    return capture


def study(backdrop: Backdrop, network: Graph, view: View, name: str, capture: Capture) -> Lesson | str:
    """A capture's lesson, as the station's own code sees it, or why it has none."""
    scene, _ = backdrop.level(capture)
    outlines = [clump.outline for clump in find_clumps(tablet_chance(network, backdrop, scene), SMALLEST_TABLET)]
    if not outlines:
        return f"{name} shows no tablet"
    outline = outlines[0]
    if any(area(other) > SECOND_TABLET * area(outline) for other in outlines[1:]):
        return f"{name} shows more than one tablet"
    if outline.min() < BORDER or (outline.max(axis=0) > np.array(scene.shape[1::-1]) - 1 - BORDER).any():
        return f"{name} shows a tablet that is partly outside the frame"
    spectra = clean_spectra(*body(scene, outline))
    side = round(max(PICTURE_SHARE * min(scene.shape[:2]), 1.1 * np.ptp(outline, axis=0).max()))
    x, y = ((outline.min(axis=0) + outline.max(axis=0)) / 2 + np.arange(-side // 2, side // 2)[:, None]).astype(int).T
    crop = scene.take(y, axis=0, mode="clip").take(x, axis=1, mode="clip")
    picture = cv2.resize(view.picture(crop), (PICTURE_SIDE, PICTURE_SIDE), interpolation=cv2.INTER_AREA)
    return Lesson(
        outline, shape_of(outline), colour_of(spectra), sample(spectra, PIXELS), np.asarray(picture, np.uint8)
    )
