"""The quantities and dose times in an orders file, however they are spelt."""

import re
import unicodedata
from functools import lru_cache

from edge.contracts.pouch_numbers import DateOrder, read_date
from edge.orders.table import BadCell

MAX_QUANTITY = 99  # of one item in one pouch; more is an item number or a strength in the wrong column

_DECIMAL = re.compile(r"\+?(\d*[.,])?\d+([eE][-+]0?\d)?")
_FRACTION = re.compile(r"(\d+)? ?([¼½¾])|(?:(\d+) )?(1[/⁄][24]|3[/⁄]4)")
_TIME = re.compile(r"([01]?\d|2[0-3])[:.]?([0-5]\d)(?::?[0-5]\d(?:\.0+)?)? ?([ap]m)?", re.IGNORECASE | re.ASCII)
_DATE_AND_TIME = re.compile(r"(\d{8})T?(\d{4}|\d{6})|(\d{4}-\d\d-\d\d)T(.+)")


@lru_cache(maxsize=256)
def read_quantity(text: str, divisor: int) -> float:
    """`divisor` is for a file that leaves the decimal point out, and writes 1.5 as 0150."""
    if fraction := _FRACTION.fullmatch(text):
        share = unicodedata.numeric(fraction[2]) if fraction[2] else int(fraction[4][0]) / int(fraction[4][2])
        quantity = int(fraction[1] or fraction[3] or 0) + share
    elif text.isdecimal():
        quantity = int(text) / divisor
    else:
        quantity = float(text.replace(",", ".")) if _DECIMAL.fullmatch(text) else 0
    if not 0 < quantity <= MAX_QUANTITY or quantity % 0.25:
        raise BadCell(
            f"The quantity{{}} is not a count of whole, half and quarter tablets from 0.25 to {MAX_QUANTITY}. "
            "Write it as 2, 0.5 or 1.25.",
            text,
        )
    return quantity


def is_zero(quantity: str) -> bool:
    return bool(_DECIMAL.fullmatch(quantity)) and float(quantity.replace(",", ".")) == 0


@lru_cache(maxsize=1024)
def read_dose_time(text: str, order: DateOrder | None) -> str:
    """As "2027-01-04 08:00". What is no date or time, or could be two, stays as it was written."""
    joined = _DATE_AND_TIME.fullmatch(text)
    words = [part for part in joined.groups() if part] if joined else text.split()
    for length in (3, 1):  # words in a date
        if day := read_date(" ".join(words[:length]), order):
            return f"{day} {_time(' '.join(words[length:]))}".strip()
    return _time(text)


def _time(text: str) -> str:
    if not (time := _TIME.fullmatch(text)):
        return text
    hour = int(time[1]) % 12 + 12 * (time[3].lower() == "pm") if time[3] else int(time[1])
    return f"{hour:02}:{time[2]}"
