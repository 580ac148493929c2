"""Batches with their reports, alarms, and the audit trail."""

from starlette.responses import HTMLResponse, Response

from edge.access.roles import EVERYONE
from edge.console.web import Number, Routes, Visit, done, download
from edge.reports.batch_report import batch_report
from edge.reports.export import audit_csv, batch_csv
from models.refusal import Refusal

routes = Routes()

REPORT_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; frame-ancestors 'self'"


@routes.get("/batches")
def batches_page(visit: Visit, before: Number | None = None, lot: str = "") -> Response:
    batches = visit.records.batches.page(before, lot=lot.strip())
    counts = {batch.id: visit.records.parts.totals(batch.id).batch for batch in batches}
    return visit.page("batches.html", batches=batches, counts=counts, lot=lot)


@routes.get("/batches/{batch}")
def batch_page(visit: Visit, batch: str) -> Response:
    """The report in a frame, because a touch screen has no way back from a page without the console's own."""
    return visit.page("batch.html", batch=visit.records.batches.get(batch))


@routes.get("/api/batches/{batch}/report.html")
def report(visit: Visit, batch: str) -> Response:
    return HTMLResponse(batch_report(visit.records, batch), headers={"Content-Security-Policy": REPORT_POLICY})


@routes.get("/api/batches/{batch}/report.csv")
def report_data(visit: Visit, batch: str) -> Response:
    return download(f"batch-{batch}.csv", batch_csv(visit.records, batch))


@routes.get("/alarms")
def alarms_page(visit: Visit, before: Number | None = None) -> Response:
    return visit.page("alarms.html", alarms=visit.records.alarms.page(before))


@routes.get("/audit")
def audit_page(visit: Visit, before: Number | None = None) -> Response:
    return visit.page("audit.html", entries=visit.records.audit.page(before), seal=visit.records.audit.seal())


@routes.get("/api/audit.csv")
def audit_data(visit: Visit) -> Response:
    return download("audit.csv", audit_csv(visit.records.audit.entries()))


@routes.post("/api/audit/verify", EVERYONE)
def verify_audit(visit: Visit) -> Response:
    verification = visit.records.audit.verify()
    if verification.problem:
        raise Refusal(f"The audit trail is not intact. {verification.problem} Call QA.")
    return done(f"All {verification.entries:,} entries are intact.")
