import os
from datetime import timedelta

from edge.records import clock, disk
from edge.reports.batch_report import batch_report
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
        desk.decide("1", "discard")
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


def test_a_reject_keeps_its_small_picture_when_its_capture_is_dropped_and_the_report_counts_those_with_none(desk):
    pictured, _ = desk.send(BAD, BAD)
    full, small = desk.photograph(pictured), desk.photograph(pictured, kind="small")
    os.truncate(full, 10**6)
    desk.records.database.execute("DELETE FROM captures WHERE kind = 'reject'")
    desk.records.captures.add(pictured, full, "reject", of_pouch=False)
    desk.records.captures.prune(10**5)
    assert desk.records.stored.get(pictured).views == (small,)
    page = batch_report(desk.records, desk.batch)
    assert (page.count("data:image/jpeg"), "no longer kept: 1." in page) == (1, True)


def test_a_pouch_keeps_its_picture_for_the_stated_days_whatever_the_budget(tmp_path, monkeypatch):
    with Desk(tmp_path, needs_order=True, records={"picture_budget_mb": 1e-6, "picture_days": 30}) as desk:
        desk.order("1,dot,1")
        picture, today = desk.photograph(desk.scan("1")[0], kind="pouch"), clock.now()
        for days, kept in (30, True), (31, False):
            monkeypatch.setattr(clock, "now", lambda days=days: today + timedelta(days))
            desk.records.tidy()
            assert picture.exists() == kept
        assert (desk.records.captures.bytes_used(), desk.counts.passed) == (0, 1)


def test_the_station_warns_before_the_disk_is_too_small_for_those_days_and_when_it_drops_one(pharmacy, monkeypatch):
    pharmacy.order("1,dot,1")
    [part, _] = pharmacy.scan("1")
    os.truncate(picture := pharmacy.photograph(part, announce=False, kind="pouch"), 10**8)  # a day's worth
    pharmacy.records.captures.add(part, picture, "pouch", of_pouch=True)
    for free_mb, at_risk, dropped in (15_100, False, False), (14_900, True, False), (400, False, True):
        monkeypatch.setattr(disk, "free_mb", lambda _, free_mb=free_mb: free_mb)
        warnings = pharmacy.records.tidy()
        assert (warnings["pictures_at_risk"], warnings["pictures_dropped"]) == (at_risk, dropped)
        assert picture.exists() != dropped
