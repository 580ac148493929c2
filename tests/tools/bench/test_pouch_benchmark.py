from hw.images import write_image
from tests.models.pouch.pharmacy import OTHER, TABLET, pouch, recipe
from tools.bench import pouches


def test_the_pouch_benchmark_gives_each_kind_of_error_with_each_method_removed(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(pouches, "teach_tablets", lambda *_: recipe())
    for name, capture in {
        "library/1/0": pouch(TABLET),
        "empty/0": pouch(),
        "set/A": pouch(TABLET),
        "set/B": pouch(OTHER),
    }.items():
        write_image(tmp_path / name, capture)
    (tmp_path / "set.orders.csv").write_text(f"pouch,item,quantity\nA,{TABLET.item},1\nB,{TABLET.item},1\n")
    (tmp_path / "set.truth.csv").write_text("pouch,error,twin\nA,none,no\nB,swapped,yes\n")
    pouches.run(tmp_path)
    said = capsys.readouterr().out
    assert all(each in said for each in ("No SVMs", "No face model", "with no twin", "SVMClassifier", "ResNet-18"))
    assert next(line for line in said.splitlines() if "swapped" in line).count("0 of 1") == 3
