"""Damage is found early, a good backup restores, and only one connection ever writes."""

import shutil
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing

import pytest

from edge.records import disk, handover, schema
from edge.records.database import CannotRecord, Damaged
from edge.storage import backup, store
from edge.storage.store import Records
from models.refusal import Refusal
from tests.edge.commands.test_records import command
from tests.edge.desk import BAD, Desk
from tests.waiting import wait_until


def zero_a_page_of_parts(desk):
    desk.send(*[BAD] * 300)
    root = desk.records.database.value("SELECT rootpage FROM sqlite_master WHERE name = 'parts'")
    desk.records.close()
    with desk.records.database.path.open("r+b") as file:
        file.seek((root - 1) * 4096 + 8)
        file.seek((int.from_bytes(file.read(4), "big") - 1) * 4096)  # the root's last child
        file.write(bytes(4096))


def empty_the_file(desk):
    desk.records.close()
    desk.records.database.path.write_bytes(b"")


@pytest.mark.parametrize("damage", [zero_a_page_of_parts, empty_the_file])
def test_damage_is_found_at_the_start_by_verify_and_by_backup_and_a_restore_mends_it(desk, tmp_path, damage):
    command(desk, "backup", tmp_path / "good.zip")
    damage(desk)
    with pytest.raises(Damaged, match="restore a backup"):
        desk.open()
    verified = command(desk, "verify")
    assert (verified.exit_code, "damaged" in verified.output) == (1, True)
    with pytest.raises(Damaged):
        command(desk, "backup", tmp_path / "backups" / "bad.zip")
    assert not list(tmp_path.glob("backups/*"))
    command(desk, "restore", tmp_path / "good.zip")
    desk.open()
    assert desk.records.batches.current().lot == "L1"


def test_a_check_that_outlasts_the_start_goes_on(desk, monkeypatch):
    zero_a_page_of_parts(desk)
    monkeypatch.setattr(store.BackgroundCheck, "wait", lambda *_: None)
    with closing(Records(desk.config)) as records:
        assert wait_until(lambda: records.integrity.damage)


def test_a_deleted_database_does_not_begin_a_new_history(desk):
    desk.records.close()
    desk.records.database.path.unlink()
    with pytest.raises(Refusal, match="is missing"):
        desk.open()


def test_a_start_on_a_full_disk_asks_for_space_and_not_for_a_backup(desk, monkeypatch):
    def fail(*_):
        raise sqlite3.OperationalError("disk I/O error")

    desk.records.close()
    monkeypatch.setattr(schema, "version_of", fail)
    monkeypatch.setattr(disk, "free_mb", lambda _: 0)
    with pytest.raises(Refusal, match=r"is full .* Free some space\.$"):
        desk.open()
    assert not (desk.records.folder / disk.RESERVE).exists()


def test_what_a_killed_backup_leaves_is_in_sight_and_gone_after_the_next(desk, tmp_path):
    kill = "import os, zipfile; from edge.cli import main; zipfile.ZipFile.write = lambda *_, **__: os._exit(9); main()"
    subprocess.run([sys.executable, "-c", kill, "backup", desk.file, tmp_path / "backups" / "killed.zip"])
    [left] = (tmp_path / "backups").iterdir()
    assert left.name.startswith("backup.unfinished")
    with backup._scratch_in(tmp_path / "backups") as at_work:
        (at_work / "backup.zip").touch()
        command(desk, "backup", tmp_path / "backups" / "next.zip")
        assert {path.name for path in (tmp_path / "backups").iterdir()} == {"next.zip", at_work.name}


def test_a_restore_leaves_the_orders_folder_as_it_is(tmp_path):
    with Desk(tmp_path, needs_order=True, station={"orders": "data/orders"}) as desk:
        (orders := desk.config.station.orders).mkdir()
        orders.chmod(0o2770)
        (orders / "long since read.csv").write_text("pouch,item,quantity\n1,a,1\n")
        command(desk, "backup", tmp_path / "backup.zip")
        desk.order("1,a,1")
        (orders / "long since read.csv").unlink()
        (orders / "cancel.csv").write_text("pouch,item,quantity,action\n1,,,cancel\n")
        desk.records.close()
        command(desk, "restore", tmp_path / "backup.zip")
        assert ([path.name for path in orders.glob("*.csv")], orders.stat().st_mode & 0o7777) == (
            ["cancel.csv"],
            0o2770,
        )
        shutil.rmtree(desk.records.folder)
        assert "long since read.csv" in command(desk, "restore", tmp_path / "backup.zip").output


def test_a_command_beside_the_station_cannot_write_and_hands_its_audit_entry_over(desk):
    with closing(Records(desk.config, beside=True)) as beside:
        with pytest.raises(CannotRecord, match="readonly"):
            beside.database.set_fact("second", "writer")
        changes = desk.records.database._writer.total_changes
        adding = threading.Thread(target=beside.audit.append, args=("root", "add user", None, "ada"))
        adding.start()
        [file] = wait_until(lambda: list(desk.records.folder.glob(f"{handover.FOLDER}/[0-9]*.json")))
        assert desk.records.audit.page()[0].new != "ada"
        shutil.copy(file, kept := desk.file.with_name("kept"))
        desk.records.tidy()
        adding.join()
    assert desk.records.database._writer.total_changes > changes
    kept.rename(file)  # as after a stop before its removal
    desk.records.tidy()
    assert [entry.new for entry in desk.records.audit.page()].count("ada") == 1


def test_with_no_station_running_the_command_records_its_entry_itself(desk):
    desk.records.close()
    with closing(Records(desk.config, beside=True)) as beside:
        beside.audit.append("root", "add user", None, "ada")
        assert beside.audit.page()[0].new == "ada"
