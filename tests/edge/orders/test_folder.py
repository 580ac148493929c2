import os
from pathlib import Path

import pytest

from edge.orders import folder as order_folder
from edge.orders.folder import OrderFolder
from tests.edge.desk import Desk

HEADER = "pouch,item,quantity,action\n"


@pytest.fixture
def desk(tmp_path, monkeypatch):
    monkeypatch.setattr(order_folder, "STILL_S", 0)
    with Desk(tmp_path, needs_order=True) as desk:
        desk.inbox = tmp_path / "orders"
        desk.watched = OrderFolder(desk.inbox, desk.records.orders)
        desk.watched.poll()
        yield desk


def test_a_file_is_read_once_it_has_its_name_and_only_once(desk):
    for name in ("strip.part", ".strip.csv", "~$strip.csv"):
        (desk.inbox / name).write_text(HEADER + "1,a,1\n")
    desk.watched.poll()
    assert desk.records.orders.peek("1") is None
    (desk.inbox / "strip.part").rename(desk.inbox / "Søndag.CSV")
    for _ in range(2):
        desk.watched.poll()
    assert [strip.source for strip in desk.records.strips.page()] == ["Søndag.CSV"]
    assert (desk.records.orders.peek("1"), len(list(desk.inbox.glob("taken/*Søndag.CSV")))) == ({"a": 1}, 1)


def test_a_file_that_is_still_growing_waits(desk, monkeypatch):
    monkeypatch.setattr(order_folder, "STILL_S", 1e-9)
    for rows in ("1,a,1\n", "1,a,1\n1,b,1\n"):
        (desk.inbox / "strip.csv").write_text(HEADER + rows)
        desk.watched.poll()
        assert desk.records.orders.peek("1") is None
    desk.watched.poll()
    assert desk.records.orders.peek("1") == {"a": 1, "b": 1}


def test_files_count_in_the_sequence_in_which_they_were_written(desk):
    for written, (name, row) in enumerate([("z.csv", "1,a,1"), ("a.csv", "1,b,1,replace")]):
        (desk.inbox / name).write_text(HEADER + row + "\n")
        os.utime(desk.inbox / name, (written, written))
    desk.watched.poll()
    assert desk.records.orders.claim("1", "part") == {"b": 1}


def test_a_refused_file_is_shown_but_not_logged_until_it_is_put_right(desk, caplog):
    file = desk.inbox / "Ada Lovelace.csv"
    file.write_text(HEADER + "1,warfarin,1\n1,warfarin,1\n")
    for _ in range(2):
        desk.watched.poll()
    [refused] = desk.watched.refusals
    assert (refused.file, "warfarin" in refused.message) == (file.name, True)
    assert caplog.messages == ["An orders file was refused"]
    file.write_text(HEADER + "1,warfarin,2\n")
    desk.watched.poll()
    assert (desk.watched.refusals, desk.records.orders.peek("1")) == ([], {"warfarin": 2})


def test_a_stop_before_the_file_is_moved_does_not_add_its_orders_again(desk, monkeypatch):
    def read_only(*_):
        raise PermissionError(13, "Permission denied")

    (desk.inbox / "strip.csv").write_text(HEADER + "1,a,1\n")
    with monkeypatch.context() as patch:
        patch.setattr(Path, "rename", read_only)
        desk.watched.poll()
    assert "cannot be moved" in desk.watched.refusals[0].message
    OrderFolder(desk.inbox, desk.records.orders).poll()
    assert (len(desk.records.strips.page()), (desk.inbox / "strip.csv").exists()) == (1, False)
