import threading

import cv2
import numpy as np
import pytest
import zxingcpp

from edge.contracts.activity import Activity
from edge.inspection import archive as archive_module
from edge.inspection import capture_writer
from edge.inspection.archive import Archive
from edge.inspection.compact import POUCH_BYTES, write_pouch_picture
from hw.sim.pouches import Pharmacy
from tests.edge.desk import BAD, GOOD
from tests.models import dots
from tests.waiting import wait_until

BATCH = Activity("batch")


@pytest.fixture
def saved():
    return []


@pytest.fixture
def archive(tmp_path, saved):
    return Archive(tmp_path, 1000, saved.append)


def kept(saved, kind):
    return [each.part for each in saved if each.kind == kind and each.files]


def test_every_reject_keeps_a_small_picture_while_full_captures_are_dropped(archive, saved, monkeypatch):
    disk_is_free = threading.Event()
    monkeypatch.setattr(capture_writer, "MAX_WAITING_BYTES", 3 * dots.capture().nbytes)
    monkeypatch.setattr(archive_module, "write_image", lambda stem, _: disk_is_free.wait() and stem)
    parts = [f"run-{number}" for number in range(10)]
    for part in parts:
        archive.keep(part, BATCH, [dots.capture()], BAD, pouch=False)
        wait_until(lambda part=part: part in kept(saved, "small"))
    disk_is_free.set()
    archive.close()
    assert (kept(saved, "small"), kept(saved, "reject")) == (parts, parts[:3])


def test_a_pass_that_the_gate_rejects_keeps_a_picture_whichever_is_known_first(archive, saved):
    archive.gate_rejected("run-1")
    for part in "run-1", "run-2", "run-3":
        archive.keep(part, BATCH, [dots.capture()], GOOD, pouch=False)
    archive.gate_rejected("run-2")
    archive.close()
    assert kept(saved, "small") == ["run-1", "run-2"]


def test_a_six_band_pouch_s_picture_is_compact_and_its_label_still_reads(tmp_path):
    capture = Pharmacy(px_per_mm=16).specimen(np.random.default_rng(0), "20270102").captures[0]
    file = write_pouch_picture(tmp_path / "pouch", capture)
    assert (capture.nbytes, file.stat().st_size <= POUCH_BYTES) == (14_745_600, True)
    assert [code.text for code in zxingcpp.read_barcodes(cv2.imread(str(file)))] == ["20270102"]
    noise = np.random.default_rng(0).integers(0, 256, (960, 1280, 3), np.uint8)
    assert write_pouch_picture(tmp_path / "noise", noise).stat().st_size <= POUCH_BYTES
