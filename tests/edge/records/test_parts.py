import json
import random
import sqlite3
import threading
from collections import Counter
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from edge.contracts.activity import Activity, Seen
from edge.contracts.counts import Counts
from edge.records import disk
from edge.records.database import CannotRecord
from edge.records.schema import SCHEMA_VERSION
from edge.reports.batch_record import read_batch_record
from edge.storage.store import Records
from models.refusal import Refusal
from models.verdict import Finding, Sighting, Verdict
from tests.edge.desk import BAD, GOOD, Desk


def posted(desk, topic):
    return [json.loads(each.payload) for each in desk.records.outbox.after(0, 10_000) if each.topic == topic]


def test_passes_are_counted_and_rejects_are_kept_with_their_verdicts(desk):
    _, bad, _, late = desk.send(GOOD, BAD, replace(GOOD, unverified=True), None)
    desk.see()
    counts = desk.counts
    assert (counts.seen, counts.passed, counts.rejected, counts.in_flight, counts.waived) == (5, 2, 2, 1, 1)
    assert (counts.reasons, counts.yield_) == ({"spot": 1, "late": 1}, 0.5)
    assert [(each.part, each.verdict) for each in desk.records.stored.rejects()] == [(late, None), (bad, BAD)]
    assert desk.records.database.value("SELECT count(*) FROM parts") == 2
    assert [each["part"] for each in posted(desk, "events/reject")] == [bad, late]


def test_a_part_is_counted_reported_and_published_in_the_class_of_its_gravest_defect(desk):
    scratch, crack = Finding("scratch", severity="minor"), Finding("crack_or_hole", severity="critical")
    desk.send(Verdict(2, (scratch,)))
    before = desk.counts
    desk.send(Verdict(2, (scratch, crack)), Verdict.uninspected("no_capsule"), GOOD)
    assert desk.counts.severities == {"critical": 1, "minor": 1}
    assert desk.counts.since(before).severities == {"critical": 1}
    assert [each["severity"] for each in posted(desk, "events/reject")] == ["minor", "critical", None]
    assert read_batch_record(desk.records, desk.batch).totals.batch.severities == desk.counts.severities


def test_one_reject_is_never_rounded_away():
    assert Counts(passed=10**6, rejected=1).yield_text == "99.99%"


def test_a_verdict_of_numpy_numbers_comes_back_equal(desk):
    outline = ((np.int32(1), np.int64(2)),)
    verdict = Verdict(np.float32(1.5), (Finding("extra", ("æ",), outline),), (Sighting("æ", np.float64(1), outline),))
    [part] = desk.send(verdict)
    assert desk.records.stored.get(part).verdict == verdict


def test_idle_and_set_up_parts_are_counted_apart(desk):
    desk.send(GOOD, GOOD, activity=Activity("setup"))
    desk.send(BAD, activity=replace(desk.activity, mode="idle"))
    everything, of_batch = desk.records.parts.totals(), desk.records.parts.totals(desk.batch)
    assert (everything.setup.rejected, everything.idle.rejected, everything.batch.seen) == (2, 1, 0)
    assert (of_batch.setup.seen, of_batch.idle.seen) == (0, 1)
    assert not desk.records.stored.rejects()


def test_a_part_in_flight_at_the_end_of_its_batch_counts_towards_that_batch(desk):
    part, first = desk.see(), desk.batch
    desk.records.batches.end("operator")
    desk.start_batch("L2")
    desk.finish(part, BAD)
    assert (desk.records.parts.totals(first).batch.rejected, desk.counts.seen, desk.counts.rejected) == (1, 0, 0)


def test_counts_equal_a_plain_tally_through_any_mix_of_parts_batches_and_kills(desk):
    chance, expected, flying = random.Random(1), Counter(), {}
    for _ in range(400):
        roll = chance.random()
        if roll < 0.45:
            flying[desk.see()] = desk.batch
        elif roll < 0.9 and flying:
            part, verdict = chance.choice(list(flying)), chance.choice([GOOD, BAD])
            expected[flying.pop(part), "passed" if verdict.passed else "rejected"] += 1
            desk.finish(part, verdict)
        elif roll > 0.97:
            assert desk.kill_and_restart()
            expected.update((flying.pop(part), "unknown") for part in list(flying))
        elif roll > 0.95:
            desk.records.batches.end("operator")
            desk.start_batch("L")
    for batch in desk.records.batches.page():
        record = read_batch_record(desk.records, batch.id)
        assert record.reconciled
        for fate in ("passed", "rejected", "unknown"):
            assert getattr(record.totals.batch, fate) == expected[batch.id, fate]
    assert desk.records.parts.totals().batch.seen == sum(expected.values()) + len(flying)


