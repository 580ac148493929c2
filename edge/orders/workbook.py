"""Workbooks, turned into CSV by a process of their own.

A small workbook can unpack to any size, and the library aborts when memory runs out. The station must outlive that.
"""

import csv
import io
import json
import os
import subprocess
import sys
from datetime import datetime, time

SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # zip (xlsx, xlsb, ods) and compound file (xls)
MAX_MEMORY = 2**30
MAX_SECONDS = 60
MAX_EXACT = 10**15  # a spreadsheet keeps 15 digits of a number


def sheets_as_csv(content: bytes) -> dict[str, bytes] | None:
    """Each visible sheet by its name, a row to a line. None if the workbook cannot be read within the limits."""
    try:
        command = [sys.executable, "-I", __file__]
        child = subprocess.run(command, input=content, capture_output=True, timeout=MAX_SECONDS)
    except subprocess.TimeoutExpired:
        return None
    if child.returncode:
        return None
    return {name: text.encode() for name, text in json.loads(child.stdout).items()}


def _convert(content: bytes) -> dict[str, str]:
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    workbook, sheets = CalamineWorkbook.from_filelike(io.BytesIO(content)), {}
    for sheet in workbook.sheets_metadata:
        if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet:
            rows = workbook.get_sheet_by_name(sheet.name).to_python(skip_empty_area=False)
            csv.writer(text := io.StringIO(), delimiter=";").writerows(map(_text, row) for row in rows)
            sheets[sheet.name] = text.getvalue()
    return sheets


def _text(cell: object) -> str:
    match cell:
        case str():
            return " ".join(cell.splitlines())
        case float() | int() if not isinstance(cell, bool):
            return f"{cell:.15g}" if abs(cell) < MAX_EXACT else f"{cell:E}"
        case datetime():
            return f"{cell:%Y-%m-%d %H:%M}".removesuffix(" 00:00")
        case time():
            return f"{cell:%H:%M}"
        case _:
            return str(cell)


if __name__ == "__main__":
    if sys.platform == "linux":
        import resource

        os.nice(10)
        resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY, MAX_MEMORY))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a dump would hold patients' names
    json.dump(_convert(sys.stdin.buffer.read()), sys.stdout)
