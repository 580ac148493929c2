import json

import numpy as np

from hw.images import write_image
from tests.edge.inspection.test_barcode import printed
from tests.models import dots
from tools.evaluate.listing import list_verdicts


def test_inspect_finds_each_pouch_by_its_label(tmp_path, capsys):
    labels = {"a": ("HEAD", 0), "b": ("P1", 2), "c": ("P2", 2), "d": ("P3", 2), "e": ("P1|0800", 2), "f": ("HEAD", 1)}
    for name, (text, holding) in labels.items():
        capture = np.repeat(printed(("DataMatrix", text), ("Code128", "R1")), 3, axis=2)
        capture[0, :2] = dots.capture(dots=holding)[0, :2]
        write_image(tmp_path / name, capture)
    (recipe := tmp_path / "x.recipe").write_bytes(dots.recipe(True, capture.shape).to_bytes())
    (orders := tmp_path / "o.csv").write_text("pouch,item,quantity\nHEAD,,0\nP1,dot,2\nP2,dot,x\nP3,Dot,2\n")

    list_verdicts(recipe, [tmp_path], orders, True, None, barcodes=True)
    out, err = capsys.readouterr()
    assert [(line["pouch"], line["reasons"]) for line in map(json.loads, out.splitlines())] == [
        ("HEAD", []),
        ("P1", []),
        ("P2", ["order_unreadable"]),
        ("P3", ["missing"]),
        (None, ["no_order"]),
        ("HEAD", ["missing"]),
    ]
    assert "Pouch P2 is held. Line 4" in err and "Dot (did you mean dot?)" in err
    assert list_verdicts(recipe, [tmp_path / "e.png"], orders, True, None, True, "DataMatrix:1/2") == 0
