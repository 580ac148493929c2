import cv2
import numpy as np
import pytest

from hw.movement import moved_between_bands
from hw.sim.pouches import Pharmacy


def tablets(*each_band):
    """A capture from each band's list of (column, brightness)."""
    bands = np.full((len(each_band), 200, 260), 1500, np.float32)
    for band, discs in zip(bands, each_band, strict=True):
        for column, brightness in discs:
            cv2.circle(band, (column, 100), 16, (brightness,), -1)
    noise = np.random.default_rng(0).normal(0, 60, bands.shape)
    return np.ascontiguousarray(np.moveaxis(bands + noise, 0, -1)).astype(np.uint16)


@pytest.mark.parametrize("backlit", [False, True])
def test_still_pouches_pass_and_a_strip_that_slips_does_not(backlit):
    pharmacy, rng = Pharmacy(backlit=backlit), np.random.default_rng(0)
    for number in range(12):
        capture = pharmacy.specimen(rng, "12345678").captures[0] if number else pharmacy.empty(rng)
        frames = capture.shape[2]
        assert not moved_between_bands(capture, frames)
        band = 1 + number % 5
        capture[..., band:] = np.roll(capture[..., band:], 3, axis=number % 2)
        assert moved_between_bands(capture, frames)


def test_tablets_that_vanish_in_different_bands_have_not_moved():
    assert not moved_between_bands(tablets([(60, 30_000)], [(200, 30_000)], [(60, 4000), (200, 50_000)], []), 4)


def test_one_tablet_that_rolls_among_still_ones_has_moved():
    still = [(40, 40_000), (220, 40_000)]
    assert moved_between_bands(tablets([*still, (130, 9000)], [*still, (135, 20_000)]), 2)


def test_a_creep_of_a_pixel_a_band_adds_up():
    assert moved_between_bands(tablets(*([(100 + band, 30_000)] for band in range(6))), 6)


def test_the_colours_of_one_frame_are_not_bands_that_could_move():
    first, second = tablets(*[[(100, 30_000)]] * 3), tablets(*[[(106, 30_000)]] * 3)
    assert not moved_between_bands(np.dstack([first[..., 0], second[..., :2]]), 1)
    assert not moved_between_bands(np.dstack([first, first // 2]), 2)
    assert moved_between_bands(np.dstack([first, second]), 2)


def test_noise_and_darkness_are_still():
    assert not moved_between_bands(tablets([], [], []), 3)
    assert not moved_between_bands(np.zeros((50, 50, 3), np.uint8), 3)
