"""The audit trail: reading it by person, day and action, and verifying it."""

from datetime import date, timezone
from typing import Annotated, TypeAlias
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from fastapi import Depends, Query
from starlette.responses import Response

from edge.access.roles import EVERYONE
from edge.console.answers import Done, Limit, Page, page_of
from edge.console.bad_values import BadValue
from edge.console.web import Number, Routes, Visit, download
from edge.quality.verification import signature_problems
from edge.records.audit import Entry
from edge.records.audit_filter import AuditFilter
from edge.records.database import PAGE
from edge.reports.export import audit_csv
from models.refusal import Refusal

routes = Routes()

YEARS = range(1970, 3000)  # beyond them, a day's end may not fit a datetime


def _filter(
    user: str = "",
    day: date | None = None,
    zone: Annotated[str, Query(description="In which the day lies, such as Europe/Oslo.")] = "UTC",
    action: Annotated[str, Query(description="Any part of an action's words.")] = "",
) -> AuditFilter:
    if day and day.year not in YEARS:
        raise BadValue("day", f"Day cannot be “{day}”. Check its year.")
    try:
        local = ZoneInfo(zone) if day and zone != "UTC" else timezone.utc
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise BadValue("zone", "The station does not know this time zone. Give one such as Europe/Oslo.") from None
    return AuditFilter(user.strip(), day, local, action.strip())


Filter: TypeAlias = Annotated[AuditFilter, Depends(_filter)]


@routes.get("/audit")
def audit_page(visit: Visit, only: Filter, before: Number | None = None) -> Response:
    audit = visit.records.audit
    asked = {"user": only.user, "day": only.day, "zone": only.day and str(only.zone), "action": only.action}
    return visit.page(
        "audit.html",
        entries=audit.page(before, only=only),
        only={name: value for name, value in asked.items() if value},
        people=audit.users(),
        seal=audit.seal(),
    )


@routes.get("/api/audit")
def list_audit_entries(visit: Visit, only: Filter, before: Number | None = None, limit: Limit = PAGE) -> Page[Entry]:
    return page_of(visit.records.audit.page(before, limit + 1, only), limit, lambda entry: entry.id)


@routes.get("/api/audit.csv")
def audit_trail_as_csv(visit: Visit, only: Filter) -> Response:
    return download("audit.csv", audit_csv(visit.records.audit.entries(only=only)))


@routes.post("/api/audit/verify", EVERYONE)
def verify_audit_trail_and_signatures(visit: Visit) -> Done:
    verification = visit.records.audit.verify()
    if verification.problem:
        raise Refusal(f"The audit trail is not intact. {verification.problem} Call QA.")
    if problems := signature_problems(visit.records):
        raise Refusal(f"What was signed is not intact. {' '.join(problems)} Call QA.")
    return Done(message=f"All {verification.entries:,} entries are intact, and so is all that was signed.")
