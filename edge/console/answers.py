"""The shapes of the HTTP interface's answers."""

from collections.abc import Callable
from typing import Annotated, Generic, TypeAlias, TypeVar

from pydantic import BaseModel, Field

MAX_PAGE = 500

Limit: TypeAlias = Annotated[int, Field(ge=1, le=MAX_PAGE)]
Item = TypeVar("Item")


class Done(BaseModel):
    """An action's answer. A subclass adds what the action made."""

    message: str = ""


class Refused(BaseModel):
    error: str = Field(description="The cause and the remedy.")
    field: str | None = Field(default=None, description="The one field that is wrong, if there is one.")


class Page(BaseModel, Generic[Item]):
    items: list[Item] = Field(description="Newest first, or oldest first where the request takes `after`.")
    next: int | None = Field(description="Give it as `before` or `after` for the next page. Null on the last.")


def page_of(items: list[Item], limit: int, cursor: Callable[[Item], int]) -> Page[Item]:
    """Fetch one item more than the limit: it shows whether there is another page."""
    return Page(items=items[:limit], next=cursor(items[limit - 1]) if len(items) > limit else None)
