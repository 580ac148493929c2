"""What waits for QA's approval: recipe versions and looser limits. Also whether approval is required at all."""

from typing import Literal

from starlette.responses import Response

from edge.access.roles import QUALITY
from edge.console.answers import Done
from edge.console.pages.lots import Signed
from edge.console.web import Routes, Visit
from edge.quality import limits, policy
from edge.quality.approvals import RecipeVersion
from edge.quality.dossier import Dossier, changes
from edge.records.database import Row
from edge.records.settings import shown
from edge.records.signatures import STATEMENTS, hash_of
from models.refusal import Refusal

routes = Routes()


class Approvals(Row):
    required: bool
    switch_off_hash: str
    versions: list[RecipeVersion]
    held_limits: list[limits.HeldLimit]
    limits_hash: str
    limits_signed: bool


class VersionToReview(RecipeVersion):
    dossier: Dossier
    compared_with: str | None
    """The product's other version that was used last."""

    changes: dict[str, tuple[str | None, str | None]]
    hash: str


@routes.get("/approvals")
def approvals_page(visit: Visit) -> Response:
    return visit.page(
        "approvals.html",
        approvals=_approvals(visit),
        active=visit.records.recipes.active(),
        shown=shown,
        statements=STATEMENTS,
    )


@routes.get("/approval")
def approval_page(visit: Visit, name: str, version: str) -> Response:
    return visit.page(
        "approval.html",
        recipe=_version(visit, name, version),
        active=visit.records.recipes.active(),
        batch=visit.records.batches.current(),
        may_run=visit.station.approvals.may_run(name, version),
        statements=STATEMENTS,
    )


@routes.get("/api/approvals")
def list_approvals(visit: Visit) -> Approvals:
    """Every recipe version with its latest signature, and the looser limits that are held back."""
    return _approvals(visit)


@routes.get("/api/approvals/recipe")
def recipe_dossier(visit: Visit, name: str, version: str) -> VersionToReview:
    return _version(visit, name, version)


@routes.post("/api/approvals/recipe", QUALITY, audited_as="sign recipe")
def approve_or_reject_recipe(
    visit: Visit,
    name: str,
    version: str,
    decision: Literal["approve", "reject"],
    hash: str,
    password: str = "",
    why: str = "",
) -> Signed:
    visit.confirm_password(password)
    visit.console.signing.clear()
    signature = visit.station.approvals.sign(name, version, decision, visit.user.name, hash, why)
    return Signed(
        message=f"{name} {version} is {'approved' if decision == 'approve' else 'rejected'}.", signature=signature
    )


@routes.post("/api/approvals/limits", QUALITY)
def approve_limits(visit: Visit, hash: str, password: str = "", why: str = "") -> Signed:
    visit.confirm_password(password)
    signature = limits.sign_limits(visit.records, visit.user.name, hash, why)
    return Signed(message="The limits are approved. They apply once the station is restarted.", signature=signature)


@routes.post("/api/approvals/off", QUALITY)
def switch_approval_off(visit: Visit, hash: str, why: str, password: str = "") -> Signed:
    visit.confirm_password(password)
    return Signed(
        message="Approval is switched off.", signature=policy.switch_off(visit.records, visit.user.name, hash, why)
    )


@routes.post("/api/approvals/on", QUALITY)
def switch_approval_on(visit: Visit, why: str = "") -> Done:
    policy.switch_on(visit.records, visit.user.name, why)
    return Done(message="Approval is switched on.")


def _approvals(visit: Visit) -> Approvals:
    records = visit.records
    return Approvals(
        required=policy.approval_required(records),
        switch_off_hash=hash_of(policy.switch_off_facts(records)),
        versions=visit.station.approvals.versions(),
        held_limits=limits.held_limits(records),
        limits_hash=hash_of(limits.limit_facts(records)),
        limits_signed=limits.limits_signed(records),
    )


def _version(visit: Visit, name: str, version: str) -> VersionToReview:
    known, signing = visit.station.approvals.get(name, version), visit.console.signing
    last = next(
        (each.version for each in visit.records.recipes.all() if each.name == name and each.version != version), None
    )
    try:
        differences = changes(signing.dossier(last), signing.dossier(version)) if last else {}
    except Refusal:  # the other version's file is gone
        last, differences = None, {}
    return VersionToReview(
        **dict(known),
        dossier=signing.dossier(version),
        compared_with=last,
        changes=differences,
        hash=signing.recipe_hash(name, version),
    )
