"""`inspect --barcodes`: a capture finds its order by its label, through the station's own code."""

from collections.abc import Mapping
from dataclasses import dataclass

from edge.contracts.outcome import NoOrder
from edge.inspection.barcode import order_by_label
from edge.inspection.label import Code, LabelChoice, identify
from edge.orders.parsing import OrderChange
from models.verdict import Capture, Order


@dataclass(frozen=True)
class Label:
    order: Order | NoOrder
    pouch: str | None
    codes: tuple[str, ...]


@dataclass(frozen=True)
class LabelledOrders:
    changes: Mapping[str, OrderChange]
    choice: LabelChoice | None

    def read(self, capture: Capture) -> Label:
        pouch, texts = None, []

        def claim(codes: frozenset[Code]) -> Order | NoOrder:
            nonlocal pouch, texts
            texts = [f"{code.symbology} {code.text}" for code in sorted(codes)]
            pouch, refusal = identify(codes, self.choice, lambda numbers: self.changes.keys() & numbers)
            if refusal or pouch is None:
                return NoOrder(refusal)
            change = self.changes[pouch]
            if change.problem:
                return NoOrder("order_unreadable")
            return NoOrder("order_cancelled") if change.action == "cancel" else change.order

        order = order_by_label([capture], claim)
        return Label(order, pouch, tuple(texts))
