"""Simulated sets of capsules, tablets and pouches, laid out for `teach`, `inspect` and `evaluate`."""

import csv
import os
import shlex
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from hw.images import Pixels, write_image
from hw.sim.capsules import DEFECTS as CAPSULE_DEFECTS
from hw.sim.capsules import CapsuleProduct
from hw.sim.pouches import ERRORS, Pharmacy
from hw.sim.tablets import DEFECTS as TABLET_DEFECTS
from hw.sim.tablets import TabletProduct
from models.refusal import Refusal
from tools.progress import progress

TEACHING_PARTS = 120
GOOD_PARTS = 40
PARTS_A_DEFECT = 4
CAPTURES_AN_ITEM = 8
EMPTY_POUCHES = 8
RIGHT_POUCHES = 40
POUCHES_AN_ERROR = 5


def write_samples(folder: Path, seed: int) -> list[str]:
    """Returns the commands to try next."""
    capsules, tablets, pouches = folder / "capsules", folder / "tablets", folder / "pouches"
    label = f"Simulated by `pillsight samples --seed {seed}`. These are not photographs.\n".encode()
    labels = [target / "SIMULATED.txt" for target in (capsules, tablets, pouches)]
    for file in labels:
        if file.parent.exists() and not (file.is_file() and file.read_bytes() == label):
            raise Refusal(f"{file.parent} already holds something else. Give a new folder.")
    for file in labels:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(label)
    rng = np.random.default_rng(seed)
    captures = chain(
        _parts(capsules, CapsuleProduct(seed), CAPSULE_DEFECTS, rng),
        _pouches(pouches, Pharmacy(seed), rng),
        _parts(tablets, TabletProduct(seed), TABLET_DEFECTS, rng),
    )
    for stem, pixels in progress(captures, "Simulating"):
        write_image(stem, pixels)

    capsule_recipe, pouch_recipe = folder / "capsules.recipe", folder / "pouches.recipe"
    ordered = pouch_recipe, pouches / "test", "--orders", pouches / "orders.csv"
    return [
        _command("teach", "part", capsules / "teach", "--out", capsule_recipe),
        _command("inspect", capsule_recipe, capsules / "test", "--save-rejects", folder / "rejects"),
        _command("evaluate", capsule_recipe, capsules / "test", "--report", folder / "capsule-test.html"),
        _command("teach", "part", tablets / "teach", "--out", folder / "tablets.recipe"),
        _command("evaluate", folder / "tablets.recipe", tablets / "test"),
        _command("teach", "tablets", pouches / "library", "--empty", pouches / "empty", "--out", pouch_recipe),
        _command("inspect", *ordered),
        _command("evaluate", *ordered, "--truth", pouches / "truth.csv", "--report", folder / "pouch-test.html"),
    ]


def _parts(
    folder: Path, product: CapsuleProduct | TabletProduct, defects: Sequence[str], rng: np.random.Generator
) -> Iterator[tuple[Path, Pixels]]:
    sets = [(folder / "teach", None, TEACHING_PARTS), (folder / "test" / "good", None, GOOD_PARTS)]
    for place, defect, count in [*sets, *((folder / "test" / each, each, PARTS_A_DEFECT) for each in defects)]:
        for number in range(count):
            yield place / f"{number:03}", product.specimen(rng, defect).captures[0]


def _pouches(folder: Path, pharmacy: Pharmacy, rng: np.random.Generator) -> Iterator[tuple[Path, Pixels]]:
    for item, drug in pharmacy.drugs.items():
        for number, capture in enumerate(pharmacy.library(rng, drug, CAPTURES_AN_ITEM)):
            yield folder / "library" / item / f"{number:03}", capture
    for number in range(EMPTY_POUCHES):
        yield folder / "empty" / f"{number:03}", pharmacy.empty(rng)
    errors = [None] * RIGHT_POUCHES + [*ERRORS] * POUCHES_AN_ERROR
    truth = {f"P{number:04}": errors[index] for number, index in enumerate(rng.permutation(len(errors)))}
    orders: list[tuple[str, str, str]] = []
    for pouch, error in truth.items():
        specimen = pharmacy.specimen(rng, pouch, error)
        orders += [(pouch, item, f"{quantity:g}") for item, quantity in (specimen.order or {}).items()]
        yield folder / "test" / pouch, specimen.captures[0]
    _write_table(folder / "library" / "items.csv", ("item", "name"), pharmacy.names.items())
    _write_table(folder / "orders.csv", ("pouch", "item", "quantity"), orders)
    _write_table(folder / "truth.csv", ("pouch", "error"), ((pouch, error or "none") for pouch, error in truth.items()))


def _write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([header, *rows])


def _command(*arguments: str | Path) -> str:
    words = ["pillsight", *map(str, arguments)]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
