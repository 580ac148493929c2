"""A kept part as the pages show it, and its pictures."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from starlette.responses import Response

from edge.console.web import Number, Routes, Visit
from edge.inspection.preview import worst_view
from edge.records.stored_parts import StoredPart
from models.verdict import Finding, Order, Verdict
from models.wording import describe_all

routes = Routes()


@dataclass(frozen=True)
class ItemLine:
    item: str
    name: str | None
    ordered: float
    found: float | None
    """None if the part was not inspected."""

    doubted: bool
    """A finding names the item, as when a piece of it lies beside the whole tablet."""

    @property
    def agrees(self) -> bool:
        return self.found == self.ordered and not self.doubted


@dataclass(frozen=True)
class ShownPart:
    stored: StoredPart
    view: int
    problems: list[str]
    lines: list[ItemLine]
    withheld: bool
    """Its pictures may name a patient, whom this user may not see."""


def show(visit: Visit, part: StoredPart, order: Order | None, view: int | None) -> ShownPart:
    names, verdict = visit.console.pictures.item_names(part.recipe), part.verdict or Verdict(None)
    view = worst_view(verdict) if view is None else view
    findings = [*verdict.findings, *(Finding(reason) for reason in part.reasons if reason not in verdict.reasons)]
    if withheld := visit.withholds_pictures(part.recipe):
        part = part.model_copy(update={"files": (), "pictures": ()})
    return ShownPart(
        part, view, describe_all(findings, names), _item_lines(verdict, order or {}, names, view), withheld
    )


def require_right_to_see(visit: Visit, part: str) -> None:
    stored = visit.records.stored.get(part)
    visit.require_right_to_pictures(stored.recipe if stored else None)


def _item_lines(verdict: Verdict, order: Order, names: Mapping[str, str], view: int) -> list[ItemLine]:
    """What differs from the order comes first."""
    found: dict[str, float] = defaultdict(float)
    for sighting in verdict.sightings:
        if sighting.view == view:
            found[sighting.item] += sighting.quantity
    doubted = {item for finding in verdict.findings for item in finding.items}
    none_seen = None if verdict.score is None else 0
    lines = [
        ItemLine(item, names.get(item), order.get(item, 0), found.get(item, none_seen), item in doubted)
        for item in {**order, **found}
    ]
    return sorted(lines, key=lambda line: line.agrees)


@routes.get("/api/parts/{part}/found.jpg")
def found_picture(visit: Visit, part: str, view: Number = 0, marks: bool = True, small: bool = False) -> Response:
    require_right_to_see(visit, part)
    return Response(visit.console.pictures.found(part, view, marks, small), media_type="image/jpeg")


@routes.get("/api/parts/{part}/expected.jpg")
def expected_picture(visit: Visit, part: str, view: Number = 0, item: str = "") -> Response:
    return Response(visit.console.pictures.expected(part, view, item), media_type="image/jpeg")
