import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge.orders.parsing import OrderChange, parse_order_changes, parse_orders, read_orders
from edge.orders.table import TableRefusal

HEADER = "pouch,item,quantity\n"
CLEAN = HEADER + "P1,024503,1\nP1,Blåbær,0.5\n007,024503,1.5\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
ORDERS = {"P1": {"024503": 1, "Blåbær": 0.5}, "007": {"024503": 1.5}}

ORDINARY = {
    "clean": CLEAN,
    "semicolons and decimal commas": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "byte-order mark and Windows line ends": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "letter case and spaces": CLEAN.replace(HEADER, " Pouch,ITEM ,Quantity\xa0\n").replace(",", " , "),
    "title": 'Ward 7, "evening\nPouch orders;;\n\n' + SEMICOLONS,
    "Excel's separator line": "sep=;\n" + SEMICOLONS,
    "empty rows": CLEAN.replace("\n", "\n\n,,\n  \n"),
    "separator after each row": HEADER + CLEAN.removeprefix(HEADER).replace("\n", ",\n"),
    "separator after the header": CLEAN.replace("quantity", "quantity,"),
    "empty first column": "," + CLEAN.replace("\n", "\n,"),
    "quoted decimal commas": CLEAN.replace("0.5", '"0,5"').replace("1.5", ' "1,50"'),
    "fractions": CLEAN.replace("0.5", "½").replace("1.5", "1½"),
    "typed fractions": CLEAN.replace("0.5", "1/2").replace("1.5", "1 1/2"),
    "other spellings of numbers": CLEAN.replace("0.5", ".5").replace("1.5", "1.5E+00").replace(",1\n", ",1.000\n"),
    "zeros guarded from Excel": CLEAN.replace("024503", '="024503"').replace("007", "'007"),
    "accents as macOS stores them": CLEAN.replace("å", "a\u030a"),
    "invisible characters": CLEAN.replace("P1,Bl", "P1\u200b,Bl"),
    "joined files": CLEAN.replace("007", f"\ufeff{HEADER}007"),
    "extra columns": 'Name,Quantity,Item,Pouch,Note\n"Ås, Bo",1,024503,P1,"a\nb"\n,½,Blåbær,P1\nLi,1.5,024503,007,\n',
    "a pouch's rows apart": HEADER + "P1,024503,1\n007,024503,1.5\nP1,Blåbær,0.5\n",
}


def parse(text):
    return parse_orders(text.encode(), "orders.csv")


@pytest.mark.parametrize("name", ORDINARY)
def test_an_ordinary_file_gives_the_clean_files_orders(name):
    assert parse(ORDINARY[name]) == ORDERS


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        (HEADER + "P1,A,0,5\n", 2, "Write 0.5"),
        ("pouch,item,quantity,\nP1,A,1,5\n", 2, "Write 1.5"),
        ("pouch,item,quantity,note\nP1,A,1,5,\nP1,B,1,5,\n", 2, "Write 1.5"),
        ("pouch,item,quantity,note\nP1,A,1,5\nP1,B,2\n", 2, "Write 1.5"),
        ("name,pouch,item,quantity,note\nLi,P1,A,1,\nÅs, Bo,P1,12,1,\n", 3, "quotation marks"),
        (HEADER + "P1,A, forte,1\n", 2, "quotation marks"),
        (CLEAN + "P2,02", 5, "cut off"),
        ("pouch,item,quantity,note\nP1,A,1.5,x\nP1,B,1", 3, "cut off"),
        ("P1,C,1\n" + CLEAN, 1, "above the header"),
        (CLEAN + "P2,A,1.", 5, '"1."'),
        (CLEAN + 'P2,A,"1', 5, "quotation mark"),
        ('pouch,item,quantity,note\nP1,A,1,"\nP1,B,1,"\nP2,A,1,\n', 2, "quotation mark"),
        (CLEAN + "P1,024503,1\n", 5, "already has a row"),
        (CLEAN + "p1,C,1\n", 5, "one pouch or two"),
        (CLEAN + "7,C,1\n", 5, "one pouch or two"),
        (CLEAN + ",C,1\n", 5, "pouch is empty"),
        (CLEAN + "Total,,3\n", 5, "item is empty"),
        (HEADER + "5.71235E+12,A,1\n", 2, "rounded"),
        (HEADER + "P1,Bl\ufffdb,1\n", 2, "UTF-8"),
        (HEADER + "P1,\x1b[2J,1\n", 2, r"'\\x1b\[2J'"),
        (HEADER + f"P1,{'A' * 201},1\n", 2, "limit of 200"),
        (HEADER + "".join(f"P1,{item},1\n" for item in range(101)), 102, "limit of 100"),
        (CLEAN + "pouch,quantity,item\nP2,1,2\n", 5, "second header"),
        ("Title\npouch,item,qty\nP1,A,1\n", 2, 'No column is named "quantity"'),
        ("pouch,item,quantity,Quantity\nP1,A,1,2\n", 1, "Two columns"),
        ("pouch,item,quantity,action\nP1,A,1,stop\n", 2, "unknown"),
        ("pouch,item,quantity,action\nP1,A,1,replace\nP1,B,1,\n", 3, "one action"),
        ("", None, "No column"),
        (CLEAN + "\0" * 512, None, "damaged"),
    ],
    ids=lambda value: str(value)[-24:].encode("ascii", "ignore").decode().replace("\0", ""),
)
def test_a_doubtful_file_is_refused_with_its_line_and_cause(text, line, cause):
    with pytest.raises(TableRefusal, match=cause) as refusal:
        parse(text)
    assert refusal.value.line == line
    assert str(refusal.value).startswith(f"orders.csv, line {line}: " if line else "orders.csv: ")


