"""The code and field that name a pouch, which a person chooses once, on a real label."""

import re
from collections.abc import Collection
from dataclasses import replace

from edge.inspection.label import Code, LabelChoice, Place, parse_choice
from edge.records.database import Database
from edge.storage.store import Records
from models.refusal import Refusal

FACT = "label"
UNCHOSEN = "any code that names an order"


def stored_choice(database: Database) -> LabelChoice | None:
    return parse_choice(text) if (text := database.fact(FACT)) else None


def store_choice(records: Records, choice: LabelChoice | None, user: str, why: str) -> None:
    with records.database.transaction():
        if (old := stored_choice(records.database)) != choice:
            records.database.set_fact(FACT, str(choice or ""))
            records.audit.append(user, "choose label field", str(old or UNCHOSEN), str(choice or UNCHOSEN), why)


def places_on(codes: Collection[Code]) -> dict[str, str]:
    """Each place that can be chosen, with its text. Codes of one form are told apart by their length, or not at all."""
    places = {}
    for code in sorted(codes):
        for field, text in code.fields.items():
            whole = Place(code.symbology, field)
            for place in (whole, replace(whole, characters=(1, len(text), len(text)))):
                if text and {place.read(each) for each in codes} - {""} == {text}:
                    places[str(place)] = text
                    break
    return places


def chosen_place(codes: Collection[Code], name: str, characters: str) -> Place:
    """One of `places_on`, or some of its characters, such as "9-12"."""
    if (text := places_on(codes).get(name)) is None:
        raise Refusal("The label in view has no such field. Put the pouch under the camera, and choose again.")
    if not characters.strip():
        return Place.parse(name)
    span = re.fullmatch(r"(\d{1,4}) ?[-–] ?(\d{1,4})", characters.strip())
    if not span or not 1 <= int(span[1]) <= int(span[2]) <= len(text):
        raise Refusal(f"Give the first and last character, such as 1-{len(text)}, or leave that empty for all.")
    return replace(Place.parse(name), characters=(int(span[1]), int(span[2]), len(text)))
