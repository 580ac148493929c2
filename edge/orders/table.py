"""CSV tables as people and spreadsheets save them. What could be read in two ways is refused."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from operator import itemgetter
from pathlib import Path

from models.refusal import Refusal

MAX_BYTES = 64 * 2**20
MAX_LINES = 2_000_000
MAX_CELLS = 20_000_000
MAX_CELL_LENGTH = 200  # characters, in the columns that are read
MAX_TITLE_LINES = 100
MAX_TITLE_BYTES = 2**16
DELIMITERS = ",;\t|"

_SAVE_AS_UTF_8 = 'Save the file as "CSV UTF-8".'
_COMPLETE_IT = "Complete or remove it, or copy the file again if it is cut off."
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


@dataclass(frozen=True)
class _Header:
    delimiter: str
    names: list[str]
    title: list[list[str]]


def table_bytes(path: Path) -> bytes:
    """The file's content, or enough of it for `parse_table` to refuse its size."""
    try:
        with path.open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise TableRefusal(str(path), None, f"{error.strerror}. Give the path of a CSV file.") from error


def parse_table(
    content: bytes, source: str, required: Sequence[str], optional: Sequence[str] = (), number: str | None = None
) -> Iterator[tuple[int, list[str]]]:
    """Each row's line and its cells, maybe empty, in the two or more `required` and then the `optional` columns.

    `number` names a column in which an unquoted decimal comma must not pass for two cells.
    Act on the rows only once all are read: a later row can cast doubt on an earlier one.
    """
    header = _find_header(content, source, required)
    wanted = [*required, *optional]
    if twice := [name for name in wanted if header.names.count(name) > 1]:
        raise TableRefusal(source, len(header.title) + 1, f'Two columns are named "{twice[0]}". Rename one.')
    pick = itemgetter(*(header.names.index(name) if name in header.names else -1 for name in wanted))
    for line, row in enumerate(header.title, 1):
        above = dict(zip(header.names, map(_plain, row), strict=False))
        if number and all(map(above.get, required)) and _SMALL_NUMBER.fullmatch(above[number]):
            raise TableRefusal(source, line, "This looks like a row, but is above the header. Move the header up.")
    for line, row in _aligned(_rows(content, source, header), source, header, required, number):
        row.append("")  # what an absent optional column holds
        try:
            cells = [*map(_text, pick(row))]
        except Refusal as refusal:
            raise TableRefusal(source, line, str(refusal)) from None
        if cells[0].casefold() != wanted[0] or _names(row)[: len(header.names)] != header.names:
            yield line, cells  # and not the header again, as in joined files


def _lines(content: bytes) -> Iterator[str]:
    """Bytes that are not UTF-8 are kept apart, and matter only in a column that is read."""
    return io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", "surrogateescape", newline=None)


def _find_header(content: bytes, source: str, required: Sequence[str]) -> _Header:
    if (
        len(content) > MAX_BYTES
        or max(content.count(b"\n"), content.count(b"\r")) > MAX_LINES
        or max(content.count(delimiter.encode()) for delimiter in DELIMITERS) > MAX_CELLS
    ):
        limits = f"{MAX_BYTES // 2**20} MiB, {MAX_LINES:,} lines or {MAX_CELLS:,} cells"
        raise TableRefusal(source, None, f"The file is over the limit of {limits}. Split it.")
    if b"\0" in content:
        raise TableRefusal(source, None, f"This is a workbook, UTF-16 text or a damaged file. {_SAVE_AS_UTF_8}")
    top = list(islice(_lines(content[:MAX_TITLE_BYTES]), MAX_TITLE_LINES + 1))
    line, missing = None, list(required)
    for above in range(len(top)):
        for delimiter in DELIMITERS:
            names = _names(_cells(top[above:], delimiter))
            lacking = [name for name in required if name not in names]
            if not lacking:
                return _Header(delimiter, names, [_cells([text], delimiter) for text in top[:above]])
            if len(lacking) < len(missing):
                line, missing = above + 1, lacking
    raise TableRefusal(
        source, line, f'No column is named "{missing[0]}". Put a header above the rows: {",".join(required)}'
    )