@pytest.mark.parametrize("quantity", ["", "0", "-1", "0.3", "1/3", "11/2", "01-Feb", "1 5", "nan", "inf", "500", "1_0"])
def test_a_quantity_that_is_not_whole_half_and_quarter_tablets_is_refused(quantity):
    with pytest.raises(TableRefusal, match="line 2: The quantity"):
        parse(f"{HEADER}P1,A,{quantity}\n")


def test_a_number_column_after_the_quantity_is_no_decimal_in_a_regular_file():
    assert parse("pouch,item,quantity,ward\nP1,A,1,5\nP1,B,2,7\n") == {"P1": {"A": 1, "B": 2}}


def test_another_encoding_matters_only_in_the_columns_that_are_read():
    assert parse_orders("name,pouch,item,quantity\nSøren,P1,A,1\n".encode("cp1252"), "x") == {"P1": {"A": 1}}
    for encoding in ("cp1252", "utf-16"):
        with pytest.raises(TableRefusal, match="CSV UTF-8"):
            parse_orders(CLEAN.encode(encoding), "x")


def test_orders_can_be_replaced_and_cancelled():
    text = "pouch,item,quantity,Action\nP1,A,1\nP2,A,2,Replace\nP2,B,1,replace\nP3,,,cancel\nP4,A,1,cancel\n"
    assert parse_order_changes(text.encode(), "x") == {
        "P1": OrderChange("new", {"A": 1}),
        "P2": OrderChange("replace", {"A": 2, "B": 1}),
        "P3": OrderChange("cancel", {}),
        "P4": OrderChange("cancel", {}),
    }
    assert list(parse(text)) == ["P1", "P2"]


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(TableRefusal, match=r"absent\.csv"):
        read_orders(tmp_path / "absent.csv")


ITEMS = st.text('0123aBæ,;"', min_size=1, max_size=6)
QUANTITIES = st.integers(1, 20).map(lambda halves: halves / 2)


@given(
    st.dictionaries(
        st.integers(0, 999).map("{:04}".format), st.dictionaries(ITEMS, QUANTITIES, min_size=1, max_size=4)
    ),
    st.permutations(["pouch", "item", "quantity", "note"]),
    st.sampled_from(",;\t"),
    st.sampled_from(".,"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.text('aø5,;" ', max_size=5),
)
def test_whatever_a_spreadsheet_writes_is_read_back(orders, columns, delimiter, point, quoting, note):
    writer = csv.DictWriter(file := io.StringIO(), columns, delimiter=delimiter, quoting=quoting)
    writer.writeheader()
    for pouch, order in orders.items():
        for item, quantity in order.items():
            writer.writerow(
                {"pouch": pouch, "item": item, "quantity": f"{quantity:g}".replace(".", point), "note": note}
            )
    assert parse(file.getvalue()) == orders


@settings(max_examples=400)
@given(
    st.sampled_from(sorted(ORDINARY)),
    st.integers(0, 100),
    st.integers(0, 3),
    st.binary(max_size=3) | st.text(',;"\r\n.5½=', max_size=3).map(str.encode),
)
def test_a_damaged_file_gives_sound_orders_or_a_refusal(name, place, lost, gained):
    content = ORDINARY[name].encode()
    try:
        orders = parse_orders(content[:place] + gained + content[place + lost :], "x")
    except TableRefusal as refusal:
        assert str(refusal).isprintable()
        return
    for pouch, order in orders.items():
        assert pouch and order and all(item and count > 0 and count % 0.5 == 0 for item, count in order.items())


def test_a_patients_name_in_another_encoding_is_refused_and_not_spoilt():
    orders = "pouch,item,quantity,patient\nP1,A,1,Ada\nP2,A,1,Søren\n"
    assert parse_order_changes(orders.encode(), "x")["P2"].patient == "Søren"
    with pytest.raises(TableRefusal, match="line 3: A patient, ward or dose time is not UTF-8"):
        parse_order_changes(orders.encode("cp1252"), "x")
