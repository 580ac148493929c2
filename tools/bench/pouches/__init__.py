"""Pouches: the product whole and without each method, its speed against its peers, and how it scales."""

import tempfile
import time
from pathlib import Path

from rich.console import Console
from rich.markup import escape

from hw.images import read_image
from models.inspector import Inspector
from models.refusal import Refusal
from tools.bench.pouches.ablation import without_faces, without_svms
from tools.bench.pouches.accuracy import ORDERS_ENDING, TRUTH_ENDING, accuracy, read_set
from tools.bench.pouches.classifier import compare_with_classifier
from tools.bench.pouches.graph import compare_graphs
from tools.bench.pouches.scaling import run_scaling, write_pharmacy
from tools.bench.resnet import REPOSITORY
from tools.teach.parallel import one_thread
from tools.teach.pouch import teach_tablets
from tools.teach.pouch.library import read_folder, read_library
from tools.teach.weights import WeightsUnavailable, download

__all__ = ["run", "run_scaling"]

SIMULATED_TYPES, SIMULATED_POUCHES = 40, 400
TIMED_POUCHES, SVM_POUCHES = 40, 3


def run(folder: Path | None) -> None:
    """`folder` holds library/, empty/ and, for each set, SET/, SET.orders.csv and SET.truth.csv. None simulates one."""
    if folder:
        _compare(folder, escape(str(folder)))
        return
    with tempfile.TemporaryDirectory() as scratch:
        _compare(write_pharmacy(Path(scratch), SIMULATED_TYPES, SIMULATED_POUCHES), "simulated")


def _compare(folder: Path, label: str) -> None:
    names = [path.name.removesuffix(ORDERS_ENDING) for path in sorted(folder.glob(f"*{ORDERS_ENDING}"))]
    if not (sets := {name: read_set(folder / name) for name in names}):
        raise Refusal(f"{folder} has no test set. Give a folder with SET/, SET{ORDERS_ENDING} and SET{TRUTH_ENDING}.")
    library, console, start_s = read_library(folder / "library"), Console(), time.perf_counter()
    recipe = teach_tablets(library, read_folder(folder / "empty"))
    console.print(f"Teaching {len(library)} items took {time.perf_counter() - start_s:.0f} s.")
    recipes = {"No SVMs": without_svms(recipe), "No face model": without_faces(recipe), "Whole": recipe}
    inspectors = {name: Inspector(each) for name, each in recipes.items()}
    right = [pouch for pouch in sets[names[0]] if pouch.error is None][:TIMED_POUCHES]
    with one_thread():
        for name, pouches in sets.items():
            console.print(accuracy(pouches, inspectors, f"{escape(name)}, {len(library)} items ({label})"))
        if right:
            console.print(compare_graphs(recipe, [read_image(pouch.path) for pouch in right[:SVM_POUCHES]]))
            try:
                console.print(compare_with_classifier(inspectors["Whole"], right, download(REPOSITORY), len(library)))
            except WeightsUnavailable:
                console.print("ResNet-18 cannot be downloaded, so the verdict is not timed against it.")
