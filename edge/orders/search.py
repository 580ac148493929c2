"""Finds pouches by number, patient, ward, dose time and drug lot, in a time that does not grow with the history."""

import json
import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from functools import lru_cache

from edge.contracts.pouch_numbers import possible_dates, read_date
from edge.orders.pouch import Pouch
from edge.records.database import NEWEST, PAGE, Database
from models.refusal import Refusal

MOST_TERMS = 12  # in one search

_PLAIN_LETTERS = str.maketrans({"ø": "o", "æ": "ae", "đ": "d", "ł": "l", "œ": "oe"})  # Unicode does not decompose these


@dataclass(frozen=True)
class Query:
    """Whole words, in any sequence and letter case, with or without accents."""

    pouch: str = ""
    patient: str = ""
    ward: str = ""
    dose_time: str = ""
    lot: str = ""


class Search:
    """An inverted index: for each word of each field, its pouches in rising order."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, terms: Mapping[int, Iterable[str]]) -> None:
        self._database.execute(f"INSERT OR IGNORE INTO pouch_terms {_PAIRS}", _pairs(terms))

    def remove(self, terms: Mapping[int, Iterable[str]]) -> None:
        self._database.execute(f"DELETE FROM pouch_terms WHERE (term, pouch_id) IN ({_PAIRS})", _pairs(terms))

    def find(self, query: Query, before: int | None = None, limit: int = PAGE) -> list[Pouch]:
        """Newest first. A number also finds those that are that number of some day or strip."""
        if any(len(_days(word)) > 1 for word in _time_words(query.dose_time)):
            raise Refusal("The dose time's date could be two. Write it as 2027-01-31.")
        terms = sorted(terms_of(query.patient, query.ward, query.dose_time, [query.lot]))[:MOST_TERMS]
        last = (before or NEWEST) - 1
        if number := unicodedata.normalize("NFC", query.pouch.strip()):
            others = "AND EXISTS (SELECT 1 FROM pouch_terms WHERE term = ? AND pouch_id = id) " * len(terms)
            numbered = f"(pouch = ? OR pouch > ? || '/' AND pouch < ? || '0') {others} AND +id <= ?"
            sql = f"SELECT * FROM pouches WHERE {numbered} ORDER BY +id DESC LIMIT ?"
            return self._database.rows(Pouch, sql, *[number] * 3, *terms, last, limit)
        if not terms:
            return []
        # A leapfrog join. Each term in turn moves a place down to its own latest pouch at or before it, which leaps
        # over all that lack the term. A place that no term moves has them all.
        place = "iif(moved = place, place - 1, moved)"
        moved = "(SELECT max(pouch_id) FROM pouch_terms WHERE term = ? AND pouch_id <= " * len(terms) + place
        sql = f"""
            WITH RECURSIVE walk (place, moved) AS (
                SELECT NULL, ? UNION ALL SELECT {place}, {moved}{")" * len(terms)} FROM walk WHERE moved IS NOT NULL
            )
            SELECT * FROM pouches WHERE id IN (SELECT place FROM walk WHERE moved = place LIMIT ?) ORDER BY id DESC
        """
        return self._database.rows(Pouch, sql, last, *terms, limit)


def terms_of(patient: str = "", ward: str = "", dose_time: str = "", lots: Iterable[str] = ()) -> set[str]:
    return {*_lots(",".join(lots)), *_words("p", patient), *_words("w", ward), *_times(dose_time)}


def terms_of_pouch(pouch: Pouch) -> set[str]:
    return terms_of(pouch.patient, pouch.ward, pouch.dose_time, pouch.lots.values())


_PAIRS = "SELECT term.value, CAST(pouch.key AS INTEGER) FROM json_each(?) AS pouch, json_each(pouch.value) AS term"


def _pairs(terms: Mapping[int, Iterable[str]]) -> str:
    return json.dumps({pouch: list(its) for pouch, its in terms.items() if its}, ensure_ascii=False)


@lru_cache(maxsize=4096)
def _lots(text: str) -> tuple[str, ...]:
    return tuple(f"l{_folded(lot).strip()}" for lot in text.split(",") if lot.strip())


@lru_cache(maxsize=4096)
def _words(field: str, text: str) -> tuple[str, ...]:
    return tuple(field + word for word in re.findall(r"\w+", _folded(text)))


@lru_cache(maxsize=4096)
def _times(text: str) -> tuple[str, ...]:
    """A date and a time of day are a word each, and 8:00 is 08:00. A date that could be two is found as either."""
    terms = []
    for word in _time_words(text):
        clock_time = word.replace(".", ":").zfill(5) if re.fullmatch(r"\d\d?[:.]\d\d", word) else word
        terms += [f"t{each}" for each in _days(word) or [clock_time]]
    return tuple(terms)


def _time_words(text: str) -> list[str]:
    return re.sub(r"(?<=\d)t(?=\d)", " ", _folded(text)).split()


def _days(word: str) -> set[date]:
    return {day} if (day := read_date(word, None)) else set(possible_dates(word).values())


def _folded(text: str) -> str:
    if text.isascii():
        return text.lower()
    letters = unicodedata.normalize("NFKD", text.casefold()).translate(_PLAIN_LETTERS)
    return "".join(letter for letter in letters if not unicodedata.combining(letter))