def _cells(lines: list[str], delimiter: str) -> list[str]:
    return next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))


def _rows(content: bytes, source: str, header: _Header) -> Iterator[tuple[int, list[str]]]:
    """The rows under the header that hold anything, each with the line on which it starts."""
    lines = islice(_lines(content), len(header.title), None)
    reader = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True, strict=True)
    line = len(header.title) + 1
    unfinished = None if content.endswith((b"\n", b"\r")) else sum(1 for _ in _lines(content))
    try:
        for row in reader:
            end = len(header.title) + reader.line_num
            if end > line and any(_holds_a_row(cell, header) for cell in row):
                raise csv.Error
            if line > len(header.title) + 1 and any(map(_plain, row)):
                if end == unfinished and any(header.names[len(row) :]):
                    raise TableRefusal(source, line, f"The file ends in the middle of a row. {_COMPLETE_IT}")
                yield line, row
            line = end + 1
    except csv.Error:
        raise TableRefusal(
            source,
            line,
            'A quotation mark (") does not enclose one whole cell. Remove it, or copy the file again if it is cut off.',
        ) from None


def _holds_a_row(cell: str, header: _Header) -> bool:
    """Two stray quotation marks swallow the rows between them."""
    return "\n" in cell and cell.count(header.delimiter) >= len(header.names) - 1


def _aligned(
    rows: Iterator[tuple[int, list[str]]], source: str, header: _Header, required: Sequence[str], number: str | None
) -> Iterator[tuple[int, list[str]]]:
    """Rows at the header's width. Empty cells at the end may come or go, if no cell can have shifted."""
    width = len(header.names)
    needed = max(map(header.names.index, required)) + 1
    whole = header.names.index(number) if number and header.delimiter == "," else None
    first_of_width: dict[int, int] = {}
    split: TableRefusal | None = None

    def misaligned(line: int, cells: int, remedy: str) -> TableRefusal:
        return TableRefusal(source, line, f"The header has {width} cells and this row {cells}. {remedy}")

    quote = f"Put a cell that holds {header.delimiter!r} in quotation marks."
    for line, row in rows:
        cells = len(row)
        if cells not in first_of_width:
            first_of_width[cells] = line
        if whole is not None and whole + 1 < cells and _DECIMALS.fullmatch(row[whole + 1]) and row[whole].isdigit():
            units, decimals = row[whole : whole + 2]
            doubt = f'"{units},{decimals}" may be one {number} or two cells. Write {units}.{decimals} if it is one'
            split = split or TableRefusal(source, line, f"{doubt}, and give every row the header's columns.")
            if whole + 1 >= width or not header.names[whole + 1]:
                raise split
        if cells != width:
            if cells > width and any(map(_plain, row[width:])):
                raise misaligned(line, cells, quote)
            if cells < needed:
                raise misaligned(line, cells, _COMPLETE_IT)
            row = (row + [""] * width)[:width]
        yield line, row
    if split and set(first_of_width) != {width}:
        raise split
    if needed < width < (widest := max(first_of_width, default=0)) and len(first_of_width) > 1:
        raise misaligned(first_of_width[widest], widest, quote)


def _names(row: list[str]) -> list[str]:
    return [_plain(cell).casefold() for cell in row]


@lru_cache(maxsize=256)
def _plain(cell: str) -> str:
    return " ".join((cell if cell.isprintable() else cell.translate(_INVISIBLE)).split())


@lru_cache(maxsize=4096)  # items and quantities repeat
def _text(cell: str) -> str:
    text = unicodedata.normalize("NFC", _plain(cell))
    if len(text) > MAX_CELL_LENGTH:
        raise Refusal(f"A cell is over the limit of {MAX_CELL_LENGTH} characters. Shorten it.")
    if not text.isprintable() or "\ufffd" in text:
        raise Refusal(f"{text!r} is not plain UTF-8 text. {_SAVE_AS_UTF_8}")
    if _ROUNDED.fullmatch(text):
        raise Refusal(f'A spreadsheet has rounded a long number to "{text}". Format the column as text and retype it.')
    return kept[1] or kept[2] or "" if (kept := _KEPT_AS_TEXT.fullmatch(text)) else text
