"""A released version's data folder, and its backup, open whole."""

import csv
import shutil
import subprocess
import sys
from contextlib import closing
from datetime import timedelta

import pytest
from typer.testing import CliRunner

from edge.access.users import Users
from edge.cli import app
from edge.config.sections import read_config
from edge.records import clock
from edge.storage.store import Records


@pytest.fixture(params=["data folder", "backup"])
def station(request, released):
    """The station's configuration file."""
    if request.param == "backup":
        shutil.rmtree(released / "data")
        run("restore", released / "station.toml", released / "backup.zip")
    return released / "station.toml"


def run(*words):
    result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def test_the_audit_trail_holds_its_seal_and_the_users_are_there(station, said):
    assert "entries are intact" in run("verify", station, "--seal", said["verify"].split()[-1])
    assert run("user", "list", station).splitlines() == said["users"]


def test_each_batch_has_its_counts_parts_and_captures(station, said, tmp_path):
    for lot, batch in said["batches"].items():
        run("report", station, "--batch", lot, "--out", table := tmp_path / "report.csv")
        rows = list(csv.DictReader(table.read_text(encoding="utf-8-sig").splitlines()))
        counts = {f"{row['record']} {row['mode']} {row['name']}": row["parts"] for row in rows}
        assert {name: int(counts[name]) for name in batch["counts"]} == batch["counts"]
        assert {row["name"]: row["result"] for row in rows if row["record"] == "part"} == batch["parts"]
        run("report", station, "--batch", lot, "--out", page := tmp_path / "report.html")
        assert lot in page.read_text(encoding="utf-8")
        assert f"Copied {batch['captures']} " in run("captures", station, "--batch", lot, "--out", tmp_path / lot)


def test_strips_reviews_and_passwords_are_as_they_were(station, said):
    with closing(Records(read_config(station))) as records:
        files = {file.id: file for file in records.orders.files.page()}
        for then in said["strips"]:
            strip = records.strips.get(then["id"])
            assert files[then["id"]].source == then["source"]
            if then["pouches"]:
                assert (strip.on_hold, sum(strip.pouches.values())) == (then["on_hold"], sum(then["pouches"].values()))
            else:  # a file of changes alone, which 0.1.0 called a released strip
                assert strip is None
        for then in said["orders"]:
            [pouch] = [each for each in records.strips.pouches(then["strip"]) if each.pouch == then["pouch"]]
            disputed = then["pouch"] == "0204"  # 0.1.0 showed this of the newer order alone
            assert pouch.state == ("conflict" if disputed else then["state"])
            assert records.pharmacy.fates.history(pouch.id)[-1].state == pouch.state
        decided = [(each.pouch, each.kind, each.user, each.why) for each in records.reviews.decided()[::-1]]
        unseen = [("0106", "accept", "pharmacist", "Torn off"), ("0107", "discard", "pharmacist", "Torn off")]
        awaited = [(each.pouch, None, None, None) for each in records.reviews.queue()]
        assert set(decided + awaited) == {tuple(review.values()) for review in said["reviews"]} | set(unseen)
        assert Users(records).verify("pharmacist", "released 0.1.0")


def test_the_station_runs_on_and_its_next_backup_restores(station, said, tmp_path):
    command = [sys.executable, "-m", "edge", "run", station, "--seconds", "1"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, "recipe_failed" in done.stderr) == (0, False), done.stderr
    run("backup", station, tmp_path / "next.zip")
    run("restore", station, tmp_path / "next.zip")
    assert "entries are intact" in run("verify", station, "--seal", said["verify"].split()[-1])


def test_commands_that_only_read_leave_the_database_to_the_older_station(released):
    before = (released / "data" / "records.sqlite").read_bytes()
    run("verify", released / "station.toml")
    run("backup", released / "station.toml", released / "next.zip")
    assert (released / "data" / "records.sqlite").read_bytes() == before


def test_work_that_was_under_way_can_be_finished(released):
    with closing(Records(read_config(released / "station.toml"))) as records:
        [dispute] = records.disputes.page()
        records.disputes.settle(dispute.revision, "0204", "earlier", "pharmacist")
        assert records.orders.peek("0105") == records.strips.pouches(2, "repair")[0].items
        for pouch in [
            *records.reviews.queue(),
            *records.strips.pouches(2, "waiting"),
            *records.strips.pouches(2, "repair"),
        ]:
            records.reviews.decide(pouch.revision, "discard", "pharmacist")
        assert (records.strips.held(), records.reviews.waiting()) == (0, 0)


@pytest.mark.parametrize("setting", ["", "[records]\npatient_data_days = 30\n"])
def test_an_upgrade_erases_nothing_until_the_site_sets_a_time(released, monkeypatch, setting):
    (file := released / "station.toml").write_text(file.read_text() + setting)
    later = clock.now() + timedelta(days=100_000)
    monkeypatch.setattr(clock, "now", lambda: later)
    with closing(Records(read_config(file))) as records:
        for _ in range(6):
            records.tidy()
        passed = records.stored.get(records.pharmacy.fates.of_number("0101")[0].part)
        kept = [records.strips.get(1).source == "monday.csv", bool(passed.files), any(released.glob("orders/taken/*"))]
        assert kept == [not setting] * 3
