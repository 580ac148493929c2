"""Which pouch the codes on a label name, on the station and in `inspect --barcodes` alike."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import cast

from edge.contracts.pouch_numbers import DateOrder, numbered_within, read_date
from models.refusal import Refusal

FIELD_SEPARATORS = "|\x1d\x1e\t\n;^~,"
NUMBER_SEPARATORS = "_/:- "  # these may as well be part of one number
SERIAL = "(21)"
# GS1 General Specifications, 7.8: by an identifier's first two digits, its own length, and the predefined total length.
_GS1_LENGTHS = {"00": 20, "01": 16, "02": 16, "03": 16, "04": 18, "20": 4, "41": 16}
_GS1_LENGTHS |= dict.fromkeys(map(str, range(11, 20)), 8) | dict.fromkeys(map(str, range(31, 37)), 10)
_GS1_IDENTIFIER = re.compile(r"(2[345]|4[012]|71)\d|(3[1-69]|43|7[02]|8\d)\d\d|\d\d")
_PLACE = re.compile(r"(\w+)(?::(\d{1,3}/\d{1,3}|\(\d{2,4}\)))?(?:\[(\d{1,4})-(\d{1,4})/(\d{1,4})\])?")
_CHOICE = re.compile(r"([^,]+)(?:,(strip|ymd|dmy|mdy)=([^,]+))?")


def plain(text: str) -> str:
    """As a cell of an orders file is read."""
    return " ".join(unicodedata.normalize("NFC", text).split())


@dataclass(frozen=True, order=True)
class Code:
    symbology: str
    """Empty for what a hand scanner typed."""

    text: str
    other_spellings: tuple[str, ...] = ()
    gs1: tuple[tuple[str, str], ...] = ()

    @classmethod
    def of_gs1(cls, symbology: str, text: str) -> "Code":
        elements, rest = [], text.lstrip("\x1d")
        while rest:
            if not (identifier := _GS1_IDENTIFIER.match(rest)):
                return cls(symbology, text)
            end = _GS1_LENGTHS.get(rest[:2]) or len(rest.partition("\x1d")[0])
            elements.append((f"({identifier[0]})", rest[identifier.end() : end]))
            rest = rest[end:].lstrip("\x1d")
        return cls(symbology, text, ("".join(name + value for name, value in elements),), tuple(elements))

    @property
    def fields(self) -> dict[str, str]:
        """The whole text under "", and each field under a name such as "2/4" (the second of four) or "(21)"."""
        text = self.text.strip()
        separator = next((each for each in FIELD_SEPARATORS + NUMBER_SEPARATORS if each in text), None)
        parts = text.split(separator) if separator else []
        fields = self.gs1 or [(f"{number}/{len(parts)}", part) for number, part in enumerate(parts, 1)]
        return {name: plain(value) for name, value in [("", text), *fields]}

    @property
    def numbers(self) -> set[str]:
        """What it names with no choice made. Never one of its fields: 0800 may be a time or a pouch."""
        return {plain(text) for text in (self.text, *self.other_spellings, dict(self.gs1).get(SERIAL, ""))} - {""}


@dataclass(frozen=True)
class Place:
    """Where on a label something stands, written as `Code128`, `DataMatrix:2/4` or `Code39[1-6/7]`."""

    symbology: str
    field: str = ""
    characters: tuple[int, int, int] | None = None
    """The first and the last, in a field of this length."""

    @classmethod
    def parse(cls, text: str) -> "Place":
        if not (place := _PLACE.fullmatch(text.strip())):
            raise Refusal(f"{text[:80]!r} is no place on a label. Copy it from Set-up, Label, such as DataMatrix:1/4.")
        return cls(place[1], place[2] or "", (int(place[3]), int(place[4]), int(place[5])) if place[3] else None)

    def __str__(self) -> str:
        characters = "[{}-{}/{}]".format(*self.characters) if self.characters else ""
        return f"{self.symbology}:{self.field}".rstrip(":") + characters

    def read(self, code: Code) -> str:
        """Empty if the code has another form."""
        if code.symbology.casefold() not in ("", self.symbology.casefold()):
            return ""
        text = code.fields.get(self.field, "")
        if self.characters is None:
            return text
        first, last, length = self.characters
        return text[first - 1 : last].strip() if len(text) == length else ""


@dataclass(frozen=True)
class LabelChoice:
    """What a person has chosen, written as `DataMatrix:1/4` or `DataMatrix:1/4,ymd=DataMatrix:3/4`."""

    pouch: Place
    within: Place | None = None
    """Where numbers restart: the date or the strip."""

    date_order: DateOrder | None = None
    """None if `within` is a strip."""

    def __str__(self) -> str:
        return f"{self.pouch},{self.date_order or 'strip'}={self.within}" if self.within else str(self.pouch)

    def numbers(self, codes: Collection[Code]) -> set[str]:
        read = {code: number for code in codes if (number := self.pouch.read(code))}
        if self.within is None:
            return set(read.values())
        # A date from another code counts only if it is the only one in view, and so cannot be a neighbour's.
        others = {self._within(code) for code in codes if code not in read} - {""}
        shared = others.pop() if len(others) == 1 else ""
        pairs = ((number, self._within(code) or shared) for code, number in read.items())
        return {numbered_within(number, within) for number, within in pairs if within}

    def _within(self, code: Code) -> str:
        text = self.within.read(code) if self.within else ""
        return str(read_date(text, self.date_order) or "") if self.date_order else text


@lru_cache(maxsize=8)
def parse_choice(text: str) -> LabelChoice:
    if not (choice := _CHOICE.fullmatch(text.strip())):
        raise Refusal(f"{text[:80]!r} is no choice of a label's field. Copy it from Set-up, Label.")
    date_order = cast(DateOrder | None, None if choice[2] == "strip" else choice[2])
    return LabelChoice(Place.parse(choice[1]), Place.parse(choice[3]) if choice[3] else None, date_order)


def possible_numbers(codes: Collection[Code], choice: LabelChoice | None) -> set[str]:
    return choice.numbers(codes) if choice else {number for code in codes for number in code.numbers}


def identify(
    codes: Collection[Code], choice: LabelChoice | None, known: Callable[[Iterable[str]], set[str]]
) -> tuple[str | None, str]:
    """The pouch as far as it can be told, and the reason to reject it: "" if the codes name exactly one known order."""
    numbers = possible_numbers(codes, choice)
    if ordered := known(numbers):
        return (ordered.pop(), "") if len(ordered) == 1 else (None, "two_parts")
    if not numbers:
        return None, "no_barcode"
    if choice is None:
        numbers = {dict(code.gs1).get(SERIAL) or code.text.strip() for code in codes}
    # Its order may yet come. But a text with fields may name the patient, and must not be stored as a number.
    only = numbers.pop() if len(numbers) == 1 else ""
    return plain(only) if only and not set(only) & set(FIELD_SEPARATORS) else None, "no_order"


def scanned_numbers(text: str, choice: LabelChoice | None) -> set[str]:
    """What the text that a hand scanner typed may name. It does not tell which kind of code it read."""
    codes = [Code("", text), Code("", text, (), tuple(re.findall(r"(\(\d{2,4}\))([^(]*)", text)))]
    if re.match(r"01\d{14}", text):
        codes.append(Code.of_gs1("", text))
    return {plain(text), *possible_numbers(codes, choice)}
