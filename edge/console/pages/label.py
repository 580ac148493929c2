"""Set-up: what a label holds, and which field of it is the pouch. A label may name its patient."""

from typing import Literal

from starlette.responses import Response

from edge.access.roles import PHARMACISTS
from edge.console.pages.setup import setup_step
from edge.console.web import Routes, Visit, done
from edge.inspection.label import LabelChoice, identify
from edge.services.label_choice import chosen_place, places_on, store_choice, stored_choice
from models.refusal import Refusal

routes = Routes()


@routes.get("/label", PHARMACISTS)
def label_page(visit: Visit) -> Response:
    codes = visit.station.control.read_label() if visit.station.setup_product else frozenset()
    choice = stored_choice(visit.records.database)
    pouch, reason = identify(codes, choice, visit.records.orders.known)
    shown = {"places": places_on(codes), "choice": str(choice or ""), "pouch": pouch, "reason": reason}
    return setup_step(visit, "setup_label.html", **shown)


@routes.post("/api/setup/label", PHARMACISTS, audited_as="choose label field")
def choose_label_field(
    visit: Visit,
    pouch: str = "",
    characters: str = "",
    restart: Literal["never", "strip", "ymd", "dmy", "mdy"] = "never",
    within: str = "",
    within_characters: str = "",
    why: str = "",
) -> Response:
    """`pouch` and `within` are places on the label in view. Without `pouch`, any code that names an order counts."""
    if visit.station.setup_product is None:
        raise Refusal("The station is not in set-up. Start that first.")
    visit.require_unchanged("The label's field", str(stored_choice(visit.records.database) or ""))
    if (restart == "never") == bool(within) or (within and not pouch):
        raise Refusal("If numbers restart, choose the pouch's field, how they restart and the field that shows it.")
    if not pouch:
        store_choice(visit.records, None, visit.user.name, why)
        return done("A pouch is found by any code that names an order.")
    codes = visit.station.control.read_label()
    choice = LabelChoice(
        chosen_place(codes, pouch, characters),
        chosen_place(codes, within, within_characters) if within else None,
        None if restart == "never" or restart == "strip" else restart,
    )
    if choice.within == choice.pouch or len(numbers := choice.numbers(codes)) != 1:
        raise Refusal("That gives this label no number. Choose another field for the date or strip, or another order.")
    store_choice(visit.records, choice, visit.user.name, why)
    return done(f"This label is pouch {numbers.pop()}.")
