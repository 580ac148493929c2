"""A pouch as every page shows it, and who may see its patient."""

from dataclasses import dataclass
from typing import TypeVar

from edge.access.roles import PHARMACISTS, PHARMACY
from edge.console.pages.parts import ShownPart, show
from edge.console.web import Visit
from edge.inspection.label import scanned_numbers
from edge.orders.files import OrderFile
from edge.orders.pouch import Decision, Event, Pouch
from edge.orders.reviews import DONE_WITH, Choice
from edge.orders.search import Query
from edge.orders.strips import Strip
from edge.services.label_choice import stored_choice

Named = TypeVar("Named", Strip, OrderFile)


@dataclass(frozen=True)
class ShownPouch:
    pouch: Pouch
    strip: Strip | None
    history: list[Event]
    scan: ShownPart | None
    names: dict[str, str]
    choices: dict[Decision, Choice]
    """The decisions that this user can take."""

    @property
    def earlier(self) -> Event | None:
        """For a pouch in review: what it had come to before."""
        settled = [event for event in self.history if event.state in (*DONE_WITH, "repair")]
        return settled[-1] if settled and self.pouch.state == "review" else None

    @property
    def scanned_again(self) -> bool:
        """After the scan that is shown."""
        scans = [event.part for event in self.history if event.kind == "scanned"]
        return self.pouch.state == "review" and scans[-1:] not in ([], [self.pouch.part])


def show_pouch(visit: Visit, pouch: Pouch, view: int | None = None) -> ShownPouch:
    records = visit.records
    strip = records.strips.get(pouch.strip or 0)
    part = records.stored.get(pouch.part) if pouch.part else None
    choices = records.reviews.choices(pouch, visit.user.may(PHARMACISTS)) if visit.user.may(PHARMACY) else {}
    return ShownPouch(
        for_user(visit, [pouch])[0],
        strip and unnamed(visit, [strip])[0],
        records.pharmacy.fates.history(pouch.id),
        show(visit, part, pouch.items, view) if part else None,
        item_names(visit),
        {decision: choice for decision, choice in choices.items() if not choice.refusal},
    )


def find_scanned(visit: Visit, text: str) -> list[Pouch]:
    """By a pouch's number, or by what a barcode reader types for its label."""
    records = visit.records
    known = records.orders.known(scanned_numbers(text, stored_choice(records.database)))
    return records.pharmacy.search.find(Query(pouch=known.pop() if len(known) == 1 else text))


def for_user(visit: Visit, pouches: list[Pouch]) -> list[Pouch]:
    return pouches if visit.user.may(PHARMACY) else [pouch.without_patient() for pouch in pouches]


def unnamed(visit: Visit, files: list[Named]) -> list[Named]:
    """Pharmacy systems name their files after patients."""
    return files if visit.user.may(PHARMACY) else [file.model_copy(update={"source": ""}) for file in files]


def item_names(visit: Visit) -> dict[str, str]:
    manifest = visit.station.manifest
    return manifest.item_names if manifest else {}
