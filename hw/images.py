"""Captures as files."""

from pathlib import Path
from typing import Any, TypeAlias

import cv2
import numpy as np
import tifffile
from numpy.typing import NDArray

Pixels: TypeAlias = NDArray[Any]
"""Height × width × bands, uint8 or uint16. Colour is red, green, blue."""

SUFFIXES = {".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff"}


class UnreadableImage(Exception):
    """The message gives the cause."""


def find_images(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.suffix.lower() in SUFFIXES)


def read_image(path: Path) -> Pixels:
    if path.suffix.lower() in (".tif", ".tiff"):
        return np.ascontiguousarray(np.moveaxis(tifffile.imread(path), 0, -1))
    pixels = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR)
    if pixels is None:
        raise UnreadableImage(f"{path} is not an image")
    return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB)


def write_image(stem: Path, pixels: Pixels) -> Path:
    """Save without loss, as PNG if grey or colour and as multi-page TIFF if not. Returns the file."""
    stem.parent.mkdir(parents=True, exist_ok=True)
    if pixels.shape[2] == 3:
        path = stem.with_name(f"{stem.name}.png")
        path.write_bytes(cv2.imencode(".png", cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR))[1].tobytes())
    else:
        path = stem.with_name(f"{stem.name}.tif")
        tifffile.imwrite(path, np.moveaxis(pixels, -1, 0), photometric="minisblack")
    return path
