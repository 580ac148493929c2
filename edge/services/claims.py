"""Gives a part the order that its barcode names."""

from edge.contracts.outcome import NoOrder
from edge.inspection.label import identify
from edge.inspection.messages import ClaimOrder
from edge.records.database import CannotRecord
from edge.services.active_alarms import ActiveAlarms
from edge.services.in_flight import PartsInFlight
from edge.services.label_choice import stored_choice
from edge.storage.store import Records
from models.verdict import Order


def claim_order(claim: ClaimOrder, in_flight: PartsInFlight, records: Records, alarms: ActiveAlarms) -> Order | NoOrder:
    """Only a part of a batch uses its order up. Set-up and challenge tests just read it."""
    part = in_flight.open.get(claim.part)
    if part is None:
        return NoOrder("late")
    try:
        choice = stored_choice(records.database)
        part.pouch, refusal = identify(claim.codes, choice, records.orders.known)
        if refusal and part.pouch and not choice and not records.orders.could_be_ordered(part.pouch):
            part.pouch = None  # it may be the patient's code, and a pouch's number is never erased
        if refusal or part.pouch is None:
            return NoOrder(refusal)
        if part.activity.mode == "batch":
            order = records.orders.claim(part.pouch, claim.part)
        else:
            order = NoOrder("no_order") if (peeked := records.orders.peek(part.pouch)) is None else peeked
    except CannotRecord:
        alarms.begin("cannot_record")
        return NoOrder("not_recording")
    part.order = None if isinstance(order, NoOrder) else order
    return order
