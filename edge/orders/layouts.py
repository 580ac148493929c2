"""The rows of an orders file, in the standard columns or in a layout that the configuration describes."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import islice
from operator import itemgetter
from pathlib import PurePath

from edge.config.order_files import Column, Columns, OrderLayout
from edge.orders.table import (
    COMPLETE_IT,
    DELIMITERS,
    NoHeader,
    Rows,
    TableRefusal,
    column_name,
    delimited_rows,
    find_table,
    named_rows,
    sheets_of,
    text_lines,
    unfinished_line,
)

REQUIRED = ("pouch", "item", "quantity")
SINGLE = (*REQUIRED, "action", "date", "strip", "lot")
DETAILS = ("patient", "ward", "dose_time")
STANDARD = OrderLayout(
    columns=Columns(action="action", lot="lot", patient="patient", ward="ward", dose_time="dose_time")
)


@dataclass(frozen=True)
class OrderRows:
    layout: OrderLayout
    rows: Rows
    """The cells of `SINGLE`, and then those of `DETAILS`, which may have any number of columns each."""

    unfinished_line: int | None


def order_rows(content: bytes, source: str, layouts: Sequence[OrderLayout]) -> OrderRows:
    """By the first layout for the file's name. A file with the standard header is read too, whatever its name."""
    name = PurePath(source).name.casefold()
    layout = next((each for each in layouts if fnmatchcase(name, each.names.casefold())), None)
    if layout is None:
        return _with_header(sheets_of(content, source), source, STANDARD)
    sheets = sheets_of(content, source, layout.encoding)
    try:
        return _with_header(sheets, source, layout if layout.format == "header" else STANDARD)
    except NoHeader:
        if layout.format != "header":
            return _by_position(sheets, source, layout)
        with suppress(NoHeader):
            return _with_header(sheets, source, STANDARD)
        raise


def _wanted(layout: OrderLayout) -> list[Column | None]:
    single = [getattr(layout.columns, fact) for fact in SINGLE]
    return single + [column for fact in DETAILS for column in layout.columns.of(fact)]


def _with_header(sheets: dict[str, bytes], source: str, layout: OrderLayout) -> OrderRows:
    if layout.sheet and "" not in sheets:
        sheets = {name: sheet for name, sheet in sheets.items() if column_name(name) == column_name(layout.sheet)}
        if not sheets:
            raise NoHeader(source, None, f'No sheet is named "{layout.sheet}". Rename the one with the orders.')
    wanted = _wanted(layout)
    expected = REQUIRED if layout is STANDARD else [str(column) for column in dict.fromkeys(wanted) if column]
    table = find_table(sheets, source, expected, layout.delimiter or DELIMITERS)
    if layout.trailer:
        table = find_table({"": _before_trailer(table.content, source, layout)}, source, expected, table.delimiter)
    wanted[SINGLE.index("action")] = layout.columns.action or "action"  # or a cancellation would be read as an order
    names = [column_name(str(column)) if column else "\n" for column in wanted]  # no column has that name
    return OrderRows(layout, named_rows(table, names[:3], names[3:], names[2]), unfinished_line(table.content))


def _by_position(sheets: dict[str, bytes], source: str, layout: OrderLayout) -> OrderRows:
    if "" not in sheets:
        raise TableRefusal(source, None, f"A workbook needs a header above the rows: {','.join(REQUIRED)}")
    content = _before_trailer(sheets[""], source, layout)
    read = _fixed_width if layout.format == "fixed" else _headerless
    for line, text in enumerate(islice(text_lines(content, source), layout.skip_lines), 1):
        if _is_a_row(text, layout):
            raise TableRefusal(source, line, "This looks like a row, but skip_lines leaves it out. Add the title.")
    return OrderRows(layout, read(content, source, layout, layout.skip_lines), unfinished_line(content))


def _is_a_row(text: str, layout: OrderLayout) -> bool:
    read = _fixed_width if layout.format == "fixed" else _headerless
    with suppress(TableRefusal):
        for _, (pouch, _, quantity, *_) in read(text.encode(errors="replace"), "", layout, 0):
            return bool(pouch.strip()) and re.sub("[., ]", "", quantity).isdigit()
    return False


def _before_trailer(content: bytes, source: str, layout: OrderLayout) -> bytes:
    if not layout.trailer:
        return content
    content = content.rstrip(b"\r\n\x1a \t")
    start = max(content.rfind(b"\n"), content.rfind(b"\r")) + 1
    if not content.startswith(layout.trailer.encode(), start):
        raise TableRefusal(
            source,
            None,
            f'The last line does not start with "{layout.trailer}", so the file is cut off. Copy it again.',
        )
    return content[:start]


def _headerless(content: bytes, source: str, layout: OrderLayout, skip_lines: int) -> Rows:
    assert layout.width and layout.delimiter
    pick = itemgetter(*(-1 if column is None else int(column) - 1 for column in _wanted(layout)))
    for line, row in delimited_rows(content, source, layout.delimiter, ["cell"] * layout.width, skip_lines):
        if len(row) != layout.width:
            raise _wrong_width(source, line, len(row), f"cells between {layout.delimiter!r}", layout)
        yield line, pick([*row, ""])


def _fixed_width(content: bytes, source: str, layout: OrderLayout, skip_lines: int) -> Rows:
    assert layout.width
    spans = [str(column or "1-0").split("-") for column in _wanted(layout)]
    pick = itemgetter(*(slice(int(span[0]) - 1, int(span[-1])) for span in spans))
    unfinished = unfinished_line(content)
    for line, text in islice(enumerate(text_lines(content, source), 1), skip_lines, None):
        if not (text := text.rstrip("\n\x1a")).strip():
            continue
        if "\t" in text:
            raise TableRefusal(source, line, "A tab hides where the columns are. Write spaces.")
        may_be_short = layout.trimmed and line != unfinished and not text.endswith(" ")
        if len(text) > layout.width or (len(text) < layout.width and not may_be_short):
            raise _wrong_width(source, line, len(text), "characters", layout)
        yield line, pick(text)


def _wrong_width(source: str, line: int, width: int, unit: str, layout: OrderLayout) -> TableRefusal:
    cause = f"The layout has {layout.width} {unit} and this row {width}, so it may have shifted."
    return TableRefusal(source, line, f"{cause} {COMPLETE_IT} If the row is right, correct [[order_files]].")
