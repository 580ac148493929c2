"""Recording the line's parts: counts, rows and messages, in one transaction."""

import time
from collections import OrderedDict, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Protocol

from edge.contracts.activity import Activity, Seen
from edge.contracts.counts import Totals
from edge.contracts.outcome import CapturesSaved, Outcome
from edge.contracts.payloads import RejectEvent
from edge.records import clock
from edge.records.captures import Captures
from edge.records.challenges import Challenges, is_caught
from edge.records.counts import Tally, read_totals
from edge.records.database import Database
from edge.records.outbox import Outbox
from edge.records.recent import Recent, score_of
from edge.records.recipes import Recipes
from edge.records.stored_parts import StoredParts, activity_columns

IDLE_CHECKPOINT_S = 10  # spares the SD card; with no parts about, an older checkpoint only widens a gap's times
AWAITING_CAPTURES = 2000  # outcomes without a row, remembered in case their captures follow


class OrderClaims(Protocol):
    """What recording a part needs of the order book, which is a layer above the records."""

    def claiming_parts(self) -> set[str]: ...

    def finish(self, outcome: Outcome) -> bool: ...

    def review_unclaimed(self, outcome: Outcome) -> None: ...


@dataclass
class Parts:
    _database: Database
    _outbox: Outbox
    _stored: StoredParts
    _captures: Captures
    _challenges: Challenges
    _orders: OrderClaims
    _recipes: Recipes
    _recent: Recent
    _only_counted: OrderedDict[str, Outcome] = field(default_factory=OrderedDict)
    _next_checkpoint_s: float = 0

    def record(self, events: Sequence[Seen | Outcome | CapturesSaved]) -> None:
        """A part's `Seen` comes before its `Outcome`, and each comes once. After `CannotRecord`, offer them again."""
        if not events and time.monotonic() < self._next_checkpoint_s:
            return
        seen = [event for event in events if isinstance(event, Seen)]
        with self._database.transaction():
            tally = Tally()
            outcomes = self._move(seen, [event for event in events if isinstance(event, Outcome)], tally)
            self._finish(outcomes, tally)
            self._keep([event for event in events if isinstance(event, CapturesSaved)])
            tally.write(self._database)
            self._database.execute(
                "UPDATE runs SET checkpoint = ?, last_part = coalesce(?, last_part) "
                "WHERE id = (SELECT max(id) FROM runs) AND NOT ended",
                clock.stamp(),
                seen[-1].part if seen else None,
            )
        self._recent.add(outcomes)
        self._next_checkpoint_s = time.monotonic() + IDLE_CHECKPOINT_S

    def totals(self, batch: str | None = None) -> Totals:
        """One batch's counts, or the station's since its records began."""
        return read_totals(self._database, batch)

    def abandon(self, reason: str) -> int:
        """Nothing more will be heard of the parts in flight, so their fate is unknown. Returns how many."""
        with self._database.transaction():
            in_flight = self._in_flight()
            self.record(
                [Outcome(part, activity, clock.now(), "unknown", (reason,)) for part, activity in in_flight.items()]
            )
            recipe = self._recipes.active()
            for part in self._orders.claiming_parts():  # its claim was stored, but its `Seen` was not
                activity = Activity("batch", recipe.version if recipe else None)
                self._stored.add(outcome := Outcome(part, activity, clock.now(), "unknown", (reason,)))
                self._orders.finish(outcome)
        return len(in_flight)

    def _in_flight(self) -> dict[str, Activity]:
        rows = self._database.query("SELECT * FROM in_flight ORDER BY length(part), part")
        return {part: Activity(*activity) for part, *activity in rows}

    def _move(self, seen: list[Seen], outcomes: list[Outcome], tally: Tally) -> list[Outcome]:
        """Take parts into flight and out of it. A part counts under the activity in which it was seen."""
        before = self._in_flight()
        activities = before | {each.part: each.activity for each in seen}
        outcomes = [each for each in outcomes if each.part in activities or not self._stored.has(each.part)]
        unannounced = [Seen(each.part, each.activity) for each in outcomes if each.part not in activities]
        self._count_seen(seen + unannounced, tally)
        finished = {each.part for each in outcomes}
        self._database.execute_many(
            "INSERT INTO in_flight VALUES (?, ?, ?, ?, ?)",
            [(each.part, *activity_columns(each.activity).values()) for each in seen if each.part not in finished],
        )
        self._database.execute_many(
            "DELETE FROM in_flight WHERE part = ?", [(part,) for part in finished & set(before)]
        )
        return [
            each
            if activities.get(each.part, each.activity) == each.activity
            else replace(each, activity=activities[each.part])
            for each in outcomes
        ]

    def _count_seen(self, seen: list[Seen], tally: Tally) -> None:
        for activity, group in groupby(seen, lambda each: each.activity):
            parts = [each.part for each in group]
            tally.add(activity, "seen", len(parts))
            if activity.mode == "challenge" and activity.challenge:
                self._challenges.count(activity.challenge, seen=len(parts))
            if activity.mode == "batch" and activity.batch:
                self._extend_stretch(activity, parts)

    def _extend_stretch(self, activity: Activity, parts: list[str]) -> None:
        """Which version judged which parts, also of those that are only counted."""
        run = parts[0].rpartition("-")[0]
        if not self._database.execute(
            "UPDATE stretches SET last_part = ?, parts = parts + ? "
            "WHERE id = (SELECT max(id) FROM stretches) AND batch = ? AND run = ? AND recipe IS ?",
            *(parts[-1], len(parts), activity.batch, run, activity.recipe),
        ):
            sql = "INSERT INTO stretches VALUES (NULL, ?, ?, ?, ?, ?, ?)"
            self._database.execute(sql, activity.batch, run, activity.recipe, parts[0], parts[-1], len(parts))

    def _finish(self, outcomes: list[Outcome], tally: Tally) -> None:
        if not outcomes:
            return
        claiming = self._orders.claiming_parts()
        pictured = self._captures.among([each.part for each in outcomes])
        for outcome in outcomes:
            activity, passed = outcome.activity, outcome.fate == "passed"
            tally.add(activity, outcome.fate)
            for reason in set(outcome.reasons):
                tally.add(activity, reason, is_reason=True)
            if outcome.severity:
                tally.add(activity, outcome.severity)
            if outcome.waived:
                tally.add(activity, "waived")
            rejected = activity.mode == "batch" and not passed
            claims = outcome.part in claiming
            if rejected or claims or activity.mode == "challenge" or outcome.pouch or outcome.part in pictured:
                self._stored.add(outcome)
            else:
                self._remember(outcome)
            if claims:
                if self._orders.finish(outcome):
                    tally.add(activity, "rescans")
            elif rejected and (outcome.pouch or self._recipes.needs_review(activity.recipe)):
                self._orders.review_unclaimed(outcome)
            if rejected:
                self._announce(outcome)
            tested = activity.mode == "challenge"
            if tested and activity.challenge and is_caught(outcome.verdict, outcome.fate, outcome.reasons):
                self._challenges.count(activity.challenge, caught=1)
        self._add_to_trend(outcomes)

    def _announce(self, outcome: Outcome) -> None:
        self._outbox.post(
            RejectEvent,
            at=outcome.at,
            part=outcome.part,
            batch=outcome.activity.batch,
            recipe_version=outcome.activity.recipe,
            fate=outcome.fate,
            reasons=outcome.reasons,
            severity=outcome.severity,
            score=score_of(outcome),
        )

    def _add_to_trend(self, outcomes: list[Outcome]) -> None:
        minutes: dict[tuple[str, int], list[Outcome]] = defaultdict(list)
        for outcome in outcomes:
            if outcome.activity.mode == "batch" and outcome.activity.batch:
                minutes[outcome.activity.batch, int(outcome.at.timestamp() // 60)].append(outcome)
        for (batch, minute), parts in minutes.items():
            passed = [score_of(each) for each in parts if each.fate == "passed"]
            scores = [score for score in passed if score is not None]
            self._database.execute(
                "INSERT INTO minutes VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET "
                "parts = parts + excluded.parts, rejected = rejected + excluded.rejected, "
                "scored = scored + excluded.scored, score_sum = score_sum + excluded.score_sum",
                *(batch, minute, len(parts), len(parts) - len(passed), len(scores), sum(scores)),
            )

    def _remember(self, outcome: Outcome) -> None:
        self._only_counted[outcome.part] = outcome
        if len(self._only_counted) > AWAITING_CAPTURES:
            self._only_counted.popitem(last=False)

    def _keep(self, kept: list[CapturesSaved]) -> None:
        for each in kept:
            for file in each.files:
                self._captures.add(each.part, file, each.kind, each.of_pouch)
            if each.files and each.part in self._only_counted and not self._stored.has(each.part):
                self._stored.add(self._only_counted[each.part])
