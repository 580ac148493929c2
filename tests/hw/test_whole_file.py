import os

from hw.whole_file import write_whole


def test_the_content_is_on_the_disk_before_it_has_its_name_and_the_name_before_the_write_returns(tmp_path, monkeypatch):
    file, flushed = tmp_path / "users.json", []
    file.write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", lambda opened: flushed.append((os.fstat(opened).st_ino, file.read_bytes())))
    write_whole(file, b"new")
    assert flushed == [(file.stat().st_ino, b"old"), (tmp_path.stat().st_ino, b"new")]
