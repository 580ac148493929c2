"""Checks that what was signed is still what the records hold."""

from itertools import groupby

from edge.quality.approvals import Approvals
from edge.quality.lot_facts import changed_since, lot_facts
from edge.quality.lots import Lot, read_lot
from edge.records.settings import differences
from edge.records.signatures import Facts, Signature
from edge.storage.store import Records

MOST_NAMED = 5  # changed facts, in one message


def signature_problems(records: Records) -> list[str]:
    problems = []
    for subject, group in groupby(records.signatures.all(), lambda signature: signature.subject):
        kind, _, name = subject.partition(" ")
        if kind == "lot":
            problems += _problems_of_lot_named(records, name, list(group))
            continue
        facts = Approvals(records).facts(*name.rsplit(" ", 1)) if kind == "recipe" else None
        for signature in group:
            signed = records.signatures.facts_of(signature)
            problems += _problem(signature, None if signed is None else list(differences(signed, facts or signed)))
    return problems


def lot_problems(records: Records, lot: Lot, facts: Facts) -> list[str]:
    problems = []
    for signature in lot.signatures:
        signed = records.signatures.facts_of(signature)
        problems += _problem(signature, None if signed is None else changed_since(signature, signed, lot, facts))
    return problems


def _problems_of_lot_named(records: Records, name: str, signatures: list[Signature]) -> list[str]:
    with records.database.snapshot():
        if not records.batches.page(limit=1, lot=name):
            return _problem(signatures[-1], ["the list of batches"])
        lot = read_lot(records, name)
        return lot_problems(records, lot, lot_facts(records, lot))


def _problem(signature: Signature, changed: list[str] | None) -> list[str]:
    """`changed` is None if the signature itself is not intact."""
    signed = f"{signature.user} signed {signature.subject} (entry {signature.entry})"
    if changed is None:
        return [f"The signature with which {signed} has been tampered with."]
    more = f", and {len(changed) - MOST_NAMED} more" if len(changed) > MOST_NAMED else ""
    return [f"Changed or removed since {signed}: {', '.join(changed[:MOST_NAMED])}{more}."] if changed else []
