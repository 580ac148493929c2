"""Choosing among teaching captures, and telling their forms apart."""

from collections.abc import Sequence
from typing import TypeAlias, TypeVar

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
