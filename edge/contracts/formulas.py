"""Keeps a spreadsheet from taking a CSV file's text for a formula, in a way that can be undone."""

import re
from functools import lru_cache

_CELL_START = r"(^|[;\t\r\n])"  # a spreadsheet that splits at semicolons finds cells inside ours
_FORMULA = r"(?='*[\s\"]*[=+\-@＝＋－＠])"
_UNGUARDED, _GUARDED = re.compile(_CELL_START + _FORMULA), re.compile(f"{_CELL_START}'{_FORMULA}")


def guarded(text: str) -> str:
    return text if text.isalnum() or not text else _guarded(text)


@lru_cache(maxsize=4096)  # most of a table's cells repeat
def _guarded(text: str) -> str:
    return _UNGUARDED.sub(r"\1'", text.replace("\0", ""))


def unguarded(text: str) -> str:
    return _GUARDED.sub(r"\1", text) if "'" in text else text
