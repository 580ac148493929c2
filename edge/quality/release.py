"""QA releases or holds a lot, with a signature."""

from typing import Literal

from edge.quality.lot_exceptions import exceptions_of
from edge.quality.lot_facts import lot_facts
from edge.quality.lot_record import read_lot_record
from edge.quality.lots import read_lot
from edge.records.signatures import Meaning, Signature
from edge.storage.store import Records
from models.refusal import Refusal


def sign_lot(
    records: Records, name: str, decision: Literal["release", "hold"], user: str, shown_hash: str, why: str
) -> Signature:
    """A large lot takes a while to read, and the line must go on recording, so only the last step is a transaction."""
    with records.database.snapshot():
        lot, record = read_lot(records, name), read_lot_record(records, name)
        facts = lot_facts(records, lot)
    exceptions = exceptions_of(record)
    if decision == "release" and (blocking := [each.text for each in exceptions if each.blocks_release]):
        raise Refusal(f"This lot cannot be released yet. {' '.join(blocking)}")
    if not why.strip() and (decision == "hold" or exceptions or lot.signatures):
        raise Refusal("Say why the lot is held." if decision == "hold" else "Say why the lot is released all the same.")
    meaning: Meaning = "release lot" if decision == "release" else "hold lot"
    with records.database.transaction():
        if read_lot(records, name) != lot:
            raise Refusal("The lot has just changed, so nothing was signed. Open it again, and review it.")
        return records.signatures.add(user, meaning, lot.subject, facts, shown_hash, why)
