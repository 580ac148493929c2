"""Files on their way through a real spreadsheet program, LibreOffice, in both directions."""

import shutil
import subprocess

import pytest

from edge.orders.parsing import read_orders
from edge.quality.lot_record import read_lot_record
from edge.quality.lot_report import lot_csv
from tests.edge.desk import BAD

pytestmark = pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not installed")

SHEET = """<?xml version="1.0" encoding="UTF-8"?>
<office:document xmlns:office="urn:oasis:names:tc:opendocument:xmlns:office:1.0" office:version="1.2"
 xmlns:table="urn:oasis:names:tc:opendocument:xmlns:table:1.0"
 xmlns:text="urn:oasis:names:tc:opendocument:xmlns:text:1.0"
 office:mimetype="application/vnd.oasis.opendocument.spreadsheet">
<office:body><office:spreadsheet>
<table:table table:name="Orders">{}</table:table>
</office:spreadsheet></office:body></office:document>"""
ORDERS = [
    ["Orders for Ward 3, Tuesday"],
    [""],
    ["Pouch", "Item", "Quantity", "Remark"],
    ["0012", "024503", 1.5, 'Crush; say "with food"'],
    ["0012", "Blåbær", 2],
    [100013, 118220, 0.5],
]


@pytest.fixture(scope="module")
def convert(tmp_path_factory):
    profile = tmp_path_factory.mktemp("libreoffice")

    def convert(form, *files):
        """Saves each file in this form, beside it."""
        options = [f"-env:UserInstallation={profile.as_uri()}", "--headless", "--convert-to", form]
        if files[0].suffix == ".csv":  # with no import dialog, it must be told: commas, quotation marks, UTF-8
            options.append("--infilter=CSV:44,34,76")
        subprocess.run(["soffice", *options, *files], cwd=files[0].parent, check=True, capture_output=True, timeout=120)
        return [file.with_suffix("." + form.partition(":")[0]) for file in files]

    return convert


def cell(value):
    if isinstance(value, str):
        return f'<table:table-cell office:value-type="string"><text:p>{value}</text:p></table:table-cell>'
    return f'<table:table-cell office:value-type="float" office:value="{value}"/>'


@pytest.mark.parametrize(
    "form", [pytest.param("csv:Text - txt - csv (StarCalc):59,34,76", id="semicolons"), "xlsx", "xls", "ods"]
)
def test_orders_that_it_saves_are_read_as_they_were_typed(convert, tmp_path, form):
    rows = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in ORDERS)
    (sheet := tmp_path / "orders.fods").write_text(SHEET.format(rows), "utf-8")
    assert read_orders(*convert(form, sheet)) == {"0012": {"024503": 1.5, "Blåbær": 2}, "100013": {"118220": 0.5}}


def test_a_lots_csv_opens_with_its_text_whole_and_no_formula(convert, desk, tmp_path):
    desk.records.batches.end("operator")
    desk.start_batch(lot := "=1+1")
    desk.send(BAD)
    desk.records.audit.append("Åse Ødegård", "clear alarm", None, None, '=SUM(1;2), "jammed"')
    (ours := tmp_path / "lot.csv").write_bytes(
        "".join(lot_csv(desk.records, read_lot_record(desk.records, lot))).encode()
    )
    (naive := tmp_path / "naive.csv").write_text(f"lot\n{lot}\n")
    opened, opened_naive = (file.read_text("utf-8") for file in convert("fods", ours, naive))
    assert ("table:formula" in opened, "table:formula" in opened_naive) == (False, True)
    assert "Åse Ødegård" in opened
    assert "=SUM(1;2), &quot;jammed&quot;" in opened
