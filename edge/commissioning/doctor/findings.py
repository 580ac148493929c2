"""One line of the doctor's report."""

from typing import Literal, NamedTuple


class Finding(NamedTuple):
    state: Literal["ok", "advice", "CHANGE"]
    """With CHANGE, the station will not run, or not safely."""

    text: str


def ok(text: str) -> Finding:
    return Finding("ok", text)


def advice(text: str) -> Finding:
    return Finding("advice", text)


def change(text: str) -> Finding:
    return Finding("CHANGE", text)
