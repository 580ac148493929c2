"""Capsules: the paper's experiment, and the product against PaDiM and PatchCore on the same split."""

import math
import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from rich.console import Console
from rich.markup import escape
from rich.table import Table

from hw.images import UnreadableImage, read_image
from models.arrays import Plane
from models.capsule.detectors import CapsuleDetectors
from models.inspector import Inspector
from models.part.view import View
from models.recipe import Recipe
from models.refusal import Refusal
from models.verdict import Capture
from tools.bench.capsules import peers
from tools.bench.capsules.paper import MODELS, PrintModels
from tools.bench.resnet import REPOSITORY
from tools.demo.samples import write_samples
from tools.evaluate.inspecting import images_at
from tools.evaluate.labelled import GOOD_FOLDER
from tools.evaluate.metrics import auroc, auroc_interval, separation
from tools.progress import progress
from tools.teach.parallel import one_thread
from tools.teach.part import teach_part
from tools.teach.sources import spread_over
from tools.teach.weights import WeightsUnavailable, download, load_filters

MOST_TAUGHT = 240  # PaDiM keeps 1.6 MB of each capture while it learns
LANE_MARGIN = 0.1  # radii
TIMED_FRAMES, TIMING_ROUNDS = 16, 5
PUBLISHED_D = {MODELS[0]: "3.33", MODELS[1]: "3.72"}
PRINT_ONLY, FULL, INT8 = "Pillsight, print only", "Pillsight", "Pillsight, int8"

Scorer = Callable[[Capture], float]


@dataclass(frozen=True)
class Method:
    name: str
    score: Scorer
    teaching_s: float


def run(folder: Path | None) -> None:
    """`folder` holds teach/ and test/. Without one, the capsules are simulated."""
    if folder:
        _compare(folder, escape(str(folder)))
        return
    with tempfile.TemporaryDirectory() as scratch:
        write_samples(Path(scratch), seed=0)
        _compare(Path(scratch) / "capsules", "simulated")


def _compare(folder: Path, label: str) -> None:
    console = Console()
    taught, tested = spread_over(images_at(folder / "teach"), MOST_TAUGHT), images_at(folder / "test")
    kinds = np.array([path.relative_to(folder / "test").parts[0].casefold() for path in tested])
    good = kinds == GOOD_FOLDER
    if good.all() or not good.any():
        raise Refusal(f"{folder / 'test'} needs captures in {GOOD_FOLDER}/, and in a folder for each defect.")
    start = time.perf_counter()
    printing = teach_part(taught, None)
    methods = [Method(PRINT_ONLY, _scorer(printing.recipe), time.perf_counter() - start)]
    product = _Product(printing.recipe, [path for path in taught if path not in printing.set_aside])
    try:
        filters = load_filters()
        methods.append(_taught(FULL, lambda: _scorer(teach_part(taught, filters).recipe)))
        methods.append(_taught(INT8, lambda: _scorer(teach_part(taught, filters, int8=True).recipe)))
        weights = download(REPOSITORY)
        methods.append(_taught("PaDiM", lambda: product.peer(peers.teach_padim, weights)))
        methods.append(_taught("PatchCore", lambda: product.peer(peers.teach_patchcore, weights)))
    except WeightsUnavailable:
        console.print("Methods whose pretrained weights could not be fetched from the model hub are left out.")

    rows = [
        product.print_scores(capture) | {method.name: method.score(capture) for method in methods}
        for capture in map(_read, progress(tested, "Scoring"))
    ]
    scores = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    of_print = np.array(["print" in kind for kind in kinds])
    console.print(_paper_table(scores, good, of_print if of_print.any() else ~good, label))
    console.print(_peer_table(methods, scores, good, _times(methods, spread_over(tested, TIMED_FRAMES)), label))


