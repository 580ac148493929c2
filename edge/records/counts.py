"""How many parts went which way, for each batch and since the records began."""

from collections import Counter
from typing import get_args

from pydantic import Field

from edge.duty import Duty, Mode
from edge.records.database import Database, Row

STATION = ""


class Counts(Row):
    """seen = passed + rejected + unknown + in_flight."""

    seen: int = 0
    passed: int = 0
    rejected: int = 0
    unknown: int = 0
    in_flight: int = 0
    waived: int = Field(default=0, description="Of the passed, those whose print no view showed.")
    rescans: int = Field(default=0, description="Of the seen, repaired pouches on a further scan.")
    reasons: dict[str, int] = Field(default={}, description="Commonest first. A part can have several.")

    @property
    def reconciled(self) -> bool:
        return self.seen == self.passed + self.rejected + self.unknown + self.in_flight

    @property
    def yield_(self) -> float | None:
        finished = self.passed + self.rejected + self.unknown
        return self.passed / finished if finished else None

    @property
    def yield_text(self) -> str:
        """Rounded down, so that 100% means every part."""
        finished = self.passed + self.rejected + self.unknown
        return f"{self.passed * 10_000 // finished / 100:.2f}%" if finished else ""

    def since(self, earlier: "Counts") -> "Counts":
        numbers = {name: number - getattr(earlier, name) for name, number in self if name != "reasons"}
        return Counts(**numbers, reasons=dict((Counter(self.reasons) - Counter(earlier.reasons)).most_common()))


class Totals(Row):
    """Parts by what the station was doing. Only those of a batch can pass."""

    batch: Counts = Counts()
    idle: Counts = Counts()
    setup: Counts = Counts()
    challenge: Counts = Counts()

    def since(self, earlier: "Totals") -> "Totals":
        return Totals(**{mode: counts.since(getattr(earlier, mode)) for mode, counts in self})


class Tally:
    """What one transaction adds to the counts."""

    def __init__(self) -> None:
        self._parts: Counter[tuple[str, Mode, bool, str]] = Counter()

    def add(self, duty: Duty, name: str, parts: int = 1, is_reason: bool = False) -> None:
        for batch in {STATION, duty.batch or STATION}:
            self._parts[batch, duty.mode, is_reason, name] += parts

    def write(self, database: Database) -> None:
        database.execute_many(
            "INSERT INTO tallies VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET parts = parts + excluded.parts",
            [(*key, parts) for key, parts in self._parts.items()],
        )


def read_totals(database: Database, batch: str | None) -> Totals:
    with database.snapshot():
        tallies = database.query("SELECT * FROM tallies WHERE batch = ? ORDER BY parts DESC", batch or STATION)
        sql = "SELECT mode, count(*) FROM in_flight WHERE ? IS NULL OR batch = ? GROUP BY mode"
        in_flight = {row[0]: row[1] for row in database.query(sql, batch, batch)}

    def named(mode: Mode, is_reason: bool) -> dict[str, int]:
        return {row["name"]: row["parts"] for row in tallies if (row["mode"], row["is_reason"]) == (mode, is_reason)}

    return Totals.model_validate(
        {
            mode: named(mode, False) | {"in_flight": in_flight.get(mode, 0), "reasons": named(mode, True)}
            for mode in get_args(Mode)
        }
    )