def test_an_unclean_stop_is_a_gap_and_a_clean_one_is_not(desk):
    desk.send(GOOD)
    flying = desk.see()
    assert desk.kill_and_restart()
    [gap] = desk.records.runs.gaps(desk.batch)
    assert (gap.after_part, gap.unknown, desk.counts.unknown, desk.counts.seen) == (flying, 1, 1, 2)
    assert posted(desk, "events/gap")[0]["after_part"] == flying
    desk.see()
    desk.records.runs.end()
    assert not desk.kill_and_restart()
    assert (len(desk.records.runs.gaps()), desk.counts.unknown, desk.records.batches.current().id) == (1, 2, desk.batch)


def test_an_outcome_that_comes_after_its_part_was_given_up_is_not_counted_twice(desk):
    part = desk.see()
    desk.records.runs.end()
    desk.finish(part)
    assert (desk.counts.seen, desk.counts.unknown, desk.counts.passed) == (1, 1, 0)


def test_the_records_say_which_version_judged_which_parts(desk):
    sent = [desk.send(GOOD, GOOD, activity=replace(desk.activity, recipe=version)) for version in "aaba"]
    stretches = [tuple(each.model_dump().values()) for each in read_batch_record(desk.records, desk.batch).stretches]
    assert stretches == [("a", sent[0][0], sent[1][1], 4), ("b", *sent[2], 2), ("a", *sent[3], 2)]


def test_an_idle_station_does_not_write(desk):
    desk.send(GOOD)
    log = desk.records.database.path.with_suffix(".sqlite-wal")
    before = log.read_bytes()
    for _ in range(20):
        desk.records.parts.record([])
        desk.records.alarms.end("disk_low")
        desk.records.tidy()
    assert log.read_bytes() == before


def test_a_failed_write_changes_nothing_and_the_reserve_lets_its_fault_be_recorded(desk):
    database, reserve = desk.records.database, desk.records.folder / disk.RESERVE
    with database.transaction():
        database.query("PRAGMA max_page_count = 1")  # SQLite's own way to be full
    parts = [desk.new_part() for _ in range(300)]
    events = [Seen(part, desk.activity) for part in parts] + [desk.outcome(part, BAD) for part in parts]
    with pytest.raises(CannotRecord, match="full"):
        desk.records.parts.record(events)
    assert (desk.counts.seen, posted(desk, "events/reject"), desk.records.recent.last()) == (0, [], [])
    with database.transaction():
        database.query("PRAGMA max_page_count = 1000000")
        database._writer.create_function("no_room", 0, reserve.exists)
        database.execute(
            "CREATE TEMP TRIGGER t BEFORE INSERT ON alarms WHEN no_room() BEGIN SELECT RAISE(FAIL, ''); END"
        )
    with pytest.raises(CannotRecord):
        desk.records.alarms.begin("disk_low")
    desk.records.alarms.begin("cannot_record")
    desk.records.parts.record(events)
    desk.records.tidy()
    assert ([alarm.code for alarm in desk.records.alarms.active()], desk.counts.rejected) == (["cannot_record"], 300)
    assert reserve.stat().st_size == disk.RESERVE_BYTES


def test_a_reader_neither_blocks_a_write_nor_sees_it(desk):
    with desk.records.database.snapshot():
        assert desk.counts.seen == 0
        writer = threading.Thread(target=desk.send, args=(GOOD,))
        writer.start()
        writer.join()
        assert desk.counts.seen == 0
    assert desk.counts.seen == 1


def test_a_second_station_is_refused(desk):
    with pytest.raises(Refusal, match="in use by a running station"):
        Records(desk.config)


