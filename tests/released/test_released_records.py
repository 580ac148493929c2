"""A released version's data folder, and its backup, open whole."""

import csv
import shutil
import subprocess
import sys
from contextlib import closing

import pytest
from typer.testing import CliRunner

from edge.access.users import Users
from edge.cli import app
from edge.config.sections import read_config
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
        strips = {strip.id: strip for strip in records.strips.page()}
        for then in said["strips"]:
            assert strips[then["id"]].model_dump(include=set(then)) == then
        for then in said["orders"]:
            assert then["pouch"] in [each.pouch for each in records.strips.pouches(then["strip"], then["state"])]
        reviews = [*records.reviews.decided()[::-1], *records.reviews.queue()]
        assert [review.model_dump(include={"pouch", "decision", "user", "why"}) for review in reviews] == said[
            "reviews"
        ]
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
