"""Tables as people and spreadsheets save them. What could be read in two ways is refused."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import TypeAlias

from edge.contracts.formulas import unguarded
from edge.orders import workbook
from models.refusal import Refusal

MAX_BYTES = 64 * 2**20
MAX_LINES = 2_000_000
MAX_CELLS = 20_000_000
MAX_CELL_LENGTH = 200  # characters, in the columns that are read
MAX_TITLE_LINES = 100
MAX_TITLE_BYTES = 2**16
DELIMITERS = ",;\t|"

_SAVE_AS_UTF_8 = 'Save the file as "CSV UTF-8".'
COMPLETE_IT = "Complete or remove it, or copy the file again if it is cut off."
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\xad\u200b\u200c\u200d\u200e\u200f\u2060\u202a\u202c\u202d\x1a"))
_KEPT_AS_TEXT = re.compile(r"""="(.*)"|'(\d+)""")  # how exports stop a spreadsheet from dropping zeros
_ROUNDED = re.compile(r"\d([.,]\d+)?E\+(0[4-9]|[1-9]\d)", re.IGNORECASE)
_SMALL_NUMBER = re.compile(r"\d{0,2}([.,]\d+|½)?")
_DECIMALS = re.compile(r"(0|5|25|75)0*")


class TableRefusal(Refusal):
    """Its message may quote cells. `line` alone is safe to log, and is None if the whole file is at fault."""

    def __init__(self, source: str, line: int | None, cause: str) -> None:
        super().__init__(f"{source}, line {line}: {cause}" if line else f"{source}: {cause}")
        self.line = line


class NoHeader(TableRefusal):
    pass


class BadCell(Refusal):
    """Its message quotes the cell in place of `{}`. `unquoted` does not, since a cell might name a patient."""

    def __init__(self, cause: str, cell: str = "") -> None:
        super().__init__(cause.format(f' "{cell}"' if cell.isprintable() else f" {cell!r}"))
        self.unquoted = cause.format("")


Rows: TypeAlias = Iterator[tuple[int, Sequence[str]]]
"""Each row's line, and its cells as they were written."""


@dataclass(frozen=True)
class Table:
    content: bytes
    source: str
    delimiter: str
    names: list[str]
    title: list[list[str]]
    """The lines above the header."""


def table_bytes(path: Path) -> bytes:
    """The file's content, or enough of it for `parse_table` to refuse its size."""
    try:
        with path.open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise TableRefusal(str(path), None, f"{error.strerror}. Give the path of a CSV file or a workbook.") from error


def parse_table(content: bytes, source: str, columns: Sequence[str]) -> Iterator[tuple[int, list[str]]]:
    """Each row's line and its text, maybe empty, in two or more columns.

    Act on the rows only once all are read: a later row can cast doubt on an earlier one.
    """
    for line, row in named_rows(find_table(sheets_of(content, source), source, columns), columns):
        try:
            cells = [*map(cell_text, row)]
        except Refusal as refusal:
            raise TableRefusal(source, line, str(refusal)) from None
        yield line, cells


def sheets_of(content: bytes, source: str, encoding: str = "utf-8") -> dict[str, bytes]:
    """A workbook's sheets by name, or a text file under the name "", in UTF-8 and within the limits."""
    _require_limits(content, source)
    if not content.startswith(workbook.SIGNATURES):
        return {"": content if encoding == "utf-8" else content.decode(encoding, "replace").encode(errors="replace")}
    if (sheets := workbook.sheets_as_csv(content)) is None:
        raise TableRefusal(
            source,
            None,
            "This is no workbook, or it is cut off, locked with a password or too large. "
            'Copy it again, or save it as "CSV UTF-8".',
        )
    for sheet in sheets.values():
        _require_limits(sheet, source)
    return sheets


def find_table(sheets: dict[str, bytes], source: str, columns: Sequence[str], delimiters: str = DELIMITERS) -> Table:
    """The one sheet that has these columns. Other sheets may hold notes."""
    tables = {}
    for name, content in sheets.items():
        with suppress(NoHeader):
            tables[name] = _find_header(content, source, columns, ";" if name else delimiters)
    if len(tables) > 1:
        first, second, *_ = tables
        raise TableRefusal(source, None, f'The sheets "{first}" and "{second}" both hold a table. Keep one.')
    if tables:
        return tables.popitem()[1]
    return _find_header(max(sheets.values(), key=len, default=b""), source, columns, delimiters)


