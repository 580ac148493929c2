"""The `[[order_files]]` sections: how to read the files that a packer or a pharmacy system writes."""

import re
from pathlib import Path
from typing import Annotated, Literal, TypeAlias

import tomli
from pydantic import Field, ValidationError, field_validator, model_validator

from hw.settings import Settings
from models.refusal import Refusal

Action: TypeAlias = Literal["new", "replace", "cancel"]
Column: TypeAlias = str | int
"""Its name in the header, its number in a headerless file, or its characters in a fixed-width file, as "9-14"."""


class Columns(Settings):
    """Where each fact stands. No other column is read."""

    pouch: Column = "pouch"
    item: Column = "item"
    quantity: Column = "quantity"
    action: Column | None = None
    date: Column | None = None
    strip: Column | None = None
    """Where numbers restart, a pouch is its number with its date or its strip."""

    lot: Column | None = None
    patient: Column | list[Column] = []
    ward: Column | list[Column] = []
    dose_time: Column | list[Column] = []

    def of(self, fact: str) -> list[Column]:
        columns = getattr(self, fact)
        return columns if isinstance(columns, list) else [] if columns is None else [columns]


class OrderLayout(Settings):
    names: str = "*"
    """The file names that it is for, with * and ? as in a shell."""

    format: Literal["header", "headerless", "fixed"] = "header"
    columns: Columns = Field(default_factory=Columns)
    width: Annotated[int, Field(ge=3, le=10_000)] | None = None
    """Of every row: cells in a headerless file, characters in a fixed-width one. It shows a row that has shifted."""

    trimmed: bool = False
    delimiter: Annotated[str, Field(pattern=r'^[^\w"\r\n]$')] | None = None
    encoding: str = "utf-8"
    sheet: str | None = None
    skip_lines: Annotated[int, Field(ge=0, le=100)] = 0
    trailer: Annotated[str, Field(min_length=1)] | None = None
    date_order: Literal["ymd", "dmy", "mdy"] | None = None
    quantity_divisor: Annotated[int, Field(ge=1, le=10**6)] = 1
    add_repeated_items: bool = False
    actions: dict[str, Action] = {}

    @field_validator("encoding")
    @classmethod
    def _is_an_encoding(cls, encoding: str) -> str:
        try:
            b"0000".decode(encoding, "replace")
        except (LookupError, UnicodeError):
            raise ValueError('Name a text encoding, such as "cp1252" or "utf-16"') from None
        return encoding

    @model_validator(mode="after")
    def _fits_its_format(self) -> "OrderLayout":
        if self.columns.date is not None and self.columns.strip is not None:
            raise ValueError("Map either date or strip, whichever the label shows")
        if self.format != "header" and self.width is None:
            raise ValueError(f"Give width, the number of {'characters' if self.format == 'fixed' else 'cells'} a row")
        if self.format == "headerless" and self.delimiter is None:
            raise ValueError('Give delimiter, such as ";"')
        for key in _UNUSED[self.format] & self.model_fields_set:
            if getattr(self, key) != OrderLayout.model_fields[key].default:
                raise ValueError(f'{key} has no use with format = "{self.format}". Remove it, or set the format')
        for fact in Columns.model_fields:
            if not all(map(self._is_a_column, self.columns.of(fact))):
                raise ValueError(f"columns.{fact} must be {_COLUMN_FORMS[self.format].format(self.width)}")
        if len({str(self.columns.of(fact)).casefold() for fact in ("pouch", "item", "quantity")}) < 3:
            raise ValueError("Give pouch, item and quantity a column each")
        return self

    def _is_a_column(self, column: Column) -> bool:
        if self.width is None:
            return isinstance(column, str) and bool(column.strip())
        if self.format == "headerless":
            return isinstance(column, int) and 1 <= column <= self.width
        span = re.fullmatch(r"(\d{1,5})(?:-(\d{1,5}))?", str(column))
        return span is not None and 1 <= int(span[1]) <= int(span[2] or span[1]) <= self.width


def read_layouts(path: Path) -> list[OrderLayout]:
    """From a station's configuration, or from a file that has only these sections."""
    try:
        sections = tomli.loads(path.read_text(encoding="utf-8-sig"))["order_files"]
        return [OrderLayout.model_validate(section) for section in sections]
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(map(str, ("order_files", *problem["loc"])))
        raise Refusal(f"{path}: {key}: {problem['msg'].removeprefix('Value error, ')}.") from error
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise Refusal(f"{path} is no TOML file with [[order_files]] ({error}). Give the station's file.") from error


_UNUSED = {
    "header": {"width", "trimmed", "skip_lines"},
    "headerless": {"trimmed", "sheet"},
    "fixed": {"delimiter", "sheet"},
}
_COLUMN_FORMS = {
    "header": "a name in the header, in quotation marks",
    "headerless": "a column's number, from 1 to {}",
    "fixed": 'its first and last character, such as "9-14", from 1 to {}',
}
