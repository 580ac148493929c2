import cv2
import numpy as np
import pytest

from hw.calibration import Calibration, Optics, read_calibration
from hw.errors import HardwareError
from tests.hw.rigs import Rig

FULL = 65535


@pytest.mark.parametrize(("dtype", "bands"), [(np.uint8, 3), (np.uint16, 1), (np.uint16, 7)])
def test_grey_comes_out_at_its_reflectance_everywhere_and_in_every_band(dtype, bands):
    rig = Rig(0, (60, 80, bands), dtype)
    corrected = Optics(rig.calibrate(), rig.shape, None, None).correct(rig.photograph(0.5))
    assert (corrected.shape, corrected.dtype) == (rig.shape, dtype)
    assert np.abs(corrected / np.iinfo(dtype).max - 0.4).max() < 0.025


@pytest.mark.parametrize("zoom", [0.7, 1, 1.6, 2, 4.3])
def test_a_mark_has_the_same_place_and_size_at_any_magnification(zoom):
    scene = np.zeros((60, 80, 6), np.float32)
    scene[20:30, 40:56] = 1
    rig = Rig(1, scene.shape, zoom=zoom)
    optics = Optics(rig.calibrate(width_mm=40), rig.shape, mm_per_px=0.5, crop=[30, 10, 40, 30])
    corrected = optics.correct(rig.photograph(scene))
    assert corrected.shape == optics.shape == (30, 40, 6)
    assert np.allclose(cv2.boundingRect(np.uint8(corrected[..., 5] > 0.4 * FULL)), (10, 10, 16, 10), atol=1)


def test_without_a_calibration_a_capture_is_untouched_or_only_cropped():
    raw = Rig(0, (60, 80, 3)).photograph(0.5)
    assert Optics(None, raw.shape, None, None).correct(raw) is raw
    assert np.array_equal(Optics(None, raw.shape, None, [5, 10, 20, 30]).correct(raw), raw[10:40, 5:25])


def test_dust_on_the_target_is_not_printed_on_every_part():
    rig, target = Rig(0, (60, 80, 1)), np.ones((60, 80, 1))
    target[30:32, 40:42] = 0.3
    corrected = Optics(rig.calibrate(white=target), rig.shape, None, None).correct(rig.photograph(0.5))
    assert corrected.max() < 0.42 * FULL


@pytest.mark.parametrize(
    ("white", "cause"),
    [
        (0.001, "hardly brighter"),
        (3, "overexposed"),
        (np.pad(np.ones((60, 70, 2)), ((0, 0), (0, 10), (0, 0))), "dark areas"),
    ],
)
def test_an_unusable_white_reference_is_refused(white, cause):
    with pytest.raises(HardwareError, match=f"Band 1 .*{cause}"):
        Rig(0, (60, 80, 2)).calibrate(white=white)


def test_references_that_flicker_clip_at_twelve_bits_or_differ_in_size_are_refused():
    rig = Rig(0, (60, 80, 1))
    dark, white = [rig.photograph(0)], rig.photograph(1)
    for whites, cause in (
        ([white, rig.photograph(0.7)], "changes"),
        ([white.clip(0, 16383)], "overexposed"),
        ([white[1:]], "one size"),
        ([], "one size"),
    ):
        with pytest.raises(HardwareError, match=cause):
            Calibration.from_references(dark, whites, None)


@pytest.mark.parametrize(
    ("width_mm", "shape", "mm_per_px", "crop", "cause"),
    [
        (None, (60, 80, 3), None, None, "in 2 bands, but these are"),
        (None, (60, 80, 2), 0.5, None, "scale is unknown"),
        (40, (60, 80, 2), 0.1, None, "resolves only 0.5"),
        (40, (60, 80, 2), 1, [30, 0, 20, 10], "view of 40 × 30"),
        (40, (60, 80, 2), None, [0, 0, 0, 10], "does not lie within"),
    ],
)
def test_settings_that_do_not_fit_one_another_are_refused(width_mm, shape, mm_per_px, crop, cause):
    with pytest.raises(HardwareError, match=cause):
        Optics(Rig(0, (60, 80, 2)).calibrate(width_mm), shape, mm_per_px, crop)


def test_a_capture_of_another_depth_is_refused():
    rig = Rig(0, (60, 80, 2))
    with pytest.raises(HardwareError, match="at 8 bits"):
        Optics(rig.calibrate(), rig.shape, None, None).correct(np.zeros(rig.shape, np.uint8))


@pytest.mark.parametrize("width_mm", [None, 40])
def test_a_calibration_survives_its_file_and_damage_is_noticed(tmp_path, width_mm):
    calibration, path = Rig(0, (60, 80, 2)).calibrate(width_mm), tmp_path / "calibration.npz"
    path.write_bytes(calibration.to_bytes())
    read = read_calibration(path)
    assert np.array_equal([read.dark, read.white], [calibration.dark, calibration.white])
    assert read.mm_per_px == calibration.mm_per_px
    whole = path.read_bytes()
    for damaged in b"", b"text", whole[:5000], whole[:5000] + b"\xff\xff" + whole[5002:]:
        path.write_bytes(damaged)
        with pytest.raises(HardwareError, match="calibrate"):
            read_calibration(path)
