"""`inspect`, `evaluate` and `samples`, through the command line."""

import json
import shlex
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import joblib
import pytest

from edge.orders.parsing import read_orders
from hw.images import find_images, read_image, write_image
from tests.models import dots
from tools.demo import samples
from tools.evaluate.truth import read_truth


def write(scores):
    for name, score in scores.items():
        write_image(Path(name), dots.capture(score))


def lines(output):
    return [json.loads(line) for line in output.splitlines()]


def write_pouches():
    for pouch, count in {"007": 1, "pa\u030a": 2, "short": 1, "twin": 9}.items():
        write_image(Path("pouches", pouch), dots.capture(dots=count))
    Path("orders.csv").write_text("pouch;item;quantity\n007;dot;1\npå;dot;2\nshort;dot;2\ntwin;dot;1\n", "utf-8")


def test_inspect_prints_a_json_line_for_each_capture_and_goes_on_past_bad_ones(pillsight):
    write({"t/a": 0.5, "t/c/æ": 2.31, "t/d": 2.53, "single": 0.99})
    Path("t/b.PNG").write_bytes(Path("t/a.png").read_bytes()[:60])
    Path("t/Thumbs.db").touch()
    write_image(Path("t/e"), dots.capture(shape=(9, 9, 3)))
    status, output, _ = pillsight("inspect plain.recipe t single.png --json")
    assert status == 1
    assert [(line["file"], line["verdict"], line["score"], line["reasons"]) for line in lines(output)] == [
        ("t/a.png", "pass", 0.5, []),
        ("t/b.PNG", "reject", None, ["unreadable"]),
        ("t/c/æ.png", "reject", 2.31, ["spot"]),
        ("t/d.png", "reject", None, ["crashed"]),
        ("t/e.png", "reject", None, ["wrong_size"]),
        ("single.png", "pass", 0.99, []),
    ]
    assert list(lines(output)[0])[:5] == ["file", "verdict", "score", "reasons", "ms"]
    assert "9 × 9 pixels in 3 bands, and the recipe is for 48 × 32" in lines(output)[4]["error"]


def test_the_version_is_the_installed_one(pillsight):
    assert pillsight("--version")[:2] == (0, f"Pillsight {version('pillsight')}\n")


def test_inspect_ends_with_zero_when_all_pass_and_keeps_names_from_steering_the_terminal(pillsight):
    write({"t/[red]\x1b[2J": 0.5})
    assert pillsight("inspect plain.recipe t") == (0, "pass     0.50  t/[red]\\x1b[2J.png\n1 passed, 0 rejected\n", "")


def test_a_capture_finds_its_order_by_its_stem(pillsight):
    write_pouches()
    write({"pouches/7": 0.5})
    _, output, _ = pillsight("inspect ordered.recipe pouches --orders orders.csv --json")
    assert [line["reasons"] for line in lines(output)] == [[], ["no_order"], [], ["missing"], ["cannot_confirm"]]
    assert "Missing: Blåbær <b>5 mg</b> (dot)" in pillsight("inspect ordered.recipe pouches --orders orders.csv")[1]
    status, output, errors = pillsight("inspect ordered.recipe pouches")
    assert status == 1 and "0 passed" in output and "--orders" in errors


def test_rejects_are_saved_marked_and_never_taken_for_captures(pillsight):
    write({"t/good/0": 0.5, "t/crack/0": 1.5, "t/poke/0": 1.5})
    first = pillsight("inspect plain.recipe t --save-rejects t/out")
    saved = sorted(Path("t/out").rglob("*.jpg"))
    assert saved == [Path("t/out/crack/0.png.marked.jpg"), Path("t/out/poke/0.png.marked.jpg")]
    red, green, _ = read_image(saved[0])[240, 127]
    assert red > 150 > green
    assert pillsight("inspect plain.recipe t --save-rejects t/out") == first


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("inspect absent.recipe t", "absent.recipe"),
        ("inspect t/good/0.png t", "not a whole recipe"),
        ("inspect plain.recipe t absent", "absent does not exist"),
        ("inspect plain.recipe empty", "holds no PNG"),
        ("inspect ordered.recipe t --orders truth.csv", 'line 1: No column is named "item"'),
        ("inspect plain.recipe t --orders orders.csv", "does not check orders"),
        ("evaluate plain.recipe t/good", "Nothing says whether"),
        ("evaluate plain.recipe small", "Every capture in small is unreadable, of another size"),
        ("evaluate plain.recipe deep", "too deep"),
        ("evaluate ordered.recipe pouches --truth truth.csv", "--orders"),
        ("evaluate ordered.recipe pouches --orders orders.csv --truth truth.csv", "3 of 4 captures lack one"),
        ("evaluate plain.recipe t --truth torn.csv", "line 3: Pouch"),
        ("evaluate plain.recipe t --report plain.recipe", "not a report"),
        ("samples .", "already holds something else"),
    ],
)
def test_a_command_that_cannot_start_says_why_and_ends_with_two(pillsight, command, cause):
    write({"t/good/0": 0.5, "deep/test/good/0": 0.5})
    write_image(Path("small/crack/0"), dots.capture(shape=(9, 9, 3)))
    write_pouches()
    Path("empty").mkdir()
    Path("truth.csv").write_text("pouch,error\n007,none\n")
    Path("torn.csv").write_text("pouch,error\n0,none\n0,extra\n")
    status, output, errors = pillsight(command)
    assert (status, output) == (2, "") and cause in errors


