"""Choosing among teaching captures, telling their forms apart, and handing over those that are not yet files."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeAlias, TypeVar

import tifffile

from hw.images import describe_shape
from models.verdict import Capture

Each = TypeVar("Each")
Form: TypeAlias = tuple[tuple[int, ...], str]
"""The shape and depth of a rig's captures."""


def spread_over(items: Sequence[Each], most: int) -> list[Each]:
    count = min(most, len(items))
    return [items[index * len(items) // count] for index in range(count)]


def form_of(capture: Capture) -> Form:
    return capture.shape, capture.dtype.name


def describe_form(form: Form) -> str:
    shape, depth = form
    return f"{describe_shape(shape)} of {depth.removeprefix('uint')} bits"


def scratch_files(folder: Path, captures: Iterable[Capture]) -> list[Path]:
    """Of grey or colour captures, uncompressed: a PNG takes longer to write and read than its part does to find."""
    folder.mkdir(parents=True, exist_ok=True)
    paths: list[Path] = []
    for number, capture in enumerate(captures):
        paths.append(folder / f"{number:03}.tif")
        tifffile.imwrite(paths[-1], capture.squeeze(), metadata=None)
    return paths
