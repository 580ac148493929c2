"""Orders files: what each pouch must hold."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from edge.config.order_files import Action, OrderLayout
from edge.contracts.pouch_numbers import numbered_within, read_date
from edge.orders.cells import is_zero, read_dose_time, read_quantity
from edge.orders.layouts import DETAILS, SINGLE, OrderRows, order_rows
from edge.orders.table import BadCell, TableRefusal, cell_remark, cell_text, table_bytes
from models.verdict import Order

MAX_ITEMS = 100  # in one pouch

_NOT_UTF_8 = re.compile("[\udc80-\udcff]")  # how `text_lines` keeps such bytes
_ACTIONS: dict[str, Action] = {"": "new", "new": "new", "replace": "replace", "cancel": "cancel"}


class OrderChange(NamedTuple):
    action: Action
    order: Order
    """Empty for a pouch that must hold nothing, for a cancellation, and if there is a `problem`."""
    patient: str = ""
    ward: str = ""
    dose_time: str = ""
    """As "2027-01-02 08:00", or the part of that which is known, or else as it was written."""
    lots: Mapping[str, str] = {}
    """The drug lot of each item that has one."""
    problem: str = ""
    """Why the pouch's rows could not be read, so that it is held. It never quotes a patient."""


def read_orders(path: Path) -> dict[str, Order]:
    return parse_orders(table_bytes(path), str(path))


def parse_orders(content: bytes, source: str) -> dict[str, Order]:
    """The order of each pouch that the file does not cancel. For teaching and measuring, so one bad row refuses it."""
    reader = _Reader(order_rows(content, source, ()), source)
    changes = reader.read()
    if reader.bad_rows:
        raise reader.refusal(reader.bad_rows[0])
    return orders_in(changes)


def orders_in(changes: Mapping[str, OrderChange]) -> dict[str, Order]:
    return {pouch: each.order for pouch, each in changes.items() if each.action != "cancel" and not each.problem}


def parse_order_changes(content: bytes, source: str, layouts: Sequence[OrderLayout] = ()) -> dict[str, OrderChange]:
    """What the file asks for each pouch, in the file's sequence.

    A bad row becomes its pouch's `problem`. Any doubt about whose row it is refuses the whole file.
    """
    return _Reader(order_rows(content, source, layouts), source).read()


@dataclass(slots=True)
class _Pouch:
    """What its rows have said so far."""

    details: tuple[str, ...]
    action: Action | None = None
    order: dict[str, float] = field(default_factory=dict)
    lots: dict[str, str] = field(default_factory=dict)
    empty: bool = False
    sound_rows: int = 0
    problem: str = ""

    def change(self) -> OrderChange:
        patient, ward, dose_time = self.details
        if self.problem:  # an unclear action may have been meant to stop an earlier order, so that must not stand
            action: Action = "new" if self.action == "new" else "replace"
            return OrderChange(action, {}, patient, ward, dose_time, problem=self.problem)
        return OrderChange(self.action or "new", self.order, patient, ward, dose_time, self.lots)


@dataclass(frozen=True, slots=True)
class _BadRow:
    line: int
    pouch: str
    cells: Sequence[str]
    cause: str


