import os
import threading
from contextlib import closing
from pathlib import Path

import pytest

from edge.contracts.outcome import NoOrder
from edge.orders import folder
from edge.orders.folder import OrderFolder
from edge.orders.parsing import parse_order_changes
from tests.edge.commands.test_records import command
from tests.edge.desk import Desk
from tests.waiting import wait_until

HEADER = "pouch,item,quantity,action\n"


@pytest.fixture
def desk(tmp_path, monkeypatch):
    """`desk.after(seconds)` lets that time go by, with the station looking at the folder before and after."""
    now_s = [0.0]

    def after(seconds):
        desk.watched.poll()
        now_s[0] += seconds
        desk.watched.poll()

    monkeypatch.setattr(folder, "monotonic", lambda: now_s[0])
    with (
        Desk(tmp_path, needs_order=True, station={"orders": "orders"}) as desk,
        closing(OrderFolder(tmp_path / "orders", desk.records.orders)) as watched,
    ):
        desk.inbox, desk.watched, desk.after = tmp_path / "orders", watched, after
        watched.poll()
        yield desk


def deliver(desk, name, text):
    (desk.inbox / "new.part").write_text(text)
    (desk.inbox / "new.part").rename(desk.inbox / name)


def test_a_file_that_is_renamed_into_place_is_read_at_once_and_only_once(desk):
    for name in ("strip.part", ".strip.csv", "~$strip.csv"):
        (desk.inbox / name).write_text(HEADER + "1,a,1\n")
    desk.after(10)
    assert desk.records.orders.peek("1") is None
    (desk.inbox / "strip.part").rename(desk.inbox / "Søndag.CSV")
    desk.after(0)
    assert [(strip.source, strip.user) for strip in desk.records.strips.page()] == [("Søndag.CSV", "(orders folder)")]
    assert (desk.records.orders.peek("1"), len(list(desk.inbox.glob("taken/*Søndag.csv")))) == ({"a": 1}, 1)


def test_a_file_is_not_read_while_its_sender_has_it_open_however_long_that_is(desk):
    with (desk.inbox / "strip.csv").open("w", buffering=1) as file:
        file.write(HEADER + "1,a,1\n")
        desk.after(600)
        assert (desk.records.orders.peek("1"), "not finished" in desk.watched.refusals[0].message) == (None, True)
        file.write("1,b,1\n")
    desk.after(folder.STILL_S)
    assert (desk.records.orders.peek("1"), desk.watched.refusals) == ({"a": 1, "b": 1}, [])
    [taken] = desk.inbox.glob("taken/*")
    assert parse_order_changes(taken.read_bytes(), "")["1"].order == {"a": 1, "b": 1}


def test_a_sender_may_close_its_file_between_rows(desk):
    for text in HEADER + "1,a,1\n", "1,b,1\n":
        with (desk.inbox / "strip.csv").open("a") as file:
            file.write(text)
        desk.after(1.5)
        assert desk.records.orders.peek("1") is None
    desk.after(folder.STILL_S)
    assert desk.records.orders.peek("1") == {"a": 1, "b": 1}


def test_a_file_that_changes_after_all_holds_its_strip_and_what_passed_is_reviewed(desk, monkeypatch):
    monkeypatch.setattr(desk.watched._writers, "arrival_of", lambda _: "unknown")  # as on a network mount
    with (desk.inbox / "strip.csv").open("w", buffering=1) as file:
        file.write(HEADER + "1,a,1\n2,a,1\n")
        desk.after(folder.STILL_S)
        assert desk.scan("2")[1] == {"a": 1}
        file.write("2,b,1\n3,a,1\n")
    desk.after(0)
    assert desk.strip() == (True, {"unreadable": 1, "review": 1})
    assert desk.records.orders.claim("1", "part") == NoOrder("order_unreadable")
    desk.after(folder.STILL_S)
    assert [desk.records.orders.peek(pouch) for pouch in "123"] == [{"a": 1}, {"a": 1, "b": 1}, {"a": 1}]
    assert (desk.pouch("2").state, desk.pouch("2").against_accepting) == ("review", "order_replaced")


