"""Reports, exports and backups, through the commands that people type."""

import csv
import json
import threading
import zipfile
from dataclasses import replace

import pytest
from typer.testing import CliRunner

from edge.access.roles import Role
from edge.access.tokens import Tokens
from edge.access.users import Users
from edge.cli import app
from edge.contracts.outcome import CapturesSaved
from edge.orders.parsing import read_orders
from edge.quality.run_audit import record_start
from edge.records import disk
from edge.reports.batch_report import MOST_ROWS, batch_report
from edge.reports.export import audit_csv
from edge.storage.store import Records
from hw.images import find_images, read_image, write_image
from models.refusal import Refusal
from models.verdict import Finding, Verdict
from tests.edge.console.floor import PASSWORD, quick_hashing
from tests.edge.desk import BAD, GOOD
from tests.edge.records.test_audit import tamper
from tests.models import dots


def command(desk, name, *arguments):
    return CliRunner().invoke(app, [name, str(desk.file), *map(str, arguments)], catch_exceptions=False)


def table(text):
    return list(csv.DictReader(text.removeprefix("\ufeff").splitlines()))


def test_the_report_is_one_file_with_counts_reasons_trends_and_pictures(desk, tmp_path):
    parts = desk.send(*[GOOD] * 1197, BAD, BAD, BAD)
    desk.photograph(parts[-1])
    desk.photograph(parts[-2]).write_bytes(b"cut off")
    desk.records.batches.end("<script>")
    command(desk, "report", "--batch", "L1", "--out", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert all(text in page for text in ("1,200", "1,197", "99.75%", "Spot", "&lt;script&gt;", parts[-3]))
    assert (page.count("<svg"), page.count("data:image/jpeg"), page.count("src=")) == (3, 1, 1)
    assert "do not reconcile" not in page


def test_the_report_names_the_other_batches_of_its_lot(desk):
    earlier = desk.records.batches.end("engineer").id
    assert "other batches" not in batch_report(desk.records, earlier)
    desk.start_batch("L1")
    assert f"each with its own report: {earlier}." in batch_report(desk.records, desk.batch)


def test_a_mistyped_seal_is_not_taken_for_tampering(desk):
    with pytest.raises(Refusal, match="not a seal"):
        command(desk, "verify", "--seal", desk.records.audit.seal()[:-1])


def test_the_report_opens_with_whatever_stands_against_release(pharmacy):
    pharmacy.order("1,dot,1", "2,dot,1")
    pharmacy.scan("1", BAD)
    pharmacy.send(*[BAD] * MOST_ROWS, replace(GOOD, unverified=True))
    pharmacy.records.alarms.begin("cover_open")
    pharmacy.see()
    pharmacy.kill_and_restart()
    tamper(pharmacy, "UPDATE audit SET user = 'eve' WHERE id = 3", "DELETE FROM parts WHERE id = 2")
    page = batch_report(pharmacy.records, pharmacy.batch)
    opening = page[page.index("before release") : page.index("<h2>")]
    for text in (
        "still open",
        "not reconcile",
        "tampered",
        "Unclean",
        "unknown: 1",
        "unseen: 1",
        "line: 1",
        "number 1",
    ):
        assert text in opening
    assert f"These are {MOST_ROWS} of 201" in page


def test_after_a_fault_the_reports_say_how_many_passed_parts_may_be_in_the_reject_bin(desk, tmp_path):
    desk.send(*[GOOD] * 30)
    desk.records.alarms.begin("cover_open")
    assert "so some of the passed parts" in batch_report(desk.records, desk.batch)
    record_start(desk.records, desk.config, "test")  # 320 mm of belt, with parts 40 mm apart
    desk.records.alarms.begin("sensor_blocked")
    command(desk, "report", "--lot", "L1", "--out", tmp_path / "lot.html")
    for page in batch_report(desk.records, desk.batch), (tmp_path / "lot.html").read_text(encoding="utf-8"):
        assert "so up to 18 of the passed parts" in page


def test_the_csv_holds_every_record_and_no_formula(pharmacy, tmp_path):
    pharmacy.records.batches.end("operator")
    pharmacy.start_batch("=1+1;@cmd")
    pharmacy.order("007,dot,1", "008,dot,1")
    (good, _), (bad, _) = pharmacy.scan("007"), pharmacy.scan("008", BAD)
    pharmacy.records.reviews.decide(pharmacy.pouch("008").revision, "discard", "åse", " -2+3")
    pharmacy.send(*[BAD] * 600)
    command(pharmacy, "report", "--out", tmp_path / "batch.CSV")
    rows = table((tmp_path / "batch.CSV").read_text(encoding="utf-8"))
    named = {(row["record"], row["name"]): row for row in rows}
    assert {row["lot"] for row in rows} == {"'=1+1;'@cmd"}
    assert (named["count", "seen"]["parts"], sum(row["record"] == "part" for row in rows)) == ("602", 602)
    assert (named["part", good]["pouch"], named["part", bad]["reasons"]) == ("007", "spot")
    assert [named["review", bad][column] for column in ("result", "user", "note")] == ["discard", "åse", "' -2+3"]
    assert table("".join(audit_csv(pharmacy.records.audit.entries())))[-1]["why"] == "' -2+3"


def test_kept_captures_come_out_lossless_and_ready_to_evaluate(pharmacy, tmp_path):
    pharmacy.order("1,dot,1", "2,dot,2")
    (good, _), (bad, _) = pharmacy.scan("1"), pharmacy.scan("2", BAD)
    pharmacy.photograph(good, score=0.4)
    pharmacy.photograph(bad)
    command(pharmacy, "captures", "--out", tmp_path / "out")
    assert (read_image(tmp_path / "out" / "good" / f"{good}-0.png") == dots.capture(0.4)).all()
    assert (tmp_path / "out" / "spot" / f"{bad}-0.png").exists()
    assert read_orders(tmp_path / "out" / "orders.csv") == {f"{good}-0": {"dot": 1}, f"{bad}-0": {"dot": 2}}


def test_only_the_views_that_show_a_defect_are_filed_under_it(desk, tmp_path):
    found = Finding("crack", view=1, severity="critical"), Finding("spot", view=2, severity="minor")
    [part] = desk.send(Verdict(2, found))
    files = tuple(write_image(desk.records.captures.folder / f"{part}-{view}", dots.capture()) for view in range(3))
    desk.records.parts.record([CapturesSaved(part, files)])
    assert "Copied 3" in command(desk, "captures", "--batch", "l1", "--out", tmp_path / "out").output
    assert find_images(tmp_path / "out") == [tmp_path / f"out/crack/{part}-1.png", tmp_path / f"out/spot/{part}-2.png"]


def test_verify_fails_on_a_changed_trail(desk):
    assert command(desk, "verify", "--seal", desk.records.audit.seal()).exit_code == 0
    tamper(desk, "UPDATE audit SET user = 'eve' WHERE id = 2")
    result = command(desk, "verify")
    assert (result.exit_code, "Entry 2" in result.output) == (1, True)


def test_a_running_station_is_backed_up_and_restored_whole_and_no_message_identity_is_reused(desk, tmp_path):
    folder, archive = desk.records.folder, tmp_path / "backups" / "monday.zip"
    (folder / "users.json").write_text("åse", encoding="utf-8")
    (folder / "users.json").chmod(0o600)
    [part] = desk.send(BAD)
    picture = desk.photograph(part).read_bytes()
    line = threading.Thread(target=lambda: [desk.send(GOOD, BAD) for _ in range(50)])
    line.start()
    command(desk, "backup", archive)
    line.join()
    with pytest.raises(Refusal, match="in use by a running station"):
        command(desk, "restore", archive)
    desk.send(BAD)
    before = {json.loads(each.payload)["id"]: each.payload for each in desk.records.outbox.after(0, 1000)}
    (folder / "users.json").unlink()
    desk.records.close()

    command(desk, "restore", archive)
    assert desk.open()
    desk.send(BAD)
    assert (desk.counts.reconciled, desk.counts.rejected, len(desk.records.runs.gaps())) == (
        True,
        desk.counts.passed + 2,
        1,
    )
    assert desk.records.stored.get(part).files[0].read_bytes() == picture
    assert (folder / "users.json").read_text(encoding="utf-8") == "åse"
    assert [path.stat().st_mode & 0o777 for path in (folder / "users.json", archive)] == [0o600, 0o600]
    assert (desk.records.audit.page()[0].action, desk.records.audit.verify().problem) == ("restore backup", None)
    after = desk.records.outbox.after(0, 1000)
    assert all(before.get(json.loads(each.payload)["id"], each.payload) == each.payload for each in after)
    assert json.loads(after[0].payload)["history"] != json.loads(after[-1].payload)["history"]
    assert len(list(folder.glob("replaced-*/records.sqlite"))) == 1


def test_a_restore_lets_nobody_back_in_and_asks_for_the_uploads_that_it_cannot_repeat(pharmacy, tmp_path):
    users, tokens, new_password = Users(pharmacy.records), Tokens(pharmacy.records), f"{PASSWORD} again"
    with quick_hashing():
        for name in "left", "careless", "steady":
            users.add(name, [Role.OPERATOR], PASSWORD, "test")
        leaked, sound = (tokens.add(name, Role.OPERATOR, "test") for name in ("leaked", "sound"))
        pharmacy.order("1,dot,1")
        command(pharmacy, "backup", tmp_path / "monday.zip")
        users.disable("left", "test")
        users.set_password("careless", new_password, "test")
        tokens.revoke("leaked", "test")
        pharmacy.records.close()

        said = command(pharmacy, "restore", tmp_path / "monday.zip").output
        assert [bool(users.verify(name, PASSWORD)) for name in ("left", "careless", "steady")] == [False, False, True]
        assert users.verify("careless", new_password)
    assert (tokens.user_of(leaked), tokens.user_of(sound).name) == (None, "sound (token)")
    pharmacy.open()
    assert "The token leaked stays locked out." in pharmacy.records.audit.page()[0].why
    assert "Upload every later orders file again" in said


def test_a_bad_backup_is_refused_and_the_records_stay(desk, tmp_path):
    archive = tmp_path / "backup.zip"
    command(desk, "backup", archive)
    for place, cause in (archive, "already exists"), (desk.records.folder / "b.zip", "inside the data folder"):
        with pytest.raises(Refusal, match=cause):
            command(desk, "backup", place)
    desk.send(GOOD)
    desk.records.close()
    whole = archive.read_bytes()
    with zipfile.ZipFile(archive, "w") as empty:
        empty.writestr("records.sqlite", b"")
    for content in (archive.read_bytes(), whole[:-100], whole[:200] + b"x" + whole[201:], desk.recipe.to_bytes()):
        archive.write_bytes(content)
        with pytest.raises(Refusal, match="damaged"):
            command(desk, "restore", archive)
    desk.open()
    assert desk.counts.passed == 1


def test_no_station_starts_on_a_half_restored_folder(desk):
    desk.records.close()
    (desk.records.folder / disk.RESTORING).mkdir()
    with pytest.raises(Refusal, match="has not finished"):
        Records(desk.config)
