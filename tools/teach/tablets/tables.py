"""Dataclasses whose fields are arrays with one row for each appearance."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from models.pouch.arrays import Indices, Table


def rows_of(table: Table, rows: Indices) -> Table:
    return type(table)(*(column[rows] for column in _columns(table)))


def joined(tables: Sequence[Table]) -> Table:
    return type(tables[0])(*map(np.concatenate, zip(*map(_columns, tables), strict=True)))


def _columns(table: Any) -> list[Indices]:
    return [getattr(table, field.name) for field in fields(table)]
