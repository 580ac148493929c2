"""The parts that are kept one by one: rejects, pouches, challenge parts and sampled passes."""

import json
import zlib
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from functools import cache, lru_cache
from itertools import chain, islice, zip_longest
from pathlib import Path
from sqlite3 import Row as Columns
from typing import Any

from pydantic import Json, TypeAdapter

from edge.contracts.activity import Activity, Fate, Mode
from edge.contracts.outcome import Outcome
from edge.records import clock
from edge.records.captures import Captures
from edge.records.challenges import is_caught
from edge.records.database import NEWEST, PAGE, Database, Row
from edge.records.recent import score_of
from models.verdict import Order, Verdict

REJECT = "fate != 'passed' AND mode = 'batch'"
EXAMPLES_CONSIDERED = 5000  # the latest rejects, so that a report's time has a bound

_PICTURED = "EXISTS (SELECT 1 FROM captures WHERE captures.part = parts.part)"


class StoredPart(Row):
    id: int
    part: str
    at: datetime
    synchronised: bool
    mode: Mode
    recipe: str | None
    batch: str | None
    challenge: str | None
    fate: Fate
    reasons: Json[tuple[str, ...]]
    score: float | None
    latency_ms: float | None
    pouch: str | None
    order: Json[dict[str, float]] | None
    verdict: Verdict | None
    files: tuple[Path, ...]
    """Its full captures, one a view."""

    pictures: tuple[Path, ...] = ()
    """Its compact pictures."""

    @property
    def views(self) -> tuple[Path, ...]:
        """The best that is kept."""
        return self.files or self.pictures

    @property
    def caught(self) -> bool:
        """Of a challenge test's part."""
        return is_caught(self.verdict, self.fate, self.reasons)


class StoredParts:
    def __init__(self, database: Database, captures: Captures) -> None:
        self._database, self._captures = database, captures

    def add(self, outcome: Outcome) -> None:
        self._database.insert(
            "parts",
            part=outcome.part,
            at=clock.stamp(outcome.at),
            synchronised=clock.synchronised(),
            **activity_columns(outcome.activity),
            fate=outcome.fate,
            reasons=json.dumps(outcome.reasons),
            score=score_of(outcome),
            latency_ms=outcome.latency_ms,
            pouch=outcome.pouch,
            order=None if outcome.order is None else order_json(outcome.order),
            verdict=outcome.verdict and zlib.compress(json.dumps(outcome.verdict, default=_plain).encode(), 1),
        )

    def has(self, part: str) -> bool:
        return bool(self._database.value("SELECT 1 FROM parts WHERE part = ?", part))

    def get(self, part: str) -> StoredPart | None:
        return next(iter(self._where("part = ?", part)), None)

    def rejects(
        self, before: int | None = None, limit: int = PAGE, batch: str | None = None, challenge: str | None = None
    ) -> list[StoredPart]:
        """The parts that batches did not pass, or those of a challenge test. Newest first; `before` is an `id`."""
        among, subject = _among(batch, challenge)
        return self._where(f"{among} AND id < ? ORDER BY id DESC LIMIT ?", subject, before or NEWEST, limit)

    def rejects_from(self, first: int, limit: int, batch: str | None, challenge: str | None) -> list[int]:
        """The `id`s of the same parts, oldest first."""
        among, subject = _among(batch, challenge)
        sql = f"SELECT id FROM parts WHERE {among} AND id >= ? ORDER BY id LIMIT ?"
        return [row["id"] for row in self._database.query(sql, subject, first, limit)]

    def count_rejects(self, batch: str) -> int:
        return int(self._database.value(f"SELECT count(*) FROM parts WHERE {REJECT} AND batch = ?", batch))

    def count_unpictured_rejects(self, batch: str) -> int:
        sql = f"SELECT count(*) FROM parts WHERE {REJECT} AND batch = ? AND NOT {_PICTURED}"
        return int(self._database.value(sql, batch))

    def examples(self, batch: str, limit: int) -> list[StoredPart]:
        """Rejects that still have pictures, with every reason among them if there is room."""
        sql = f"SELECT part, reasons FROM parts WHERE {REJECT} AND batch = ? AND {_PICTURED} ORDER BY id DESC LIMIT ?"
        by_reasons: dict[str, list[str]] = defaultdict(list)
        for part, reasons in self._database.query(sql, batch, EXAMPLES_CONSIDERED):
            by_reasons[reasons].append(part)
        in_turn = filter(None, chain.from_iterable(zip_longest(*by_reasons.values())))
        return [stored for part in islice(in_turn, limit) if (stored := self.get(part))]

    def pictured(self, batch: str) -> Iterator[StoredPart]:
        sql = f"SELECT * FROM parts WHERE id > ? AND batch = ? AND {_PICTURED} ORDER BY id"
        return map(self._part, self._database.stream(sql, 0, batch))

    def columns_of_batch(self, batch: str) -> Iterator[Columns]:
        """As they are stored, which spares an export the unpacking of every verdict."""
        return self._database.stream("SELECT * FROM parts WHERE id > ? AND batch = ? ORDER BY id", 0, batch)

    def _where(self, condition: str, *values: object) -> list[StoredPart]:
        with self._database.snapshot():
            return [self._part(row) for row in self._database.query(f"SELECT * FROM parts WHERE {condition}", *values)]

    def _part(self, row: Columns) -> StoredPart:
        verdict = row["verdict"] and _verdicts().validate_json(zlib.decompress(row["verdict"]))
        kept = {"files": self._captures.of(row["part"]), "pictures": self._captures.of(row["part"], compact=True)}
        return StoredPart.model_validate(dict(row) | kept | {"verdict": verdict})


def _among(batch: str | None, challenge: str | None) -> tuple[str, str | None]:
    if challenge:
        return "challenge = ?", challenge
    return f"{REJECT} AND {'batch = ?' if batch else '? IS NULL'}", batch or None


def activity_columns(activity: Activity) -> dict[str, str | None]:
    return {"mode": activity.mode, "recipe": activity.recipe, "batch": activity.batch, "challenge": activity.challenge}


def order_json(order: Order) -> str:
    """Equal orders give equal text."""
    return _items_json(tuple(order.items()))


@lru_cache(maxsize=4096)  # a patient's doses repeat from day to day
def _items_json(items: tuple[tuple[str, float], ...]) -> str:
    return json.dumps({item: float(quantity) for item, quantity in sorted(items)}, ensure_ascii=False)


@cache
def _verdicts() -> TypeAdapter[Verdict]:
    return TypeAdapter(Verdict)


def _plain(value: Any) -> Any:
    """A numpy number or a dataclass, as JSON can hold it."""
    return value.tolist() if hasattr(value, "tolist") else vars(value)
