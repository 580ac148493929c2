"""Pages of batches and parts, for people who search and for other systems."""

from datetime import datetime

from pydantic import Field, Json

from edge.contracts.activity import Fate, Mode
from edge.records.batches import Batch
from edge.records.database import NEWEST, PAGE, Database, Row
from edge.records.stored_parts import REJECT


class PartSummary(Row):
    """It says nothing of a part's order, which may concern a patient."""

    id: int
    part: str
    at: datetime
    synchronised: bool
    mode: Mode
    batch: str | None
    challenge: str | None
    recipe: str | None = Field(description="The version that judged it.")
    fate: Fate
    reasons: Json[list[str]]
    score: float | None
    latency_ms: float | None


def find_batches(database: Database, text: str, before: int | None) -> list[Batch]:
    """By any part of their lot numbers, in any letter case, or by their whole identities. Newest first."""
    fits = "(instr(lower(lot), lower(?)) OR id = ?)"
    sql = f"SELECT * FROM batches WHERE {fits} AND number < ? ORDER BY number DESC LIMIT ?"
    return database.rows(Batch, sql, text, text, before or NEWEST, PAGE)


def part_summaries(
    database: Database, before: int | None, limit: int, batch: str, rejects_only: bool
) -> list[PartSummary]:
    """Newest first."""
    only = f"{'batch = ?' if batch else '? IS NULL'} AND {REJECT if rejects_only else 'true'}"
    sql = f"SELECT {', '.join(PartSummary.model_fields)} FROM parts WHERE {only} AND id < ? ORDER BY id DESC LIMIT ?"
    return database.rows(PartSummary, sql, batch or None, before or NEWEST, limit)
