"""What `learn`, `compare`, `dossier` and acceptance tests do for every kind of product."""

import hashlib
import json
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from PIL import Image

from hw.images import write_image
from hw.whole_file import write_whole
from models.recipe import read_recipe
from tests.models import dots
from tests.tools.commands.test_files import write, write_pouches
from tools.teach.judged import Learned


@pytest.fixture(autouse=True)
def no_workers(monkeypatch):
    """Starting them takes longer than these few files do. test_files.py tries them."""
    monkeypatch.setattr("tools.evaluate.inspecting.MAX_WORKERS", 1)


@pytest.fixture(autouse=True)
def given(monkeypatch):
    """All that the teacher of dots was given. It learns spots that score under 1.3."""
    given = []

    def learn(recipe, judged):
        given.extend(judged)
        declined = {
            each.file: "its spot is too dark" for each in judged if not each.defect and each.verdict.score > 1.3
        }
        return Learned(dots.with_spot_limit(recipe, 130), declined, ["Spots may be darker."])

    monkeypatch.setitem(sys.modules, "tools.teach.dots.learning", SimpleNamespace(learn=learn))
    monkeypatch.setitem(sys.modules, "tools.teach.dots.certificate", SimpleNamespace(certified=lambda recipe: recipe))
    return given


def test_learn_names_all_that_it_declines_and_learns_no_capture_twice(pillsight, given):
    write({"j/good/a": 1.1, "j/good/copy": 1.1, "j/good/dark": 2, "j/good/torn": 1.25, "j/spot/torn": 1.25})
    write_image(Path("j/good/small"), dots.capture(shape=(9, 9, 3)))
    Path("j/good/empty.png").touch()
    status, output, _ = pillsight("learn plain.recipe j --out new.recipe")
    assert status == 0
    assert [(each.file.name, each.defect) for each in given] == [
        ("a.png", None),
        ("dark.png", None),
        ("torn.png", "spot"),
    ]
    for words in (
        "Of 2 labelled good, 2 were rejected, and now 1.",
        "it is a copy of another:\n  good/copy.png",
        "labelled bad:\n  good/torn.png",
        "too dark:\n  good/dark.png",
        "does not fit the recipe:\n  good/small.png",
        "cannot be read:\n  good/empty.png",
        "Labelled bad, but it passes:\n  spot/torn.png",
    ):
        assert words in output
    assert read_recipe(Path("new.recipe")).manifest.history[-1].parent == dots.recipe().version

    status, _, errors = pillsight("learn new.recipe j --out newer.recipe")
    assert status == 2 and "seen it already" in errors
    Path("j/good/dark.png").rename("j/spot/dark.png")
    assert pillsight("learn new.recipe j --out newer.recipe")[0] == 0
    assert [(each.file.name, each.defect) for each in given[3:]] == [("dark.png", "spot")]


def test_evaluate_leaves_out_what_teaching_saw_under_any_name_or_format(pillsight):
    write({"j/good/a": 1.1, "j/spot/b": 2, "t/good/c": 0.4, "t/spot/d": 0.3})
    pillsight("learn plain.recipe j --out new.recipe")
    shutil.copy("j/spot/b.png", "t/spot/renamed.png")
    Image.open("j/good/a.png").save("t/good/saved again.bmp")
    figures = json.loads(pillsight("evaluate new.recipe t --json")[1])
    assert (figures["left_out"], figures["good"]["parts"], figures["bad"]["auroc"]) == (2, 1, 0)
    assert "because teaching saw them: 2" in pillsight("evaluate new.recipe t")[1]
    assert "does not record its teaching captures" in pillsight("evaluate plain.recipe t")[1]
    status, _, errors = pillsight("evaluate new.recipe j")
    assert status == 2 and "prove nothing" in errors


