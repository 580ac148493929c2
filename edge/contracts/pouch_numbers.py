"""How labels and orders files spell pouch numbers and dates, so that the two agree."""

import re
from contextlib import suppress
from datetime import date
from functools import lru_cache
from typing import Literal, TypeAlias

DateOrder: TypeAlias = Literal["ymd", "dmy", "mdy"]

_MONTHS = {name: number for number, name in enumerate("jan feb mar apr may jun jul aug sep oct nov dec".split(), 1)}  # noqa: SIM905
_SEPARATED = re.compile(r"(\d{1,4}|[a-z]{3,9})[-./, ]+(\d{1,2}|[a-z]{3,9})[-./, ]+(\d{1,4})\.?", re.ASCII)
_ORDERS: tuple[DateOrder, ...] = ("ymd", "dmy", "mdy")


def numbered_within(number: str, date_or_strip: str) -> str:
    """The one name of a pouch whose number restarts, such as 1011/2027-01-04."""
    return f"{number}/{date_or_strip}"


@lru_cache(maxsize=1024)
def read_date(text: str, order: DateOrder | None) -> date | None:
    """None if it is no date, or if no order is given and it could be two. 2027-01-04 is read under any order."""
    readings = possible_dates(text)
    if order in readings:
        return readings[order]
    if order and not re.match(r"\d{4}\D", text):
        return None
    return next(iter(readings.values())) if len(set(readings.values())) == 1 else None


def possible_dates(text: str) -> dict[DateOrder, date]:
    readings = {}
    for order in _ORDERS:
        with suppress(ValueError):
            parts = dict(zip(order, _parts(text.casefold(), order), strict=True))
            if len(parts["y"]) in (2, 4) and len(parts["d"]) <= 2:
                year = int(parts["y"]) + (2000 if len(parts["y"]) == 2 else 0)
                if 2000 <= year < 2100:
                    readings[order] = date(year, _MONTHS.get(parts["m"][:3]) or int(parts["m"]), int(parts["d"]))
    return readings


def _parts(text: str, order: DateOrder) -> tuple[str, ...]:
    if text.isdecimal() and len(text) in (6, 8):
        first = len(text) - 4 if order == "ymd" else 2
        return text[:first], text[first : first + 2], text[first + 2 :]
    return separated.groups() if (separated := _SEPARATED.fullmatch(text)) else ()
