"""The captures that people have judged, laid out for `pillsight learn`."""

from dataclasses import dataclass, field
from pathlib import Path

from edge.orders.fates import EVENTS, IS_DECISION
from edge.orders.pouch import Event
from edge.records.marks import Mark
from edge.records.stored_parts import StoredPart
from edge.reports.export import csv_text, orders_csv
from edge.storage.store import Records
from models.verdict import Order

POUCHES = "pouches"


@dataclass
class JudgedLayout:
    files: dict[str, Path] = field(default_factory=dict)
    orders: str = ""
    truth: str = ""

    overruling: int = 0
    """Pouches that are left out, because they were accepted although the station found them wrong."""


def judged_layout(records: Records, product: str) -> JudgedLayout:
    """A mark says what a part is. Without one, a pharmacist's decision says what a pouch is, where it can."""
    marks, decisions = records.marks.with_captures(), _decisions(records)
    versions = {each.version for each in records.recipes.all() if each.name == product}
    layout, orders, truth = JudgedLayout(), dict[str, Order](), list[tuple[str, str]]()
    for part in filter(None, map(records.stored.get, sorted({*marks, *decisions}))):
        if part.recipe not in versions or part.verdict is None or part.verdict.score is None:
            continue
        decision = decisions.get(part.part)
        if (mark := marks.get(part.part) or (decision and _implied(part, decision))) is None:
            layout.overruling += bool(decision and decision.kind == "accept" and decision.faults)
            continue
        for view, file in enumerate(part.files):
            findings = [each for each in part.verdict.findings if each.view == view]
            if mark == "bad" and part.verdict.findings and not findings:
                continue  # the defect is on another side
            defect, stem = next((each.reason for each in findings if each.severity), "bad"), f"{part.part}-{view}"
            folder = POUCHES if part.order is not None else "good" if mark == "good" else defect
            layout.files[f"{folder}/{stem}{file.suffix}"] = file
            if part.order is not None:
                orders[stem] = part.order
                truth.append((stem, "none" if mark == "good" else defect))
    layout.orders, layout.truth = orders_csv(orders), csv_text(("pouch", "error"), truth)
    return layout


def _decisions(records: Records) -> dict[str, Event]:
    """The latest on each scan whose full captures are still kept."""
    kept = "SELECT part FROM captures WHERE kind IN ('reject', 'pass')"
    sql = f"{EVENTS} WHERE {IS_DECISION} AND pouch_events.part IN ({kept}) ORDER BY pouch_events.id"
    return {str(event.part): event for event in records.database.rows(Event, sql)}


def _implied(part: StoredPart, decision: Event) -> Mark | None:
    if decision.items != part.order or decision.kind == "duplicate":
        return None  # it was about the order, and not about what the pouch holds
    if decision.kind == "accept":
        return None if decision.faults else "good"
    # A pouch that looked right and was held for another reason, such as lateness, may be discarded out of caution.
    cautious = part.fate != "passed" and part.verdict is not None and part.verdict.passed
    return None if cautious else "bad"
