import numpy as np
import pytest
import zxingcpp

from edge.inspection.barcode import read_pouch_numbers
from hw.sim.pouches import Pharmacy


def printed(kind, *numbers):
    film = np.full((300, 500, 1), 200, np.uint8)
    for index, number in enumerate(numbers):
        barcode = zxingcpp.create_barcode(number, getattr(zxingcpp.BarcodeFormat, kind))
        ink = np.asarray(zxingcpp.write_barcode_to_image(barcode, 2 if kind == "Code128" else 4))
        film[30 : 30 + len(ink), 20 + 240 * index : 20 + 240 * index + ink.shape[1], 0] = ink
    return film


@pytest.mark.parametrize("bands", [1, 3, 26])
def test_a_simulated_pouch_carries_its_number(bands):
    specimen = Pharmacy(types=2, bands=bands).specimen(np.random.default_rng(0), "0024-B")
    assert read_pouch_numbers(specimen.captures[0]) == {"0024-B"}


@pytest.mark.parametrize("kind", ["DataMatrix", "QRCode", "Code128"])
def test_every_distinct_number_in_view_is_read(kind):
    assert read_pouch_numbers(printed(kind, "1111", "2222")) == {"1111", "2222"}
    assert read_pouch_numbers(printed(kind, "1111", "1111")) == {"1111"}
    assert read_pouch_numbers(printed(kind)) == set()


@pytest.mark.parametrize("band", range(6))
def test_ink_that_shows_in_one_dim_band_is_read(band):
    capture = np.zeros((300, 500, 6), np.uint16)
    capture[..., band] = printed("DataMatrix", "77")[..., 0] * np.uint16(4)
    assert read_pouch_numbers(capture) == {"77"}
