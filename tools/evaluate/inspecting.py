"""Inspect image files on all cores, and give the results in the files' sequence."""

import multiprocessing
import os
import signal
import sys
import threading
import time
import unicodedata
from collections import deque
from collections.abc import Generator, Iterator, Mapping, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import cv2

from edge.config.order_files import read_layouts
from edge.contracts.outcome import NoOrder
from edge.orders.parsing import OrderChange, parse_order_changes, read_orders
from edge.orders.table import table_bytes
from hw.images import UnreadableImage, describe_shape, find_images, read_image
from models.history import pixels_hash
from models.inspector import Inspector
from models.pictures import as_jpeg
from models.recipe import Recipe
from models.refusal import Refusal
from models.verdict import Order, Picture, Verdict
from tools.progress import progress

if TYPE_CHECKING:  # most runs read no barcode
    from tools.evaluate.labels import Label, LabelledOrders

MIN_FILES_A_WORKER = 4  # fewer are done before a worker has started
MAX_FILES_A_TASK = 8  # enough to hide the cost of a message between processes
TASKS_AHEAD = 3  # for each worker: keeps it busy, and memory flat
FEW_CORES = 4
MAX_WORKERS = 61  # the most that Windows can wait on
UNUSABLE = "unreadable, of another size or without an order"


@dataclass(frozen=True)
class Part:
    file: Path
    order: Order | None = None
    marked_file: Path | None = None
    """Where to save the marked picture, if the part is rejected."""

    hashed: bool = False
    """Whether to hash its pixels, by which a recipe knows the captures that taught it."""


@dataclass(frozen=True)
class Inspection:
    file: Path
    verdict: Verdict
    ms: float = 0
    error: str | None = None
    """Why the file could not be read, or does not fit the recipe."""

    pixels_sha256: str | None = None
    label: "Label | None" = None

    @property
    def unusable(self) -> bool:
        """It is rejected for a fault of the file, which says nothing about the part or the recipe."""
        return bool(self.error) or self.verdict.reasons == ("no_order",)


@dataclass
class FileInspector:
    recipe: Recipe
    labels: "LabelledOrders | None" = None

    @cached_property
    def _inspector(self) -> Inspector:
        inspector = Inspector(self.recipe)
        inspector.prove()
        return inspector

    def inspect(self, part: Part) -> Inspection:
        inspector = self._inspector  # a bad recipe is refused before any result
        try:
            capture = read_image(part.file)
        except UnreadableImage as error:
            return Inspection(part.file, Verdict.uninspected("unreadable"), error=str(error))
        start = time.perf_counter()
        label = self.labels.read(capture) if self.labels else None
        order = label.order if label else part.order
        if isinstance(order, NoOrder):
            verdict = Verdict.uninspected(order.reason)
        else:
            verdict = inspector.inspect([capture], order)
        ms = (time.perf_counter() - start) * 1000
        if part.marked_file and not verdict.passed:
            picture = self._mark(inspector.picture(capture), verdict)
            part.marked_file.parent.mkdir(parents=True, exist_ok=True)
            part.marked_file.write_bytes(as_jpeg(picture, max(picture.shape)))
        misfit = None
        if {"wrong_size", "wrong_bands"} & set(verdict.reasons):
            taught = describe_shape(self.recipe.manifest.shape)
            misfit = f"It is {describe_shape(capture.shape)}, and the recipe is for {taught}. Use this rig's recipe."
        return Inspection(part.file, verdict, ms, misfit, pixels_hash(capture) if part.hashed else None, label=label)

    def marked(self, part: Part) -> tuple[Verdict, Picture]:
        capture = read_image(part.file)
        verdict = self._inspector.inspect([capture], part.order)
        return verdict, self._mark(self._inspector.picture(capture), verdict)

    def _mark(self, picture: Picture, verdict: Verdict) -> Picture:
        from models.marking import mark  # most runs draw nothing

        return mark(picture, verdict, self.recipe.manifest.item_names)


def images_at(path: Path) -> list[Path]:
    """A file itself, or the images in a folder."""
    if not path.exists():
        raise Refusal(f"{path} does not exist. Check the path.")
    if not (files := find_images(path) if path.is_dir() else [path]):
        raise Refusal(f"{path} holds no PNG, JPEG, BMP or TIFF file. Check the path.")
    return files


def pouch_of(file: Path) -> str:
    return unicodedata.normalize("NFC", file.stem)  # macOS may store å as two characters


def orders_for(recipe: Recipe, orders_file: Path | None) -> Mapping[str, Order]:
    _require_orders_are_checked(recipe, orders_file)
    return read_orders(orders_file) if orders_file else {}


def order_changes_for(recipe: Recipe, orders_file: Path | None, layouts_file: Path | None) -> dict[str, OrderChange]:
    """As the station reads the file: by its layouts, and with a bad row holding only its own pouch."""
    _require_orders_are_checked(recipe, orders_file)
    layouts = read_layouts(layouts_file) if layouts_file else []
    return parse_order_changes(table_bytes(orders_file), str(orders_file), layouts) if orders_file else {}


def _require_orders_are_checked(recipe: Recipe, orders_file: Path | None) -> None:
    if orders_file and not recipe.manifest.needs_order:
        raise Refusal("This recipe does not check orders. Leave out --orders, or give a recipe that does.")


def inspect_all(
    recipe: Recipe, parts: Sequence[Part], show_progress: bool, labels: "LabelledOrders | None" = None
) -> Iterator[Inspection]:
    with closing(_inspections(FileInspector(recipe, labels), parts)) as inspections:
        yield from islice(inspections, 1)  # starts the workers, before a progress bar's thread rules out forking
        yield from progress(inspections, "Inspecting", len(parts) - 1) if show_progress else inspections


def _inspections(inspector: FileInspector, parts: Sequence[Part]) -> Generator[Inspection, None, None]:
    workers = min(len(parts) // MIN_FILES_A_WORKER, MAX_WORKERS)
    if workers < 2 or (workers := min(workers, _cores())) < 2:
        yield from map(inspector.inspect, parts)
        return
    # Forking spares each worker its imports. It is safe on Linux, while this process has one thread.
    context = multiprocessing.get_context("fork" if _may_fork() else "spawn")
    step = min(MAX_FILES_A_TASK, len(parts) // (workers * MIN_FILES_A_WORKER))
    pool = ProcessPoolExecutor(workers, context, _start_worker, (inspector,))
    tasks: deque[Future[list[Inspection]]] = deque()
    try:
        for start in range(0, len(parts), step):
            tasks.append(pool.submit(_inspect_in_worker, parts[start : start + step]))
            if len(tasks) >= workers * TASKS_AHEAD:
                yield from tasks.popleft().result()
        for task in tasks:
            yield from task.result()
    except BrokenProcessPool as error:
        raise Refusal(
            "An inspecting process died, so the run is not complete. Free memory and run it again."
        ) from error
    finally:
        pool.shutdown(cancel_futures=True)


def _may_fork() -> bool:
    return sys.platform == "linux" and len(list(Path("/proc/self/task").iterdir())) == 1


def _cores() -> int:
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    if cores <= FEW_CORES:
        return cores
    import joblib  # slow to import, but it knows a container's share of a large host

    return int(joblib.cpu_count())


_in_worker: FileInspector


def _start_worker(inspector: FileInspector) -> None:
    global _in_worker
    _in_worker = inspector
    cv2.setNumThreads(1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _inspect_in_worker(parts: Sequence[Part]) -> list[Inspection]:
    return [_in_worker.inspect(part) for part in parts]