def named_rows(table: Table, required: Sequence[str], optional: Sequence[str] = (), number: str | None = None) -> Rows:
    """The cells in the `required` and then the `optional` columns, which are named as `column_name` spells them.

    `number` names a column in which an unquoted decimal comma must not pass for two cells.
    """
    names, wanted = table.names, [*required, *optional]
    if twice := [name for name in wanted if names.count(name) > 1]:
        raise TableRefusal(table.source, len(table.title) + 1, f'Two columns are named "{twice[0]}". Rename one.')
    pick = itemgetter(*(names.index(name) if name in names else -1 for name in wanted))
    for line, row in enumerate(table.title, 1):
        above = dict(zip(names, map(_plain, row), strict=False))
        if number and all(map(above.get, required)) and _SMALL_NUMBER.fullmatch(above[number]):
            raise TableRefusal(
                table.source, line, "This looks like a row, but is above the header. Move the header up."
            )
    rows = delimited_rows(table.content, table.source, table.delimiter, names, len(table.title) + 1)
    for line, row in _aligned(rows, table, required, number):
        row.append("")  # what an absent optional column holds
        cells = pick(row)
        if column_name(cells[0]) not in required:
            yield line, cells
        elif _names(row)[: len(names)] != names:  # and not the same header again, as in joined files
            raise TableRefusal(table.source, line, "This is a second header, with other columns. Split the file here.")


def text_lines(content: bytes, source: str) -> Iterator[str]:
    """Bytes that are not UTF-8 are kept apart, and matter only in a column that is read."""
    if b"\0" in content:
        raise TableRefusal(source, None, f"This is UTF-16 text or a damaged file. {_SAVE_AS_UTF_8}")
    return _lines(content)


def _lines(content: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", "surrogateescape", newline=None)


def _require_limits(content: bytes, source: str) -> None:
    if (
        len(content) > MAX_BYTES
        or max(content.count(b"\n"), content.count(b"\r")) > MAX_LINES
        or max(content.count(delimiter.encode()) for delimiter in DELIMITERS) > MAX_CELLS
    ):
        limits = f"{MAX_BYTES // 2**20} MiB, {MAX_LINES:,} lines or {MAX_CELLS:,} cells"
        raise TableRefusal(source, None, f"The file is over the limit of {limits}. Split it.")


def _find_header(content: bytes, source: str, required: Sequence[str], delimiters: str) -> Table:
    top = list(islice(text_lines(content[:MAX_TITLE_BYTES], source), MAX_TITLE_LINES + 1))
    line, missing = None, list(required)
    for above in range(len(top)):
        for delimiter in delimiters:
            names = _names(_cells(top[above:], delimiter))
            lacking = [name for name in required if column_name(name) not in names]
            if not lacking:
                return Table(content, source, delimiter, names, [_cells([text], delimiter) for text in top[:above]])
            if len(lacking) < len(missing):
                line, missing = above + 1, lacking
    raise NoHeader(
        source, line, f'No column is named "{missing[0]}". Put a header above the rows: {",".join(required)}'
    )


def _cells(lines: list[str], delimiter: str) -> list[str]:
    return next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))


