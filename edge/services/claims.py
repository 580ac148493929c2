"""Gives a part the order that its barcode names."""

from edge.contracts.outcome import NoOrder
from edge.inspection.messages import ClaimOrder
from edge.orders.book import OrderBook
from edge.records.database import CannotRecord
from edge.services.active_alarms import ActiveAlarms
from edge.services.in_flight import PartsInFlight
from models.verdict import Order


def claim_order(claim: ClaimOrder, in_flight: PartsInFlight, book: OrderBook, alarms: ActiveAlarms) -> Order | NoOrder:
    """Only a part of a batch uses its order up. Set-up and challenge tests just read it."""
    part = in_flight.open.get(claim.part)
    if part is None:
        return NoOrder("late")
    part.pouch = claim.pouch
    try:
        if part.activity.mode == "batch":
            order = book.claim(claim.pouch, claim.part)
        else:
            order = book.peek(claim.pouch) or NoOrder("no_order")
    except CannotRecord:
        alarms.begin("cannot_record")
        return NoOrder("not_recording")
    part.order = None if isinstance(order, NoOrder) else order
    return order
