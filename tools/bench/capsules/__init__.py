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
from models.capsule.border import stadium
from models.capsule.settings import Settings
from models.capsule.strip import Finder, Sighted
from models.capsule.view import View
from models.inspector import Inspector
from models.recipe import Recipe
from models.refusal import Refusal
from models.verdict import Capture
from tools.bench.capsules import peers
from tools.bench.capsules.paper import PublishedModels
from tools.demo.samples import write_samples
from tools.evaluate.evaluation import GOOD_FOLDER
from tools.evaluate.inspecting import images_at
from tools.evaluate.metrics import auroc, auroc_interval, separation
from tools.progress import progress
from tools.teach.capsule import teach_capsule
from tools.teach.capsule.weights import WeightsUnavailable, download, load_filters
from tools.teach.parallel import one_thread
from tools.teach.sources import spread_over

MOST_TAUGHT = 240  # PaDiM keeps 1.6 MB of each capture while it learns
LANE_MARGIN = 0.1  # radii
TIMED_FRAMES, TIMING_ROUNDS = 16, 5
PUBLISHED_D = {"Average template": "3.33", "The paper's model": "3.72"}
PRINT_ONLY, FULL = "Pillsight, print only", "Pillsight"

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
    printing = teach_capsule(taught, None)
    methods = [Method(PRINT_ONLY, _scorer(printing.recipe), time.perf_counter() - start)]
    product = _Product(printing.recipe, [path for path in taught if path not in printing.set_aside])
    try:
        filters = load_filters()
        methods.append(_taught(FULL, lambda: _scorer(teach_capsule(taught, filters).recipe)))
        weights = download(peers.REPOSITORY)
        methods.append(_taught("PaDiM", lambda: product.peer(peers.teach_padim, weights)))
        methods.append(_taught("PatchCore", lambda: product.peer(peers.teach_patchcore, weights)))
    except WeightsUnavailable:
        console.print("Methods whose pretrained weights could not be fetched from the model hub are left out.")

    scorers = product.published() | {method.name: method.score for method in methods}
    table = [[score(capture) for score in scorers.values()] for capture in map(_read, progress(tested, "Scoring"))]
    scores = dict(zip(scorers, np.array(table).T, strict=True))
    of_print = np.array(["print" in kind for kind in kinds])
    console.print(_paper_table(scores, good, of_print if of_print.any() else ~good, label))
    console.print(_peer_table(methods, scores, good, _times(methods, spread_over(tested, TIMED_FRAMES)), label))


class _Product:
    """What the other methods borrow from a recipe: where the capsules lie."""

    def __init__(self, recipe: Recipe, taught: Sequence[Path]) -> None:
        self._recipe, self._taught = recipe, taught
        self._settings = Settings.model_validate(recipe.manifest.settings)
        self._finder = Finder(self._settings.rig.size, self._settings.rig.edge_level)
        self._views = [view for path in taught if (view := self._view(_read(path)))]

    def peer(self, teach: Callable[..., Scorer], weights: Path) -> Scorer:
        size, (height, width, _) = self._finder.size, self._recipe.manifest.shape
        outline, normals = stadium(size, 32)
        outline += LANE_MARGIN * size.radius * normals
        reached = np.vstack([view.border.pose.to_capture(outline) for view in self._views])
        lane = peers.Lane(*cv2.boundingRect(np.clip(reached, 0, (width - 1, height - 1)).astype(np.int32)))
        as_colour = Inspector(self._recipe).model.picture

        def picture(capture: Capture) -> Capture:
            return capture if capture.dtype == np.uint8 and capture.shape[2] == 3 else as_colour(capture)

        score = teach(weights, lane, (picture(_read(path)) for path in self._taught))
        return lambda capture: score(picture(capture))

    def published(self) -> dict[str, Scorer]:
        """On the print that is always in view if there is one, which suits them best."""
        printed = [half for half in self._settings.halves if half.printed]
        halves, strips = (
            [half for half in printed if half.always_shown] or printed,
            [view.strip for view in self._views],
        )
        models = [PublishedModels(self._recipe, half, self._finder.depth(), strips) for half in halves]

        def scorer(index: int) -> Scorer:
            def score(capture: Capture) -> float:
                view = self._view(capture)
                return max(model.scores(view.strip)[index] for model in models) if view else math.inf

            return score

        return {name: scorer(index) for index, name in enumerate(PUBLISHED_D)} if models else {}

    def _view(self, capture: Capture) -> View | None:
        sighted = self._finder.find(capture)
        return View.of(sighted, self._settings.rig) if isinstance(sighted, Sighted) else None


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
    """Median seconds from decoded frame to score, on one core. Methods take turns, so all meet the same machine."""
    captures = [_read(path) for path in paths]
    times: dict[str, list[float]] = {method.name: [] for method in methods}
    with one_thread():
        for method in progress([*methods] * TIMING_ROUNDS, "Timing"):
            for capture in captures:
                start = time.perf_counter()
                method.score(capture)
                times[method.name].append(time.perf_counter() - start)
    return {name: statistics.median(each) for name, each in times.items()}


def _accuracy(good: Plane, bad: Plane) -> tuple[str, str]:
    low, high = auroc_interval(good, bad)
    distance = separation(good[np.isfinite(good)], bad[np.isfinite(bad)])
    return f"{auroc(good, bad):.3f} ({low:.3f} to {high:.3f})", f"{distance:.2f}"


def _paper_table(scores: dict[str, Plane], good: Plane, bad: Plane, label: str) -> Table:
    title = f"Print: {good.sum()} good and {bad.sum()} misprinted capsules ({label})"
    table = Table("Model", "AUROC (95% interval)", "D", "D in the paper", title=title)
    for name in (name for name in (*PUBLISHED_D, PRINT_ONLY, FULL) if name in scores):
        table.add_row(name, *_accuracy(scores[name][good], scores[name][bad]), PUBLISHED_D.get(name, ""))
    return table


def _peer_table(
    methods: Sequence[Method], scores: dict[str, Plane], good: Plane, times: dict[str, float], label: str
) -> Table:
    title = f"All defects: {good.sum()} good and {(~good).sum()} bad capsules ({label}), timed on one core"
    others = [name for name in times if name not in (PRINT_ONLY, FULL)]
    ratios = (f"Speed to {name}" for name in others)
    table = Table("Method", "AUROC (95% interval)", "ms", *ratios, "Teaching, s", title=title)
    for method in methods:
        area, _ = _accuracy(scores[method.name][good], scores[method.name][~good])
        speeds = (f"{times[name] / times[method.name]:.1f}×" for name in others)
        table.add_row(method.name, area, f"{1000 * times[method.name]:.1f}", *speeds, f"{method.teaching_s:.0f}")
    rejected = scores.get(FULL, scores[PRINT_ONLY]) >= 1
    table.caption = f"As taught, Pillsight catches {rejected[~good].sum()} and falsely rejects {rejected[good].sum()}."
    return table
