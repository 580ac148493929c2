import os

from edge.records import disk
from tests.edge.desk import BAD, GOOD, Desk


def test_the_budget_drops_the_oldest_pictures_and_no_record(desk):
    parts = desk.send(BAD, BAD, BAD)
    files = [desk.photograph(part) for part in parts]
    desk.records.captures.prune(files[2].stat().st_size)
    assert [file.exists() for file in files] == [False, False, True]
    assert [each.files for each in desk.records.stored.rejects()] == [(files[2],), (), ()]
    assert desk.records.captures.bytes_used() == files[2].stat().st_size


def test_no_picture_is_dropped_while_its_pouch_is_in_flight_or_awaits_review(tmp_path):
    with Desk(tmp_path, needs_order=True, records={"picture_budget_mb": 1e-6}) as desk:
        desk.order("1,dot,1", "2,dot,1", "3,dot,1")
        claiming = desk.new_part()
        desk.records.orders.claim("3", claiming)
        files = [desk.photograph(part) for part in (desk.scan("1", BAD)[0], desk.see(), claiming, desk.scan("2")[0])]
        desk.records.tidy()
        assert [file.exists() for file in files] == [True, True, True, False]
        [review] = desk.records.reviews.queue()
        desk.records.reviews.decide(review.id, review.part.part, "1", "discard", "pharmacist")
        desk.records.tidy()
        assert [file.exists() for file in files] == [False, True, True, False]


def test_a_sampled_pass_is_kept_whether_its_captures_come_before_or_after_its_outcome(desk):
    early, [late] = desk.see(), desk.send(GOOD)
    files = {part: desk.photograph(part) for part in (early, late)}
    desk.finish(early)
    assert {each.part: (each.verdict, *each.files) for each in desk.records.stored.pictured(desk.batch)} == {
        part: (GOOD, file) for part, file in files.items()
    }


def test_a_file_that_a_kill_left_unknown_rejoins_its_part_and_the_budget(desk):
    part = desk.see()
    file = desk.photograph(part, announce=False)
    os.utime(file, (0, 0))
    desk.kill_and_restart()
    desk.records.tidy()
    assert (desk.records.stored.get(part).files, desk.records.captures.bytes_used()) == ((file,), file.stat().st_size)


def test_a_filling_disk_warns_first_and_then_gives_up_pictures(desk, monkeypatch):
    file = desk.photograph(desk.send(BAD)[0])
    for free_mb, warned, kept in (2100, False, True), (1900, True, True), (2050, True, True), (400, True, False):
        monkeypatch.setattr(disk, "free_mb", lambda _, free_mb=free_mb: free_mb)
        assert (desk.records.tidy()["disk_low"], file.exists()) == (warned, kept)
