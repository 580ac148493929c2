"""Tables: dataclasses of arrays, which a recipe keeps as one member for each field."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import numpy as np

from models.arrays import Indices
from models.recipe import Recipe, array_bytes

Table = TypeVar("Table")
_SHARED: WeakValueDictionary[tuple[type, str], Any] = WeakValueDictionary()


def members(*tables: Any) -> dict[str, bytes]:
    return {
        _member(type(table), field.name): array_bytes(getattr(table, field.name))
        for table in tables
        for field in fields(table)
    }


def with_tables(recipe: Recipe, *tables: Any) -> Recipe:
    return Recipe(recipe.manifest, {**recipe.members, **members(*tables)})


def stored(kind: type[Table], recipe: Recipe) -> Table:
    return kind(*(recipe.array(_member(kind, field.name)) for field in fields(kind)))  # type: ignore[arg-type]


def shared(kind: type[Table], recipe: Recipe) -> Table:
    """As `stored`, but one copy serves every thread that inspects, so none may change it."""
    table: Table = _SHARED.get(key := (kind, recipe.version)) or _SHARED.setdefault(key, stored(kind, recipe))
    return table


def rows_of(table: Table, rows: Indices) -> Table:
    return type(table)(*(column[rows] for column in _columns(table)))


def joined(tables: Sequence[Table]) -> Table:
    return type(tables[0])(*map(np.concatenate, zip(*map(_columns, tables), strict=True)))


def _columns(table: Any) -> list[Indices]:
    return [getattr(table, field.name) for field in fields(table)]


def _member(kind: type, name: str) -> str:
    return f"{kind.__name__.lower()}/{name}.npy"