class _Product:
    """What the other methods borrow from a recipe: where the capsules lie."""

    def __init__(self, recipe: Recipe, taught: Sequence[Path]) -> None:
        if recipe.manifest.kind != "capsule":
            raise Refusal("These parts do not roll, so the print models do not apply. Measure them with `evaluate`.")
        self._recipe, self._taught, self._detectors = recipe, taught, CapsuleDetectors(recipe)
        self._views = [
            view for view in (self._detectors.view(_read(path)) for path in taught) if isinstance(view, View)
        ]
        # On the print that is always in view if there is one, which suits the published models best.
        printed = [half for half in self._detectors.settings.halves if half.printed]
        halves = [half for half in printed if half.always_shown] or printed
        self._models = [PrintModels(recipe, half, self._detectors.aligner.depth, self._views) for half in halves]

    def peer(self, teach: Callable[..., Scorer], weights: Path) -> Scorer:
        height, width, _ = self._recipe.manifest.shape
        reached, margin = (
            np.vstack([view.outline for view in self._views]),
            LANE_MARGIN * self._detectors.aligner.size.radius,
        )
        corners = np.clip([reached.min(axis=0) - margin, reached.max(axis=0) + margin], 0, (width - 1, height - 1))
        lane = peers.Lane(*cv2.boundingRect(corners.astype(np.int32)))
        as_colour = Inspector(self._recipe).model.picture

        def picture(capture: Capture) -> Capture:
            return capture if capture.dtype == np.uint8 and capture.shape[2] == 3 else as_colour(capture)

        score = teach(weights, lane, (picture(_read(path)) for path in self._taught))
        return lambda capture: score(picture(capture))

    def print_scores(self, capture: Capture) -> dict[str, float]:
        if not isinstance(view := self._detectors.view(capture), View):
            return dict.fromkeys(MODELS, math.inf)
        scores = np.max([model.scores(view) for model in self._models] or [(0.0,) * len(MODELS)], axis=0)
        return dict(zip(MODELS, scores.tolist(), strict=True))


def _read(path: Path) -> Capture:
    try:
        return read_image(path)
    except UnreadableImage as error:
        raise Refusal(f"{error} A benchmark needs every capture.") from error


def _scorer(recipe: Recipe) -> Scorer:
    inspector = Inspector(recipe)
    return lambda capture: math.inf if (score := inspector.inspect([capture]).score) is None else score


def _taught(name: str, teach: Callable[[], Scorer]) -> Method:
    start = time.perf_counter()
    return Method(name, teach(), time.perf_counter() - start)


def _times(methods: Sequence[Method], paths: Sequence[Path]) -> dict[str, float]:
    """Median processor seconds from decoded frame to score. Methods take turns, so all meet the same machine."""
    captures = [_read(path) for path in paths]
    times: dict[str, list[float]] = {method.name: [] for method in methods}
    with one_thread():
        for method in progress([*methods] * TIMING_ROUNDS, "Timing"):
            for capture in captures:
                start = time.thread_time()
                method.score(capture)
                times[method.name].append(time.thread_time() - start)
    return {name: statistics.median(each) for name, each in times.items()}


def _accuracy(good: Plane, bad: Plane) -> tuple[str, str]:
    low, high = auroc_interval(good, bad)
    distance = separation(good[np.isfinite(good)], bad[np.isfinite(bad)])
    return f"{auroc(good, bad):.3f} ({low:.3f} to {high:.3f})", f"{distance:.2f}"


def _paper_table(scores: dict[str, Plane], good: Plane, bad: Plane, label: str) -> Table:
    title = f"Print: {good.sum()} good and {bad.sum()} misprinted capsules ({label})"
    table = Table("Model", "AUROC (95% interval)", "D", "D in the paper", title=title)
    for name in (name for name in (*MODELS, PRINT_ONLY, FULL) if name in scores):
        table.add_row(name, *_accuracy(scores[name][good], scores[name][bad]), PUBLISHED_D.get(name, ""))
    return table


def _peer_table(
    methods: Sequence[Method], scores: dict[str, Plane], good: Plane, times: dict[str, float], label: str
) -> Table:
    title = f"All defects: {good.sum()} good and {(~good).sum()} bad capsules ({label}), timed on one core"
    others = [name for name in times if name not in (PRINT_ONLY, FULL, INT8)]
    ratios = (f"Speed to {name}" for name in others)
    table = Table("Method", "AUROC (95% interval)", "ms", *ratios, "Teaching, s", title=title)
    for method in methods:
        area, _ = _accuracy(scores[method.name][good], scores[method.name][~good])
        speeds = (f"{times[name] / times[method.name]:.1f}×" for name in others)
        table.add_row(method.name, area, f"{1000 * times[method.name]:.1f}", *speeds, f"{method.teaching_s:.0f}")
    rejected = scores.get(FULL, scores[PRINT_ONLY]) >= 1
    table.caption = f"As taught, Pillsight catches {rejected[~good].sum()} and falsely rejects {rejected[good].sum()}."
    return table
