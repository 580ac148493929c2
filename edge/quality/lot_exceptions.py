"""What QA must look at before releasing a lot, gravest first."""

from collections.abc import Iterator
from datetime import datetime
from itertools import pairwise

from pydantic import Field

from edge.quality.lot_record import LotRecord
from edge.records.database import Row
from edge.reports.batch_record import faults_in_words


class LotException(Row):
    code: str
    text: str
    blocks_release: bool = Field(default=False, description="Any other exception needs a note from whoever releases.")


def exceptions_of(record: LotRecord) -> list[LotException]:
    blocking = [LotException(code=code, text=text, blocks_release=True) for code, text in _blocking(record)]
    overruled = [("overruled", text) for text in record.overruled]
    others = [*overruled, *_of_tests(record), *_of_recipes(record), *_of_parts(record), *_of_the_line(record)]
    return blocking + [LotException(code=code, text=text) for code, text in others]


def _blocking(record: LotRecord) -> Iterator[tuple[str, str]]:
    yield from (("damaged", problem) for problem in record.damage)
    if record.ended is None:
        yield "open", "A batch is still open, so this record is not final."
    elif record.counts.in_flight:
        yield "in_flight", f"Parts still in flight: {record.counts.in_flight:,}."
    if record.awaiting_review:
        yield "awaiting_review", f"Pouches that await review: {record.awaiting_review:,}."


def _of_tests(record: LotRecord) -> Iterator[tuple[str, str]]:
    for test in record.challenge_tests:
        if test.passed is False and (test.flags or test.when != "after"):
            failed = (
                f"A challenge test failed {test.when} the lot, at {_time(test.ended)}, run by {test.user}: "
                f"{test.expected} expected, {test.seen} seen, {test.caught} caught."
            )
            since = f"the good test at {_time(test.last_good)}" if test.last_good else "the lot began"
            flagged = f"All that passed since {since} is in doubt, in batch {', '.join(test.flags)}."
            yield (
                "challenge_failed",
                f"{failed} {flagged if test.flags else 'It was repeated and passed before the lot.'}",
            )


def _of_recipes(record: LotRecord) -> Iterator[tuple[str, str]]:
    for earlier, use in pairwise(record.recipes):
        entry = use.put_in_use
        by = f" by {entry.user} at {_time(entry.at)}. Reason: {entry.why or 'none was given'}" if entry else ""
        changed = f"from {earlier.name} {earlier.version} to {use.name} {use.version}"
        yield "recipe_changed", f"The recipe was changed during the lot, {changed},{by}".rstrip(".,") + "."
    for use in record.recipes:
        if use.unapproved:
            yield "recipe_unapproved", f"Recipe {use.name} {use.version} ran in this lot, and is not approved."
        if use.missing:
            yield "recipe_missing", f"The file of recipe {use.name} {use.version} is damaged or gone."


def _of_parts(record: LotRecord) -> Iterator[tuple[str, str]]:
    for each in record.classes:
        if each.over_limit:
            share = f"{each.parts:,} parts, {each.percent:.3g}%"
            yield (
                "over_limit",
                f"{each.severity.capitalize()} defects are over the limit of {each.limit_percent:g}%: {share}.",
            )
    if record.counts.unknown:
        yield "unknown", f"Parts whose fate is unknown: {record.counts.unknown:,}."
    if record.counts.waived:
        yield "waived", f"Parts passed with their print unseen: {record.counts.waived:,}."
    if record.strips_on_hold:
        yield "strips_on_hold", f"Strips on hold: number {', '.join(map(str, record.strips_on_hold))}."


def _of_the_line(record: LotRecord) -> Iterator[tuple[str, str]]:
    if record.gaps:
        yield "gaps", f"Unclean stops, each with a gap in the counts: {len(record.gaps)}."
    if faults := faults_in_words(record.alarms, record.most_taken_back):
        yield "faults", faults
    for entry in record.changes:
        change = f"{entry.action}, from {entry.old or 'none'} to {entry.new or 'none'}"
        yield "changed", f"During the lot, at {_time(entry.at)}, by {entry.user}: {change}."
    if not record.synchronised or any(alarm.code == "clock_unsynchronised" for alarm in record.alarms):
        yield "clock", "The clock was not always synchronised."


def _time(at: datetime | None) -> str:
    return f"{at:%Y-%m-%d %H:%M:%S} UTC"