class _Reader:
    def __init__(self, table: OrderRows, source: str) -> None:
        self._table, self._layout, self._source = table, table.layout, source
        self._actions = _ACTIONS | {word.casefold(): action for word, action in self._layout.actions.items()}
        self._details = lru_cache(maxsize=1024)(self._read_details)
        self._pouches: dict[str, _Pouch] = {}
        self._spellings: dict[str, str] = {}
        self.bad_rows: list[_BadRow] = []

    def read(self) -> dict[str, OrderChange]:
        rows = 0
        for line, cells in self._table.rows:
            rows += 1
            try:
                number, details = self._number(cells), self._details(cells[len(SINGLE) :])
            except BadCell as fault:
                raise TableRefusal(self._source, line, str(fault)) from None
            try:
                self._take(number, details, cells, line)
            except BadCell as fault:
                self.bad_rows.append(_BadRow(line, number, cells, str(fault)))
                self._hold(number, line, fault)
        if self.bad_rows:
            self._require_only_their_own(rows)
        return {number: pouch.change() for number, pouch in self._pouches.items()}

    def refusal(self, row: _BadRow, doubt: str = "") -> TableRefusal:
        return TableRefusal(self._source, row.line, f"{row.cause} {doubt}".strip())

    def _number(self, cells: Sequence[str]) -> str:
        if not (number := cell_text(cells[0])):
            raise BadCell("The pouch is empty. Give every row its pouch, and remove totals and notes.")
        if self._layout.columns.date is not None:
            text = cell_text(cells[4])
            if not (day := read_date(text, self._layout.date_order)):
                raise BadCell("The date{} is no date, or could be two. Write 2027-01-31, or set date_order.", text)
            return numbered_within(number, str(day))
        if self._layout.columns.strip is not None:
            if not (strip := cell_text(cells[5])):
                raise BadCell("The strip is empty. Give every row its strip.")
            return numbered_within(number, strip)
        return number

    def _take(self, number: str, details: tuple[str, ...], cells: Sequence[str], line: int) -> None:
        if (pouch := self._pouches.get(number)) is None:
            pouch = self._pouches[number] = _Pouch(details)
            self._take_action(pouch, cells[3])
            # Two spellings of one pouch would split its order, and a pouch that lacked the rest would pass.
            if (twin := self._spellings.setdefault(number.casefold().lstrip("0"), number)) != number:
                fault = BadCell(
                    "The pouch{} is also spelt otherwise, and may be one pouch or two. Use one way.", number
                )
                self._hold(twin, line, fault)
                raise fault
        else:
            if self._actions.get(cells[3]) != pouch.action:
                self._take_action(pouch, cells[3])
            if details != pouch.details:
                pouch.details = _merged(pouch.details, details)
        if pouch.action != "cancel":
            self._take_item(pouch, cell_text(cells[1]), cell_text(cells[2]), cells[6] and cell_remark(cells[6]))
        pouch.sound_rows += 1

    def _take_action(self, pouch: _Pouch, cell: str) -> None:
        action = self._actions.get(cell_text(cell).casefold())
        earlier, pouch.action = pouch.action, action if pouch.action in (None, action) and action else "replace"
        if action is None:
            raise BadCell("The action{} is unknown. Leave it empty, or write replace or cancel.", cell_text(cell))
        if earlier not in (None, action):
            raise BadCell(f'The pouch is "{action}" here but "{earlier}" above. Give it one action.')

    def _take_item(self, pouch: _Pouch, item: str, quantity: str, lot: str) -> None:
        order = pouch.order
        if not item.strip("0") and is_zero(quantity):  # a fixed-width file may fill the item with zeros
            pouch.empty = True
        elif not item:
            raise BadCell("The item is empty. Give the row its item, or quantity 0 for an empty pouch. Remove totals.")
        elif item in order and not self._layout.add_repeated_items:
            raise BadCell(
                "The pouch already has a row for the item{}, so this is a copy or a further dose. "
                "Give the item one row, with its whole quantity.",
                item,
            )
        elif len(order) == MAX_ITEMS and item not in order:
            raise BadCell(f"The pouch is over the limit of {MAX_ITEMS} items. Check the pouch column.")
        else:
            count = read_quantity(quantity, self._layout.quantity_divisor)
            order[item] = read_quantity(f"{order[item] + count:f}", 1) if item in order else count
            if lot and lot not in (earlier := pouch.lots.get(item, "")).split(", "):
                pouch.lots[item] = f"{earlier}, {lot}" if earlier else lot
        if pouch.empty and order:
            raise BadCell("The pouch is ordered both empty and with items. Remove the rows that are wrong.")

    def _read_details(self, cells: Sequence[str]) -> tuple[str, ...]:
        if any(map(_NOT_UTF_8.search, cells)):  # a recall would not find a name that is spoilt
            raise BadCell(
                'A patient, ward or dose time is not UTF-8 text. Save the file as "CSV UTF-8", or name its encoding in '
                "[[order_files]]."
            )
        remarks = map(cell_remark, cells)
        patient, ward, dose_time = (
            " ".join(filter(None, islice(remarks, len(self._layout.columns.of(fact))))) for fact in DETAILS
        )
        return patient, ward, read_dose_time(dose_time, self._layout.date_order)

    def _hold(self, number: str, line: int, fault: BadCell) -> None:
        pouch = self._pouches[number]
        pouch.problem = pouch.problem or f"Line {line}: {fault.unquoted}"

    def _require_only_their_own(self, rows: int) -> None:
        """If a bad row were another pouch's, that pouch would lack an item in its order, and pass without it."""
        if 2 * len(self.bad_rows) > rows:
            doubt = "Most rows are bad, so check the columns too." if rows > 1 else ""
            raise self.refusal(self.bad_rows[0], doubt)
        if (last := self.bad_rows[-1]).line == self._table.unfinished_line:
            raise self.refusal(last, "The file ends here, so it may be cut off.")
        sound = {number: pouch for number, pouch in self._pouches.items() if pouch.sound_rows}
        numbers = {*sound, *(number.partition("/")[0] for number in sound)}
        items = {item for pouch in sound.values() for item in pouch.order}
        for row in self.bad_rows:
            own, *others = map(cell_remark, row.cells)
            if row.pouch not in sound and (own in items or not numbers.isdisjoint(set(others) - {own})):
                raise self.refusal(row, "Its cells may have shifted, and belong to another pouch.")


def _merged(earlier: tuple[str, ...], later: tuple[str, ...]) -> tuple[str, ...]:
    """One row may speak for the pouch. Rows that name two patients or times are two pouches under one number."""
    for fact, old, new in zip(DETAILS, earlier, later, strict=True):
        if fact != "ward" and old and new and old.casefold() != new.casefold():
            raise BadCell(
                f"The pouch has another {fact.replace('_', ' ')} above. "
                "Correct it, or map the date or strip if numbers restart."
            )
    return tuple(old or new for old, new in zip(earlier, later, strict=True))