@pytest.mark.parametrize(("second", "state"), [("1,b,1\n", "review"), ("\0", "passed")])
def test_the_rest_of_a_file_that_comes_under_the_same_name_holds_its_beginning(desk, second, state):
    deliver(desk, "strip.csv", HEADER + "1,a,1\n")
    desk.after(0)
    desk.scan("1")
    (desk.inbox / "strip.csv").write_text(second)
    desk.after(folder.STILL_S)
    assert (len(desk.watched.refusals), desk.pouch("1").state) == (1, state)


def test_a_file_with_another_ending_is_read_or_refused_but_never_ignored(desk):
    deliver(desk, "orders.csv", HEADER + "1,a,1\n")
    deliver(desk, "z cancel.txt", HEADER + "1,,,cancel\n")
    deliver(desk, "cancel.xlsx", "no workbook")
    desk.after(0)
    assert (desk.pouch("1").state, [each.file for each in desk.watched.refusals]) == ("cancelled", ["cancel.xlsx"])


def test_files_count_in_the_sequence_in_which_they_were_written(desk):
    for written, (name, row) in enumerate([("z.csv", "1,a,1"), ("a.csv", "1,b,1,replace")]):
        (desk.inbox / name).write_text(HEADER + row + "\n")
        os.utime(desk.inbox / name, (written, written))
    desk.after(folder.STILL_S)
    assert desk.records.orders.claim("1", "part") == {"b": 1}


def test_a_huge_file_does_not_hold_up_a_later_one(desk, monkeypatch):
    go_on, read = threading.Event(), desk.records.orders.read
    monkeypatch.setattr(folder, "LARGE_BYTES", 100)
    monkeypatch.setattr(
        desk.records.orders, "read", lambda text, name: (name == "z.csv" or go_on.wait()) and read(text, name)
    )
    deliver(desk, "huge.csv", HEADER + "".join(f"{pouch},a,1\n" for pouch in range(50)))
    deliver(desk, "z.csv", HEADER + "urgent,a,1\n")
    desk.after(0)
    known = desk.records.orders.known(["urgent", "49"])
    go_on.set()
    assert known == {"urgent"}
    wait_until(lambda: desk.after(0) or not (desk.inbox / "huge.csv").exists())
    assert sorted(sum(strip.pouches.values()) for strip in desk.records.strips.page()) == [1, 50]


def test_a_refused_file_is_shown_but_not_logged_until_it_is_put_right(desk, caplog):
    deliver(desk, "Ada Lovelace.csv", "patient,drug\nLovelace,warfarin\n")
    desk.after(1)
    assert [each.file for each in desk.watched.refusals] == ["Ada Lovelace.csv"]
    assert caplog.messages == ["An orders file was refused"]
    deliver(desk, "Ada Lovelace.csv", HEADER + "1,warfarin,2\n")
    desk.after(0)
    assert (desk.watched.refusals, desk.records.orders.peek("1")) == ([], {"warfarin": 2})


def test_a_stop_before_the_file_is_removed_does_not_add_its_orders_again(desk, monkeypatch):
    def read_only(path, missing_ok=False):
        if not missing_ok:
            raise PermissionError(13, "Permission denied")

    deliver(desk, "strip.csv", HEADER + "1,a,1\n")
    with monkeypatch.context() as patch:
        patch.setattr(Path, "unlink", read_only)
        desk.after(0)
    assert "cannot be removed" in desk.watched.refusals[0].message
    with closing(OrderFolder(desk.inbox, desk.records.orders)) as desk.watched:
        desk.after(folder.STILL_S)
    assert (len(desk.records.orders.files.page()), (desk.inbox / "strip.csv").exists()) == (1, False)


def test_after_a_restore_the_cancellations_since_the_backup_still_hold(desk, tmp_path):
    desk.order("+1,a,1", "2,a,1", "3,a,1")  # the copy in `taken` guards a plus sign, with which HIBC codes start
    command(desk, "backup", tmp_path / "backup.zip")
    desk.order("+1,,,cancel")
    deliver(desk, "unread.csv", HEADER + "2,,,cancel\n")
    desk.records.close()
    said = command(desk, "restore", tmp_path / "backup.zip").output
    assert ("Strip 1: 1 cancelled." in said, "unread.csv" in said) == (True, True)
    desk.open()
    with closing(OrderFolder(desk.inbox, desk.records.orders)) as desk.watched:
        desk.after(folder.STILL_S)
    assert [desk.scan(pouch)[1] for pouch in ("+1", "2", "3")] == ["order_cancelled"] * 2 + [{"a": 1}]
