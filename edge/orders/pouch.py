"""A pouch: its order, its one state and the events that led there."""

from datetime import datetime
from typing import Literal, TypeAlias, get_args

from pydantic import Field, Json

from edge.records.database import Row
from models.wording import in_words

State: TypeAlias = Literal[
    "waiting", "claimed", "review", "repair", "unreadable", "conflict", "reused",
    "passed", "accepted", "discarded", "cancelled", "dropped",
]  # fmt: skip
"""The first seven hold a strip. "dropped" is an order that lost its number to another."""

Decision: TypeAlias = Literal["accept", "repair", "discard", "duplicate"]
"""A "duplicate" is a second pouch with a used number: it is discarded, and the first keeps its state."""

EventKind: TypeAlias = Literal[
    "ordered", "scanned", "replaced", "cancelled", "doubted", "disputed", "settled", "upgraded", Decision
]  # fmt: skip
Cause: TypeAlias = Literal["order_replaced", "order_cancelled", "file_changed", "repaired"]
Items: TypeAlias = Json[dict[str, float]]

DECISIONS: tuple[Decision, ...] = get_args(Decision)
UNSERVED: tuple[State, ...] = ("waiting", "repair")
DISPUTED: tuple[State, ...] = ("conflict", "reused")
HOLDING: tuple[State, ...] = (*UNSERVED, *DISPUTED, "claimed", "review", "unreadable")
STATE_WORDS: dict[State, str] = {
    "review": "In review",
    "repair": "In repair",
    "conflict": "Two orders",
    "reused": "Number reused",
    "unreadable": "Order unreadable",
    "waiting": "Never seen",
    "claimed": "At the camera",
    "passed": "Passed",
    "accepted": "Accepted",
    "discarded": "Discarded",
    "cancelled": "Cancelled",
    "dropped": "Superseded",
}


class Pouch(Row):
    """An ordered pouch, or one that was scanned and has no order."""

    id: int
    revision: int = Field(description="Its latest event. A decision names this, so that a stale one is refused.")
    pouch: str | None = Field(description="Its number, unless the label could not be read.")
    state: State
    strip: int | None
    place: int | None = Field(description="Among its file's pouch numbers in rising order, from 1.")
    items: Items | None = Field(description="What it must hold. Null if its order is cancelled, unreadable or absent.")
    problem: str = Field(description="Why its order is unreadable.")
    lots: Json[dict[str, str]] = Field(description="The drug lot of each item that has one.")
    patient: str
    ward: str
    dose_time: str
    part: str | None = Field(description="The scan that its state rests on.")
    batch: str | None
    cause: Cause | None = Field(description="Why it is in review, other than its scan.")
    faults: str = Field(description="What the station found wrong, until a later scan passes.")

    standing: State | Literal["held"] = Field(exclude=True)
    """Its state apart from a scan, a review or a dispute that is under way. "held" lasts only as long as a review."""

    current: bool = Field(exclude=True)
    """Of the orders that have had its number, this is the one in force."""

    claimed_by: str | None = Field(exclude=True)
    in_review: bool = Field(exclude=True)
    needs_sign_off: bool = Field(exclude=True)
    checked: Items | None = Field(exclude=True)
    """The order against which it last passed or was accepted."""

    file: int | None = Field(exclude=True)
    """The orders file that last wrote its order."""

    @property
    def cancelled(self) -> bool:
        return self.strip is not None and self.items is None and not self.problem

    @property
    def contends(self) -> bool:
        """It is a further order for a number that has one, and a person must say which stands."""
        return self.standing in DISPUTED

    @property
    def against_accepting(self) -> str:
        """The reason codes that a pharmacist overrules by accepting it."""
        replaced = self.checked is not None and self.items not in (None, self.checked)
        return " ".join([*self.faults.split(), *["order_replaced"] * replaced])

    def without_patient(self) -> "Pouch":
        return self.model_copy(update=dict.fromkeys(("patient", "ward", "dose_time"), ""))


class Event(Row):
    id: int
    pouch_id: int
    pouch: str | None
    at: datetime
    synchronised: bool
    kind: EventKind
    state: State = Field(description="The pouch's state after the event.")
    user: str | None
    why: str
    part: str | None
    batch: str | None
    items: Items | None = Field(description="The pouch's order after the event.")
    faults: str = Field(description="The reason codes that a decision overruled or answered.")
    file: int | None
    entry: int | None = Field(description="A decision's entry in the audit trail.")
    state_now: State

    @property
    def overruling(self) -> str:
        """For a report, of an acceptance."""
        found = ", ".join(in_words(fault).lower() for fault in self.faults.split())
        reason = self.why or "none was given"
        return f"Pouch {self.pouch} was accepted by {self.user} against the finding: {found}. Reason: {reason}"
