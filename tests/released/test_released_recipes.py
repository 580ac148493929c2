"""A released version's recipes and calibration still give its results."""

import json
import subprocess
import sys

import pytest

from hw.calibration import Optics, read_calibration
from hw.images import read_image


@pytest.mark.parametrize(("kind", "options"), [("capsules", []), ("pouches", ["--orders", "orders.csv"])])
def test_a_recipe_gives_the_same_verdicts(unpacked, said, kind, options):
    command = [sys.executable, "-m", "tools", "inspect", unpacked / f"{kind}.recipe", unpacked / kind, "--json"]
    options = [unpacked / word if word.endswith(".csv") else word for word in options]
    done = subprocess.run([*command, *options], capture_output=True, text=True)
    assert done.returncode == 1, done.stderr
    now = {line["file"].removeprefix(f"{unpacked}/"): line for line in map(json.loads, done.stdout.splitlines())}
    then = {file: line for file, line in said["verdicts"].items() if file.startswith(kind)}
    assert now.keys() == then.keys()
    for file, line in then.items():
        if kind == "capsules":
            assert now[file]["verdict"] == line["verdict"], file
        else:  # it knows no faces, so it names what is plainly wrong, and sends the rest to review
            assert now[file]["verdict"] == "reject", file
            assert now[file]["reasons"] == [*line["reasons"], "teach_again"], file


def test_a_calibration_corrects_a_capture_as_it_did(unpacked, said):
    calibration = read_calibration(unpacked / "data" / "calibration" / "product.npz")
    raw = read_image(unpacked / "capsules" / "good-1.png")
    assert calibration.mm_per_px == said["calibration"]["mm_per_px"]
    corrected = Optics(calibration, raw.shape, None, None).correct(raw)
    assert corrected.mean() == pytest.approx(said["calibration"]["corrected_mean"], abs=0.01)