def delimited_rows(
    content: bytes, source: str, delimiter: str, names: Sequence[str], skip_lines: int
) -> Iterator[tuple[int, list[str]]]:
    """The rows that hold anything, each with the line on which it starts. `names` has one for each column."""
    start = max(skip_lines - 1, 0)  # the header is read too, since a name in it may hold a line break
    lines = islice(text_lines(content, source), start, None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line, unfinished = start + 1, unfinished_line(content)
    try:
        for row in reader:
            end = start + reader.line_num
            # Two stray quotation marks swallow the rows between them.
            if end > line and any("\n" in cell and cell.count(delimiter) >= len(names) - 1 for cell in row):
                raise csv.Error
            if line > skip_lines and any(map(_plain, row)):
                if end == unfinished and any(names[len(row) :]):
                    raise TableRefusal(source, line, f"The file ends in the middle of a row. {COMPLETE_IT}")
                yield line, row
            line = end + 1
    except csv.Error:
        raise TableRefusal(
            source,
            line,
            'A quotation mark (") does not enclose one whole cell. Remove it, or copy the file again if it is cut off.',
        ) from None


def unfinished_line(content: bytes) -> int | None:
    """The last line, if it has no line end."""
    if content.endswith((b"\n", b"\r")):
        return None
    return content.count(b"\n") + content.count(b"\r") - content.count(b"\r\n") + 1


def _aligned(
    rows: Iterator[tuple[int, list[str]]], table: Table, required: Sequence[str], number: str | None
) -> Iterator[tuple[int, list[str]]]:
    """Rows at the header's width. Empty cells at the end may come or go, if no cell can have shifted."""
    source = table.source
    width = len(table.names)
    needed = max(map(table.names.index, required)) + 1
    whole = table.names.index(number) if number and table.delimiter == "," else None
    first_of_width: dict[int, int] = {}
    split: TableRefusal | None = None

    def misaligned(line: int, cells: int, remedy: str) -> TableRefusal:
        return TableRefusal(source, line, f"The header has {width} cells and this row {cells}. {remedy}")

    quote = f"Put a cell that holds {table.delimiter!r} in quotation marks."
    for line, row in rows:
        cells = len(row)
        if cells not in first_of_width:
            first_of_width[cells] = line
        if whole is not None and whole + 1 < cells and _DECIMALS.fullmatch(row[whole + 1]) and row[whole].isdigit():
            units, decimals = row[whole : whole + 2]
            doubt = f'"{units},{decimals}" may be one {number} or two cells. Write {units}.{decimals} if it is one'
            split = split or TableRefusal(source, line, f"{doubt}, and give every row the header's columns.")
            if whole + 1 >= width or not table.names[whole + 1]:
                raise split
        if cells != width:
            if cells > width and any(map(_plain, row[width:])):
                raise misaligned(line, cells, quote)
            if cells < needed:
                raise misaligned(line, cells, COMPLETE_IT)
            row = (row + [""] * width)[:width]
        yield line, row
    if split and set(first_of_width) != {width}:
        raise split
    if needed < width < (widest := max(first_of_width, default=0)) and len(first_of_width) > 1:
        raise misaligned(first_of_width[widest], widest, quote)


def _names(row: list[str]) -> list[str]:
    return [*map(column_name, row)]


@lru_cache(maxsize=256)
def column_name(cell: str) -> str:
    return unicodedata.normalize("NFC", _plain(cell)).casefold().replace("_", " ")


@lru_cache(maxsize=256)
def _plain(cell: str) -> str:
    return " ".join((cell if cell.isprintable() else cell.translate(_INVISIBLE)).split())


@lru_cache(maxsize=4096)  # items and quantities repeat
def cell_text(cell: str) -> str:
    """Of a cell that has to be exact, such as a number."""
    if cell.isascii() and cell.isalnum() and len(cell) <= MAX_CELL_LENGTH:  # as most pouch numbers are
        return cell
    text = unicodedata.normalize("NFC", _plain(cell))
    if len(text) > MAX_CELL_LENGTH:
        raise BadCell(f"A cell is over the limit of {MAX_CELL_LENGTH} characters. Shorten it.")
    if not text.isprintable() or "\ufffd" in text:
        raise BadCell(f"A cell{{}} is not plain UTF-8 text. {_SAVE_AS_UTF_8}", text)
    if _ROUNDED.fullmatch(text):
        raise BadCell("A spreadsheet has rounded a long number{}. Format the column as text and retype it.", text)
    return _as_meant(text)


@lru_cache(maxsize=4096)
def cell_remark(cell: str) -> str:
    """Of a cell that is only shown and searched, such as a name. What cannot be read becomes U+FFFD."""
    text = unicodedata.normalize("NFC", _plain(cell))[:MAX_CELL_LENGTH]
    return _as_meant(text if text.isprintable() else "".join(each if each.isprintable() else "\ufffd" for each in text))


def _as_meant(text: str) -> str:
    return kept[1] or kept[2] or "" if (kept := _KEPT_AS_TEXT.fullmatch(text)) else unguarded(text)
