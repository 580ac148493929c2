"""How a value that cannot be used is put to the person who typed it."""

from collections.abc import Mapping
from typing import Any

from models.refusal import Refusal

QUOTED_LENGTH = 40

# By the start of pydantic's error type. The braces are filled from the error's context.
_NEEDS = {
    "int_parsing_size": "a smaller number",
    "int": "a whole number, such as 5",
    "float": "a number, such as 12.5",
    "finite_number": "a number, such as 12.5",
    "greater_than_equal": "at least {ge:,g}",
    "greater_than": "more than {gt:,g}",
    "less_than_equal": "at most {le:,}",
    "less_than": "less than {lt:,}",
    "bool": "true or false",
    "date": "a date, such as 2027-01-31",
    "enum": "{expected}",
    "literal": "{expected}",
}


class BadValue(Refusal):
    """A refusal that one field is to blame for. The page marks that field, and leaves the others as they are."""

    def __init__(self, field: str, message: str) -> None:
        super().__init__(message)
        self.field = field


def bad_value(problem: Mapping[str, Any]) -> BadValue:
    """From one of pydantic's errors, whose own sentences are for programmers."""
    field, kind = str(problem["loc"][1]), problem["type"]
    if kind == "missing":
        return BadValue(field, f"{field_label(field)} is missing. Fill it in.")
    given = str(problem["input"])[:QUOTED_LENGTH]
    need = next((words for start, words in _NEEDS.items() if kind.startswith(start)), "something else")
    return BadValue(field, f"{field_label(field)} cannot be “{given}”. Give {need.format(**problem.get('ctx', {}))}.")


def field_label(name: str) -> str:
    return ascii(name)[1:-1].removesuffix("_mm").replace("_", " ").capitalize()
