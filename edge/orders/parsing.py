"""Orders files: what each pouch must hold."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Literal, TypeAlias

from edge.orders.table import TableRefusal, parse_table, table_bytes
from models.refusal import Refusal
from models.verdict import Order

Action: TypeAlias = Literal["new", "replace", "cancel"]

MAX_QUANTITY = 99  # of one item in one pouch; more is an item number or a strength in the wrong column
MAX_ITEMS = 100  # in one pouch

_ACTIONS: dict[str, Action] = {"": "new", "new": "new", "replace": "replace", "cancel": "cancel"}
_DECIMAL = re.compile(r"\+?(\d*[.,])?\d+([eE][-+]0?\d)?")
_AND_A_HALF = re.compile(r"(\d+)? ?½|(?:(\d+) )?1[/⁄]2")


@dataclass(frozen=True, slots=True)
class OrderChange:
    action: Action
    order: Order
    """Empty for a pouch that must hold nothing, for a cancellation, and if there is a `problem`."""
    patient: str = ""
    ward: str = ""
    dose_time: str = ""
    """As "2027-01-02 08:00", or the part of that which is known, or else as it was written."""
    lots: Mapping[str, str] = field(default_factory=dict)
    """The drug lot of each item that has one."""
    problem: str = ""
    """Why the pouch's rows could not be read, so that it is held. It never quotes a patient."""


def read_orders(path: Path) -> dict[str, Order]:
    return parse_orders(table_bytes(path), str(path))


def parse_orders(content: bytes, source: str) -> dict[str, Order]:
    """The order of each pouch that the file does not cancel."""
    return {pouch: change.order for pouch, change in parse_order_changes(content, source).items() if change.order}


def parse_order_changes(content: bytes, source: str) -> dict[str, OrderChange]:
    """What the file asks for each pouch, in the file's sequence. Any doubt is a `TableRefusal` of the whole file."""
    orders: dict[str, dict[str, float]] = {}
    changes: dict[str, OrderChange] = {}
    spellings: dict[str, str] = {}
    rows = parse_table(content, source, ("pouch", "item", "quantity"), ("action",), number="quantity")
    for line, (pouch, item, quantity, word) in rows:
        try:
            if not pouch:
                raise Refusal("The pouch is empty. Give every row its pouch, and remove totals and notes.")
            if not (action := _ACTIONS.get(word.casefold())):
                raise Refusal(f'The action "{word}" is unknown. Leave it empty, or write replace or cancel.')
            if pouch not in changes:
                # Two spellings of one pouch would split its order, and a pouch that lacked the rest would pass.
                if (twin := spellings.setdefault(pouch.casefold().lstrip("0"), pouch)) != pouch:
                    raise Refusal(f'"{pouch}" and "{twin}" above may be one pouch or two. Write a pouch in one way.')
                changes[pouch] = OrderChange(action, orders.setdefault(pouch, {}))
            elif action != (earlier := changes[pouch].action):
                raise Refusal(f'Pouch "{pouch}" is "{action}" here but "{earlier}" above. Give it one action.')
            if action != "cancel":
                _add(orders[pouch], item, quantity)
        except Refusal as refusal:
            raise TableRefusal(source, line, str(refusal)) from None
    return changes


def _add(order: dict[str, float], item: str, quantity: str) -> None:
    if not item:
        raise Refusal("The item is empty. Give every row its item, and remove totals and notes.")
    if item in order:
        raise Refusal(
            f'The pouch already has a row for "{item}", so this is a copy or a further dose. '
            "Give the item one row, with its whole quantity."
        )
    if len(order) == MAX_ITEMS:
        raise Refusal(f"The pouch is over the limit of {MAX_ITEMS} items. Check the pouch column.")
    order[item] = _quantity(quantity)


@lru_cache(maxsize=256)
def _quantity(text: str) -> float:
    if half := _AND_A_HALF.fullmatch(text):
        quantity = int(half[1] or half[2] or 0) + 0.5
    else:
        quantity = float(text.replace(",", ".")) if _DECIMAL.fullmatch(text) else 0
    if not 0 < quantity <= MAX_QUANTITY or quantity % 0.5:
        raise Refusal(
            f'The quantity "{text}" is not a count of whole and half tablets from 0.5 to {MAX_QUANTITY}. '
            "Write it as 2, 0.5 or 1.5."
        )
    return quantity
