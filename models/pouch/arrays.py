"""The array types of this package, and how a dataclass of arrays is kept in a recipe."""

from dataclasses import fields
from typing import Any, TypeAlias, TypeVar

from numpy.typing import NDArray

from models.recipe import Recipe, array_bytes

Floats: TypeAlias = NDArray[Any]
Indices: TypeAlias = NDArray[Any]

Mask: TypeAlias = NDArray[Any]
"""Height × width, 1 inside and 0 outside."""

Scene: TypeAlias = NDArray[Any]
"""A capture at the working size under the teaching light: height × width × bands, float32, about 1 for white."""

Polygon: TypeAlias = NDArray[Any]
"""Points × (x, y) in a scene, float32, about a pixel apart except along a cut."""

Table = TypeVar("Table")


def members(*tables: Any) -> dict[str, bytes]:
    return {
        _member(type(table), field.name): array_bytes(getattr(table, field.name))
        for table in tables
        for field in fields(table)
    }


def stored(kind: type[Table], recipe: Recipe) -> Table:
    return kind(*(recipe.array(_member(kind, field.name)) for field in fields(kind)))  # type: ignore[arg-type]


def _member(kind: type, name: str) -> str:
    return f"{kind.__name__.lower()}/{name}.npy"
