"""Whether this station needs a second person's approval. A QA user switches that on, and only a signature off."""

from edge.access.roles import QUALITY
from edge.access.users import APPROVAL_ON, Users
from edge.records.database import NEWEST
from edge.records.signatures import ACTION, Facts, Signature
from edge.storage.store import Records
from models.refusal import Refusal

SUBJECT = "approval"
_OFF = f"{ACTION}switch approval off"


def approval_required(records: Records) -> bool:
    """A QA user counts also if the audit trail has not heard of them, as after users.json was copied in."""
    if switch := _latest_switch(records, NEWEST):
        return switch[1]
    return any(user.may(QUALITY) for user in Users(records).all().values())


def approval_was_required(records: Records, entry: int) -> bool:
    switch = _latest_switch(records, entry)
    return bool(switch and switch[1])


def switch_on(records: Records, user: str, why: str) -> None:
    if not approval_required(records):
        records.audit.append(user, APPROVAL_ON, None, None, why)


def switch_off_facts(records: Records) -> Facts:
    switch = _latest_switch(records, NEWEST)
    return {"station": records.config.station.name, "last switched at entry": switch and switch[0]}


def switch_off(records: Records, user: str, shown_hash: str, why: str) -> Signature:
    if not why.strip():
        raise Refusal("Say why approval is no longer needed.")
    with records.database.transaction():
        if not approval_required(records):
            raise Refusal("Approval is already switched off.")
        return records.signatures.add(user, "switch approval off", SUBJECT, switch_off_facts(records), shown_hash, why)


def _latest_switch(records: Records, before: int) -> tuple[int, bool] | None:
    """Its entry, and whether it switched approval on."""
    sql = "SELECT id, action FROM audit INDEXED BY audit_by_action WHERE action IN (?, ?) AND id < ? ORDER BY id DESC"
    rows = records.database.query(sql, APPROVAL_ON, _OFF, before)
    return (rows[0]["id"], rows[0]["action"] == APPROVAL_ON) if rows else None