def test_workers_keep_the_sequence_whether_spawned_or_forked(pillsight):
    scores = {f"t/{number:03}": number / 100 for number in range(150)}
    write(scores)
    command = "inspect plain.recipe t --json"
    forked = subprocess.run(
        [sys.executable, "-c", "import tools.cli as c; c.main()", *command.split()], capture_output=True
    )
    assert forked.stderr == b""
    for output in (forked.stdout, pillsight(command)[1]):
        assert [line["score"] for line in lines(output)] == list(scores.values())


@pytest.mark.skipif(joblib.cpu_count() < 2, reason="one core needs no workers")
def test_a_worker_that_dies_ends_the_run_as_incomplete(pillsight):
    write({f"t/{number}": 2.54 if number == 5 else 0.5 for number in range(9)})
    status, _, errors = pillsight("inspect plain.recipe t")
    assert status == 2 and "not complete" in errors


def test_evaluate_gives_the_figures_by_defect(pillsight):
    write({"t/Good/0": 0.2, "t/Good/1": 0.4, "t/Good/2": 1.2, "t/crack/0": 0.8, "t/crack/1": 2, "t/poke/a/0": 2.52})
    figures = json.loads(pillsight("evaluate plain.recipe t --json")[1])
    assert (figures["good"]["rejected"], figures["bad"]["rejected"], figures["bad"]["uninspected"]) == (1, 2, 1)
    assert figures["bad"]["auroc"] == pytest.approx(8 / 9)
    assert figures["defects"]["crack"]["separation"] == pytest.approx(0.8 / ((0.43205 + 0.6) / 2), abs=1e-4)
    assert figures["defects"]["poke"]["separation"] is None
    status, output, _ = pillsight("evaluate plain.recipe t")
    assert status == 0
    assert "Caught            2 of 3, 66.7% (95% interval 9.4% to 99.2%)" in output
    assert "crack             0.833    1.55  1 of 2" in output


def test_evaluate_counts_the_passes_that_a_station_would_reject_for_unseen_print(pillsight):
    write({"t/good/0": 0.2, "t/good/1": 0.13})
    assert "1 more showed no print" in pillsight("evaluate plain.recipe t --report r.html")[1]
    assert "1 of the good parts passed with no print in view" in Path("r.html").read_text("utf-8")


def test_evaluate_reports_on_pouches_in_one_file_in_which_names_stay_text(pillsight):
    write_pouches()
    Path("truth.csv").write_text("Pouch,Error\n007,None\npå,<i>$錠^$\nshort,missing\ntwin,none\nlost,none\n", "utf-8")
    status, output, errors = pillsight(
        "evaluate ordered.recipe pouches --orders orders.csv --truth truth.csv --report out/r.html"
    )
    assert status == 0 and '1 of them as "cannot confirm"' in output and "1 of the pouches" in errors
    page = Path("out/r.html").read_text("utf-8")
    assert page.count('src="data:image/svg') == 3 and page.count('src="data:image/jpeg') == 2
    assert page.count("src=") == 5 and "href=" not in page
    assert "&lt;i&gt;$錠^$" in page and "Blåbær &lt;b&gt;5 mg" in page and "<i>" not in page
    assert "1 of the 1 bad parts that passed" in page


def test_evaluate_claims_nothing_about_parts_that_the_set_lacks_or_whose_files_are_unusable(pillsight):
    write({"t/good/0": 0.5, "t/good/1": 2.52})
    write_image(Path("t/crack/small"), dots.capture(shape=(9, 9, 3)))
    Path("t/crack/empty.png").touch()
    status, output, _ = pillsight("evaluate plain.recipe t --report r.html")
    assert status == 0 and "the set has no bad parts" in output and "AUROC" not in output
    page = Path("r.html").read_text("utf-8")
    assert "1 of the good parts could not be inspected" in page
    assert all("without an order: 2 of the captures" in each for each in (output, page))


def test_samples_are_laid_out_for_the_commands_that_it_prints(pillsight, monkeypatch):
    for count in (name for name in vars(samples) if "PARTS" in name or "POUCHES" in name or "CAPTURES" in name):
        monkeypatch.setattr(samples, count, 1)
    status, output, _ = pillsight("samples 'my set'")
    commands = [shlex.split(line) for line in output.splitlines()[1:]]
    assert status == 0 and [words[1] for words in commands] == [
        "teach",
        "inspect",
        "evaluate",
        "teach",
        "evaluate",
        "teach",
        "inspect",
        "evaluate",
    ]
    inputs = {word for words in commands for word in words if word.count("/") == 2}
    assert len(inputs) == 9 and all(Path(word).exists() for word in inputs)
    stems = {file.stem for file in find_images(Path("my set/pouches/test"))}
    assert (
        stems
        == set(read_orders(Path("my set/pouches/orders.csv")))
        == set(read_truth(Path("my set/pouches/truth.csv")))
    )
    assert pillsight("samples 'my set'")[:2] == (0, output)
    assert pillsight("samples 'my set' --seed 1")[0] == 2