@pytest.mark.parametrize(
    ("criteria", "status"),
    [
        ("", 0),
        ("--min-caught 75% --max-false-rejects 0,25 --min-caught Crack=1 --min-auroc 0.9", 0),
        ("--min-caught 0.76", 1),
        ("--min-caught spot=0.6", 1),
        ("--min-caught dent=0", 1),
        ("--max-false-rejects 24%", 1),
        ("--min-auroc 0.95", 1),
        ("--min-caught 0.5 --confident", 1),
        ("--min-caught 0.19 --max-false-rejects 0.81 --confident", 0),
        ("--min-caught 99", 2),
        ("--min-caught nan", 2),
        ("--confident", 2),
    ],
)
def test_acceptance_criteria_set_the_exit_status(pillsight, criteria, status):
    write({f"t/good/{score}": score for score in (0.1, 0.2, 0.3, 1.1)})
    write({"t/crack/0": 2, "t/crack/1": 2.1, "t/spot/0": 0.9, "t/spot/1": 1.5})
    ended, output, _ = pillsight(f"evaluate plain.recipe t {criteria}")
    assert ended == status
    assert ("PASSES" in output, "FAILS" in output) == (bool(criteria) and status == 0, status == 1)


def test_unreadable_files_pass_no_acceptance_test(pillsight):
    write({"t/spot/0": 2})
    Path("t/spot/1.png").touch()
    status, output, _ = pillsight("evaluate plain.recipe t --min-caught 1 --json")
    assert (status, json.loads(output)["accepted"]) == (1, False)


def test_compare_shows_only_disagreements_with_newly_passed_bad_parts_first(pillsight):
    write_whole(Path("loose.recipe"), dots.with_spot_limit(dots.recipe(name="Renamed"), 130).to_bytes())
    write({"t/good/same": 0.5, "t/good/dim": 1.2, "t/spot/<faint>": 1.1, "t/spot/same": 2})
    status, output, _ = pillsight("compare plain.recipe loose.recipe t --report r.html")
    assert status == 0 and "disagree on 2 of 4" in output and "same" not in output
    assert output.index("!  1.10 → 0.85  spot/<faint>.png") < output.index("good/dim") < output.index("Newly rejected")
    assert "Limits: Spot limit: none → 130" in output and "Items: Renamed (dot): none → stocked" in output
    page = Path("r.html").read_text("utf-8")
    assert page.count("data:image/jpeg") == 4 and "&lt;faint&gt;" in page and "1 of them known to be bad" in page
    back = json.loads(pillsight("compare loose.recipe plain.recipe t/good --json")[1])
    assert [(each["truth"], each["new"]["reasons"]) for each in back["newly_rejected"]] == [(None, ["spot"])]
    assert "Nothing that decides" in pillsight("compare plain.recipe plain.recipe t")[1]


def test_the_dossier_holds_history_test_comparison_and_every_hash(pillsight, monkeypatch):
    monkeypatch.setenv("PILLSIGHT_USER", "<teacher>")
    write({"j/good/a": 1.1, "t/good/b": 1.2, "t/spot/c": 1.25})
    pillsight("learn plain.recipe j --out new.recipe")
    assert pillsight("dossier new.recipe t --against plain.recipe --min-caught 1 --out d.html")[0] == 1
    page = Path("d.html").read_text("utf-8")
    for file in "new.recipe", "j/good/a.png", "t/spot/c.png":
        assert hashlib.sha256(Path(file).read_bytes()).hexdigest() in page
    for words in "by &lt;teacher&gt;", "<b>fails</b>", "0 of 1, 0.0%", "Newly passed", "Spot limit":
        assert words in page
    assert pillsight("dossier new.recipe --out d.html")[0] == 0
    assert "no acceptance test" in Path("d.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("learn plain.recipe t --out plain.recipe", "must not be overwritten"),
        ("learn plain.recipe t --out orders.csv", "must not be overwritten"),
        ("learn ordered.recipe pouches --orders orders.csv --out new.recipe", "--truth"),
        ("learn plain.recipe t/good --out new.recipe", "Nothing says whether"),
        ("compare plain.recipe ordered.recipe t", "take the same captures"),
        ("dossier plain.recipe --out d.html --min-caught 1", "Give a TEST_DIR"),
        ("dossier plain.recipe --out plain.recipe", "not a report"),
    ],
)
def test_a_command_that_cannot_start_says_why(pillsight, command, cause):
    write({"t/good/0": 0.5})
    write_pouches()
    status, output, errors = pillsight(command)
    assert (status, output) == (2, "") and cause in errors
