"""The lot record, its release, and what `verify` makes of a record that was changed after it was signed."""

import csv
import sqlite3
from contextlib import closing

import pytest
from typer.testing import CliRunner

from edge.cli import app
from edge.contracts.activity import Activity
from edge.quality.lot_exceptions import exceptions_of
from edge.quality.lot_record import read_lot_record
from edge.quality.lot_report import lot_csv, lot_report
from edge.quality.lots import lots_page
from edge.quality.release import sign_lot
from edge.quality.run_audit import record_start
from edge.quality.verification import signature_problems
from models.refusal import Refusal
from models.verdict import Finding, Verdict
from tests.edge.desk import BAD, GOOD, Desk

CRACKED = Verdict(3.0, (Finding("crack", severity="major"),))


def challenge(desk, passes):
    batch = desk.records.batches.current()
    test = desk.records.challenges.start(1, "tester")
    desk.send(BAD if passes else GOOD, activity=Activity("challenge", desk.recipe.version, batch and batch.id, test))
    assert desk.records.challenges.end("tester") == passes


def play(desk, story):
    """A word starts a batch of that lot, a dot ends the batch, and + and - are good and failed challenge tests."""
    for step in story.split():
        if step in "+-":
            challenge(desk, passes=step == "+")
        elif step == ".":
            desk.records.batches.end("operator")
        else:
            desk.start_batch(step)
            desk.send(GOOD, CRACKED)


def sign(desk, lot, decision="release", why="Reviewed"):
    return sign_lot(desk.records, lot, decision, "qa", read_lot_record(desk.records, lot).hash, why)


def status(desk, lot):
    return read_lot_record(desk.records, lot).status


def codes(desk, lot):
    return [each.code for each in exceptions_of(read_lot_record(desk.records, lot)) if each.code != "clock"]


@pytest.mark.parametrize(
    ("story", "tests", "flagged"),
    [
        (". - + A . +", "before- before+ after+", []),
        (". + B . A . B . + +", "before+ after+", []),
        (". + A - + . A . +", "before+ during- during+ after+", [0]),
        (". A . A + . A . B . -", "during+ after-", [1, 2]),
        (". A . + -", "after+ after-", []),
        (". A . + B . -", "after+", []),
        (". - A .", "before-", [0]),
    ],
)
def test_a_failed_test_flags_all_since_the_last_good_one(desk, story, tests, flagged):
    play(desk, story)
    record = read_lot_record(desk.records, "A")
    assert " ".join(test.when + "-+"[test.passed] for test in record.challenge_tests) == tests
    assert [record.batches.index(batch) for test in record.challenge_tests for batch in test.flags] == flagged
    assert ("challenge_failed" in codes(desk, "A")) == bool(flagged or "before-" in tests)


def test_a_cancelled_test_is_listed_and_neither_flags_nor_proves_anything(desk):
    play(desk, ". A .")
    desk.records.challenges.start(3, "tester")
    desk.records.challenges.cancel("tester", "Mistyped")
    assert "Cancelled" in lot_report(desk.records, read_lot_record(desk.records, "A"))
    assert codes(desk, "A") == []
    play(desk, "-")
    assert codes(desk, "A") == ["challenge_failed"]


def test_defects_are_held_against_the_strictest_limit_of_the_lot_and_a_change_of_it_shows(tmp_path):
    with Desk(tmp_path, product={"max_major_percent": 40, "max_minor_percent": 0}) as desk:
        record_start(desk.records, desk.config, "(station)")
        play(desk, ". A .")
        looser = desk.config.product.model_copy(update={"max_major_percent": 60.0})
        record_start(desk.records, desk.config.model_copy(update={"product": looser}), "(station)")
        play(desk, "A .")
        record = read_lot_record(desk.records, "A")
        assert [(each.parts, each.limit_percent, each.over_limit) for each in record.classes] == [
            (0, None, False),
            (2, 40, True),
            (0, 0, False),
        ]
        assert codes(desk, "A") == ["over_limit", "changed"]
        assert "product.max_major_percent, from 40 to 60" in lot_report(desk.records, record)
        rows = list(csv.DictReader("".join(lot_csv(desk.records, record)).lstrip("\ufeff").splitlines()))
        assert [row["record"] for row in rows[:2]] == ["lot", "exception"]
        assert [row["batch"] for row in rows if row["record"] == "part"] == record.batches
        assert [row["result"] for row in rows if row["name"] == "gate.distance_mm"] == ["200"]


def test_an_unfinished_lot_can_be_held_but_not_released(pharmacy):
    pharmacy.order("1,dot,1,")
    pharmacy.scan("1", BAD)
    with pytest.raises(Refusal, match="still open"):
        sign(pharmacy, "L1")
    with pytest.raises(Refusal, match="Say why"):
        sign(pharmacy, "L1", "hold", why=" ")
    sign(pharmacy, "L1", "hold")
    pharmacy.send(GOOD)
    play(pharmacy, ".")
    with pytest.raises(Refusal, match="await review"):
        sign(pharmacy, "L1")
    assert (status(pharmacy, "L1"), signature_problems(pharmacy.records)) == ("held", [])


