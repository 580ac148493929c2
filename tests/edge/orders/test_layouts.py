"""Packers' own files, and rows that are bad."""

import io
from datetime import datetime
from pathlib import Path

import openpyxl
import pytest
import tomli
from pydantic import ValidationError

from edge.config.order_files import OrderLayout
from edge.orders.cells import read_dose_time
from edge.orders.parsing import OrderChange, parse_order_changes
from edge.orders.table import TableRefusal
from edge.orders.unknown_items import unknown_items

EXAMPLES = Path(__file__).parents[3] / "examples/orders"
LAYOUTS = [OrderLayout(**each) for each in tomli.loads((EXAMPLES / "layouts.toml").read_text())["order_files"]]
SOUND = "pouch,item,quantity,patient,action\nP1,A,1,Li,\nP1,B,¾,Li,\nP2,A,1 1/4,Bo,\n"


def parse(text, name="orders.csv"):
    return parse_order_changes(text if isinstance(text, bytes) else text.encode(), name, LAYOUTS)


@pytest.mark.parametrize(
    ("name", "within"), [("mapped.csv", ""), ("headerless.txt", "/2027-01-04"), ("fixed-width.dat", "/R88213")]
)
def test_each_example_gives_the_same_strip(name, within):
    morning, evening = [("Ada Example", "East", f"2027-01-04 {time}") for time in ("08:00", "20:00")]
    assert parse((EXAMPLES / name).read_bytes(), name.upper()) == {
        f"1010{within}": OrderChange("new", {}, "Ada Example", "East", "2027-01-04"),
        f"1011{within}": OrderChange("new", {"024503": 1, "117040": 0.5}, *morning, {"024503": "L7", "117040": "K2"}),
        f"1012{within}": OrderChange("new", {"024503": 1.25}, *evening, {"024503": "L7"}),
    }
    assert list(parse(SOUND, name)) == ["P1", "P2"]  # a standard file is read under any layout


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("fixed-width.dat", "Ada ", "Ada", "shifted"),
        ("fixed-width.dat", "Ada ", "Ada  ", "shifted"),
        ("fixed-width.dat", "END", "", "cut off"),
        ("fixed-width.dat", "ORDERS R88213\n", "", "skip_lines"),
        ("headerless.txt", "East", "East|2", "shifted"),
        ("headerless.txt", "|East", "", "shifted"),
        ("headerless.txt", "04/01/2027", "31/02/2027", "no date"),
        ("mapped.csv", "Batch", "Lot", 'No column is named "Batch"'),
    ],
)
def test_a_file_that_may_have_shifted_or_been_cut_is_refused(name, old, new, cause):
    with pytest.raises(TableRefusal, match=cause):
        parse((EXAMPLES / name).read_text().replace(old, new, 1), name)


@pytest.mark.parametrize(
    ("row", "action", "cause"),
    [
        ("P2,B,Smith,Bo,", "new", "The quantity is not"),
        ("P2,,1,Bo,", "new", "item is empty"),
        ("P2,A,1,Bo,", "new", "already has a row"),
        ("P2,,0,Bo,", "new", "both empty"),
        ("P2,B,1,Smith,", "new", "another patient"),
        ("P2,B,1,Bo,Smith", "replace", "action is unknown"),
        ("P2,,,Bo,cancel", "replace", "one action"),
    ],
)
def test_a_bad_row_holds_only_its_own_pouch_and_quotes_no_cell(row, action, cause):
    changes = parse(f"{SOUND}{row}\n")
    held = changes["P2"]
    assert changes["P1"] == OrderChange("new", {"A": 1, "B": 0.75}, "Li")
    assert (held.action, held.order) == (action, {})
    assert held.problem.startswith("Line 5: ") and cause in held.problem and "Smith" not in held.problem


@pytest.mark.parametrize(
    ("rest", "cause"),
    [
        ("Li,P1,C,1,\n", "shifted"),
        ("A,1,Li,,\n", "shifted"),
        (",C,1,Li,\n", "pouch is empty"),
        ("P3,A,1.,,", "cut off"),
    ],
)
def test_a_bad_row_that_may_be_another_pouchs_refuses_the_file(rest, cause):
    with pytest.raises(TableRefusal, match=f"line 5: .*{cause}"):
        parse(SOUND + rest)


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(content := io.BytesIO())
    return content.getvalue()


def test_a_workbook_is_read_from_its_one_sheet_of_orders():
    rows = [["Monday"], [], ["Pouch", "Item", "Quantity", "dose_time"], [1011, "024503", 1.5, datetime(2027, 1, 4, 8)]]
    content = workbook(notes=[["Ring first"]], monday=rows)
    assert parse(content, "a.xlsx") == {"1011": OrderChange("new", {"024503": 1.5}, dose_time="2027-01-04 08:00")}
    for damaged, cause in [
        (workbook(monday=rows, tuesday=rows), "both hold"),
        (content[:-200], "cut off"),
        (workbook(monday=[*rows, [1234567890123456789, "A", 1]]), "line 5: A spreadsheet has rounded"),
    ]:
        with pytest.raises(TableRefusal, match=cause):
            parse(damaged, "a.xlsx")


@pytest.mark.parametrize(
    ("text", "read"),
    [
        ("2027-01-04T08:00:00", "2027-01-04 08:00"),
        ("202701042000", "2027-01-04 20:00"),
        ("4 Jan 2027 8:00 PM", "2027-01-04 20:00"),
        ("31.01.2027 evening", "2027-01-31 evening"),
        ("04/01/2027 08:00", "04/01/2027 08:00"),
        ("0800", "08:00"),
    ],
)
def test_a_dose_time_is_spelt_in_one_way_unless_it_could_be_two(text, read):
    assert read_dose_time(text, None) == read


def test_a_column_may_be_named_in_words():
    assert parse("pouch,item,quantity,Dose Time\nP1,A,1,0800\n")["P1"].dose_time == "08:00"


@pytest.mark.parametrize(
    ("layout", "cause"),
    [
        ({"format": "fixed"}, "Give width"),
        ({"columns": {"pouch": 1}}, "a name in the header"),
        ({"width": 9}, "no use"),
    ],
)
def test_a_layout_that_does_not_fit_its_format_is_refused(layout, cause):
    with pytest.raises(ValidationError, match=cause):
        OrderLayout(**layout)


def test_an_unknown_item_is_named_with_what_was_likely_meant():
    stock = {"024503": "Paracetamol", "T12": ""}
    assert "items 24503 (did you mean 024503?), 9." in unknown_items(["24503", "T12", "9"], stock)
    assert unknown_items(["T12"], stock) == unknown_items(["9"], None) == ""