def test_a_newer_or_damaged_database_is_refused_and_left_alone(desk):
    desk.records.close()
    path = desk.records.database.path
    with closing(sqlite3.connect(path)) as newer:
        newer.execute(f"PRAGMA user_version = {SCHEMA_VERSION + 1}")
    for content, cause in (path.read_bytes(), "Upgrade Pillsight"), (b"no database" * 100, "restore a backup"):
        path.write_bytes(content)
        with pytest.raises(Refusal, match=cause):
            Records(desk.config)
        assert path.read_bytes() == content


@pytest.mark.parametrize(
    ("verdicts", "fields", "passes"),
    [
        ([BAD, BAD], {}, True),
        ([BAD], {}, False),
        ([BAD, BAD, BAD], {}, False),
        ([BAD, GOOD], {}, False),
        ([BAD, None], {}, False),
        ([BAD, Verdict.uninspected("no_frame")], {}, False),
        ([BAD, replace(BAD, rig_at_fault=True)], {}, False),
        ([BAD, BAD], {"reasons": ("late", "spot")}, False),
        ([BAD, BAD], {"fate": "unknown"}, False),
    ],
)
def test_a_challenge_passes_only_if_exactly_its_parts_are_caught(desk, verdicts, fields, passes):
    challenge = desk.records.challenges.start(2, "operator")
    desk.send(*verdicts, activity=replace(desk.activity, mode="challenge", challenge=challenge), **fields)
    assert desk.records.challenges.end("operator") == passes
    assert (desk.counts.seen, desk.records.challenges.current()) == (0, None)
    assert posted(desk, "events/challenge")[0]["passed"] == passes


def test_an_alarm_is_recorded_once_survives_a_restart_and_belongs_to_each_batch_that_it_touches(desk):
    for _ in range(2):
        desk.records.alarms.begin("cover_open")
    desk.kill_and_restart()
    desk.records.batches.end("operator")
    desk.start_batch("L2")
    assert [alarm.code for alarm in desk.records.alarms.active()] == ["cover_open"]
    for _ in range(2):
        desk.records.alarms.end("cover_open", "ada", "closed it")
    assert [each["active"] for each in posted(desk, "events/alarm")] == [True, False]
    assert [[each.user for each in desk.records.alarms.of_batch(b.id)] for b in desk.records.batches.page()] == [
        ["ada"]
    ] * 2


def test_a_rollback_returns_to_the_last_other_recipe(desk):
    recipes = desk.records.recipes
    assert recipes.previous() is None
    for version in "abb":
        recipes.activate("dots", version, "dots", "engineer", "why")
    assert (recipes.active().version, recipes.previous().version) == ("b", "a")
    assert [each.version for each in recipes.all()] == ["b", "a", desk.recipe.version]


def test_a_batch_needs_a_lot_and_its_turn(desk):
    with pytest.raises(Refusal, match="already open"):
        desk.start_batch("L2")
    desk.records.batches.end("operator")
    with pytest.raises(Refusal, match="No batch is open"):
        desk.records.batches.end("operator")
    for lot in (" ", "x" * 101, "a\x1b[2J"):
        with pytest.raises(Refusal, match="needs a lot number"):
            desk.start_batch(lot)


def test_without_a_broker_no_message_is_queued(tmp_path):
    with Desk(tmp_path) as desk:
        desk.send(BAD)
        assert desk.records.outbox.after(0, 10) == []


def test_a_full_backlog_drops_the_oldest_reject_events_and_says_so(tmp_path):
    with Desk(tmp_path, mqtt={"broker": "mqtt://127.0.0.1", "backlog_messages": 5}) as desk:
        parts = desk.send(*[BAD] * 10)
        desk.records.tidy()
        assert [each["part"] for each in posted(desk, "events/reject")] == parts[-3:]
        assert (len(posted(desk, "events/batch")), desk.records.outbox.dropped(), desk.counts.rejected) == (1, 7, 10)
        assert desk.records.outbox.waiting() == 5


def test_latency_and_scores_are_those_of_the_latest_parts(desk):
    for ms in range(1, 102):
        desk.send(Verdict(ms / 1000), latency_ms=ms)
    assert desk.records.recent.latency(3600).model_dump() == {"median_ms": 51, "p99_ms": 100, "max_ms": 101}
    assert [part.score for part in desk.records.recent.last(2)] == [0.1, 0.101]
