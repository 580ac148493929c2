import csv
from pathlib import Path

import cv2
import numpy as np
import pytest
import zxingcpp

from edge.contracts.outcome import NoOrder
from edge.inspection.barcode import order_by_label, read_label
from edge.inspection.label import Code, identify, parse_choice, scanned_numbers
from edge.services.label_choice import chosen_place, places_on
from hw.images import read_image
from hw.sim.pouches import Pharmacy

SHARED = Path(__file__).parents[4] / "shared/data/barcodes"
FIELDS = Code("DataMatrix", "1011|R88213|20270104|0800")


def printed(*codes, angle=0, **options):
    film = np.full((560, 640), 200, np.uint8)
    for index, (kind, text) in enumerate(codes):
        barcode = zxingcpp.create_barcode(text, getattr(zxingcpp.BarcodeFormat, kind), **options)
        ink = np.asarray(zxingcpp.write_barcode_to_image(barcode, 4 if kind in ("DataMatrix", "QRCode") else 2))[:130]
        film[140 + 150 * index :, 140:][: len(ink), : ink.shape[1]] = np.where(ink, 200, 30)
    turn = cv2.getRotationMatrix2D((320, 280), angle, 1)
    return cv2.warpAffine(film, turn, (640, 560), borderValue=200)[..., None]


def pouch_in(capture, *ordered, choice=None):
    codes = capture if isinstance(capture, list) else read_label([capture])
    return identify(codes, choice and parse_choice(choice), set(ordered).intersection)


@pytest.mark.parametrize("bands", [1, 3, 26])
def test_a_simulated_pouch_carries_its_number(bands):
    specimen = Pharmacy(types=2, bands=bands).specimen(np.random.default_rng(0), "0024-B")
    assert pouch_in(specimen.captures[0], "0024-B") == ("0024-B", "")


@pytest.mark.parametrize(
    ("kind", "text", "number"),
    [
        *[(kind, "P0012", "P0012") for kind in ("DataMatrix", "QRCode", "Code128", "Code93", "Code39")],
        ("Code39", "100001", "100001"),  # which is also a sound Code 32
        ("Code39Ext", "p1", "p1"),
        ("Codabar", "A0012345B", "0012345"),
        ("ITF", "00123456", "00123456"),
        ("UPCA", "036000291452", "036000291452"),
        ("EAN13", "5712345000014", "5712345000014"),
        ("EAN8", "96385074", "96385074"),
    ],
)
def test_a_code_is_read_turned_and_pale_on_dark(kind, text, number):
    for angle in (0, 25, 90, 140):
        film = printed((kind, text), angle=angle)
        assert pouch_in(film, number) == pouch_in(230 - film, number) == (number, ""), angle


@pytest.mark.parametrize("kind", ["Aztec", "PDF417"])
def test_the_rarer_codes_are_read_level_and_upright(kind):
    assert [pouch_in(printed((kind, "P0012"), angle=angle), "P0012")[0] for angle in (0, 90)] == ["P0012"] * 2


def test_a_slanted_itf_code_is_not_read_as_a_shorter_number():
    for angle in range(20, 70, 3):
        assert read_label([printed(("ITF", "267459"), angle=angle)]) == {Code("ITF", "267459")}, angle


def test_a_gs1_code_names_its_serial_number_and_not_its_lot():
    film = printed(("DataMatrix", "(01)05712345000014(17)270131(10)L21(21)P7"), gs1=True)
    assert pouch_in(film, "P7", "L21") == ("P7", "")
    assert pouch_in(film, "L21") == ("P7", "no_order")
    assert pouch_in(film, "L21/2027-01-31", choice="DataMatrix:(10),ymd=DataMatrix:(17)") == ("L21/2027-01-31", "")


def test_a_second_code_does_no_harm_but_a_second_pouch_rejects():
    film = printed(("DataMatrix", "P1"), ("Code128", "R88213"), angle=35)
    assert pouch_in(film, "P1") == ("P1", "")
    assert pouch_in(film, "P1", "R88213") == (None, "two_parts")
    assert pouch_in(film, "P1", "R88213", choice="DataMatrix") == ("P1", "")
    assert pouch_in(film) == (None, "no_order")
    assert pouch_in(printed(), "P1") == (None, "no_barcode")


@pytest.mark.parametrize("band", range(6))
def test_ink_that_shows_in_one_dim_band_is_read_beside_another_code(band):
    capture = np.repeat(printed(("Code128", "R1")), 6, axis=2).astype(np.uint16)
    capture[..., band] = printed(("DataMatrix", "77"))[..., 0] * np.uint16(4)
    order = order_by_label([capture], lambda codes: {} if Code("DataMatrix", "77") in codes else NoOrder("no_order"))
    assert order == {}


def test_a_field_is_never_guessed_and_its_text_is_not_stored():
    assert pouch_in([FIELDS], "1011", "0800") == (None, "no_order")
    assert pouch_in([FIELDS], "1011", "0800", choice="DataMatrix:1/4") == ("1011", "")
    assert pouch_in([Code("DataMatrix", "0800|1011|R1")], "0800", choice="DataMatrix:1/4") == (None, "no_barcode")


def test_a_number_that_restarts_needs_its_own_date_or_strip():
    daily = "DataMatrix:1/4,ymd=DataMatrix:3/4"
    assert pouch_in([FIELDS], "1011/2027-01-04", "1011/2027-01-05", choice=daily) == ("1011/2027-01-04", "")
    assert pouch_in([FIELDS], "1011", "1011/2027-01-05", choice=daily) == ("1011/2027-01-04", "no_order")
    two = [Code("QRCode", "7"), Code("Code128", "S1")]
    assert pouch_in(two, "7/S1", choice="QRCode,strip=Code128") == ("7/S1", "")
    assert pouch_in([*two, Code("Code128", "S2")], "7/S1", choice="QRCode,strip=Code128") == (None, "no_barcode")
    assert "1011/2027-01-04" in scanned_numbers(FIELDS.text, parse_choice(daily))


def test_codes_of_one_kind_are_told_apart_by_length_and_cut_by_characters():
    codes = [Code("Code128", "2701040012"), Code("Code128", "R88213")]
    assert places_on(codes) == {"Code128[1-10/10]": "2701040012", "Code128[1-6/6]": "R88213"}
    number, date = (chosen_place(codes, "Code128[1-10/10]", characters) for characters in ("7-10", "1-6"))
    assert parse_choice(f"{number},ymd={date}").numbers(codes) == {"0012/2027-01-04"}


@pytest.mark.skipif(not SHARED.is_dir(), reason="../shared is absent")
def test_the_shared_labels_name_their_pouches():
    for name, pouch in list(csv.reader((SHARED / "numbers.csv").read_text().splitlines()))[1:]:
        choice = "DataMatrix:1/4" if name == "fields.png" else None
        assert pouch_in(read_image(SHARED / name), pouch, choice=choice) == (pouch, ""), name