def test_an_overruled_finding_heads_the_record_and_a_later_correction_reopens_it(pharmacy):
    pharmacy.order("1,dot,1,", "2,dot,1,")
    pharmacy.scan("1", Verdict(2.0, (Finding("missing", ("dot",)),)))
    play(pharmacy, ".")
    pharmacy.decide("1", "accept", "It lay under the seal")
    pharmacy.decide("2", "accept", "Counted by hand")
    record = read_lot_record(pharmacy.records, "L1")
    assert codes(pharmacy, "L1") == ["overruled"]
    assert [(each.user, each.what, each.why) for each in record.overrides] == [
        ("pharmacist", "Accepted pouch 1, found missing", "It lay under the seal"),
        ("pharmacist", "Accepted pouch 2, never scanned", "Counted by hand"),
    ]
    assert "Counted by hand" in lot_report(pharmacy.records, record)
    assert 'override,"Accepted pouch 1' in "".join(lot_csv(pharmacy.records, record))
    sign(pharmacy, "L1")
    pharmacy.decide("1", "discard", "A second look")
    assert (status(pharmacy, "L1"), signature_problems(pharmacy.records)) == ("reopened", [])
    pharmacy.records.database.execute("UPDATE pouch_events SET user = 'another' WHERE kind = 'accept'")
    assert "decision" in signature_problems(pharmacy.records)[0]


def test_only_what_was_shown_is_signed_and_a_second_signer_sees_the_first(desk):
    play(desk, ". A .")
    for meanwhile in lambda: play(desk, "A ."), lambda: play(desk, "-"), lambda: sign(desk, "A", "hold"):
        shown = read_lot_record(desk.records, "A").hash
        meanwhile()
        with pytest.raises(Refusal, match="changed since it was shown"):
            sign_lot(desk.records, "A", "release", "qa", shown, "Reviewed")
    with pytest.raises(Refusal, match="Say why"):
        sign(desk, "A", why="")
    assert status(desk, "A") == "held"


@pytest.mark.parametrize(
    ("later", "then"),
    [("+ -", "released"), ("B . +", "released"), ("B . -", "reopened"), ("A .", "reopened"), ("A", "running")],
)
def test_what_happens_after_a_release_is_no_tampering_but_may_reopen_it(desk, later, then):
    play(desk, ". A .")
    sign(desk, "A")
    play(desk, later)
    assert (status(desk, "A"), signature_problems(desk.records)) == (then, [])
    assert [(each.lot, each.status) for each in lots_page(desk.records, find="a")] == [("A", then)]


TAMPERING = {
    "UPDATE tallies SET parts = parts + 1 WHERE name IN ('seen', 'passed')": "the counts of batch",
    "DELETE FROM tallies WHERE name = 'major'": "the counts of batch",
    "UPDATE parts SET reasons = '[]'": "the rejects of batch",
    "UPDATE challenges SET passed = 1, caught = 1": "challenge test",
    "DELETE FROM challenges WHERE NOT passed": "challenge test",
    "UPDATE batches SET user = 'another' WHERE lot = 'A'": "the start of batch",
    "UPDATE batches SET lot = 'B' WHERE number = 2": "the counts of batch",
    "UPDATE batches SET lot = 'A'": "the list of batches",
    "UPDATE batches SET lot = 'B'": "the list of batches",
    "UPDATE alarms SET why = 'nothing'": "the end of alarm",
    "DELETE FROM batch_alarms": "alarm 1",
    "UPDATE settings SET settings = replace(settings, '200', '300')": "the settings",
    "UPDATE stretches SET recipe = 'other'": "each version judged",
    "UPDATE signed_facts SET facts = '{}'": "tampered with",
    "DELETE FROM signed_facts": "tampered with",
    "DROP TRIGGER audit_is_not_changed; UPDATE audit SET user = 'boss' WHERE user = 'qa'": "was changed",
}


@pytest.mark.parametrize(("sql", "named"), TAMPERING.items())
def test_verify_exposes_a_change_to_a_signed_record(desk, sql, named):
    record_start(desk.records, desk.config, "(station)")
    play(desk, ". A -")
    desk.records.alarms.begin("challenge_failed")
    desk.records.alarms.end("challenge_failed", "operator", "A good part was fed")
    play(desk, "+ . A .")
    sign(desk, "A")
    assert CliRunner().invoke(app, ["verify", str(desk.file)]).exit_code == 0
    with closing(sqlite3.connect(desk.records.database.path)) as database:
        database.executescript(sql)
    verified = CliRunner().invoke(app, ["verify", str(desk.file)])
    assert (verified.exit_code, named in verified.output) == (1, True), verified.output
    if desk.records.batches.page(lot="A"):
        assert codes(desk, "A")[0] == "damaged"
        with pytest.raises(Refusal, match="cannot be released"):
            sign(desk, "A")


def test_the_command_writes_one_record_for_all_of_a_lots_batches(desk, tmp_path):
    play(desk, ". <A> . <A> .")
    for name in "lot.html", "lot.csv":
        written = CliRunner().invoke(app, ["report", str(desk.file), "--lot", "<A>", "--out", str(tmp_path / name)])
        text = (tmp_path / name).read_text("utf-8")
        assert all(batch.id in text for batch in desk.records.batches.page(limit=2)), written.output
    assert "<A>" not in (tmp_path / "lot.html").read_text("utf-8")
