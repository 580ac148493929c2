"""How teaching and inspection grow with the stock, the bands, the frame and the tablets in a pouch."""

import tempfile
import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.table import Table

from edge.orders.parsing import read_orders
from hw.images import find_images, read_image, write_image
from hw.sim.pouches import ERRORS, Pharmacy, Piece
from models.inspector import Inspector
from models.recipe import read_recipe
from models.verdict import Capture, Order
from tools.bench.inputs import EMPTIES, SEED, SMALL_ITEMS
from tools.bench.measure import measure
from tools.teach.parallel import one_thread
from tools.teach.pouch import teach_tablets

TYPES = (40, 400)
CAPTURES, POUCHES = 4, 100
ROUNDS = 3
FRAMES = (("VGA", 4, 2, 3), ("VGA", 4, 2, 26), ("12 megapixels", 5, 10, 3), ("12 megapixels", 5, 10, 6))
"""Each has its pixels a millimetre as rendered, their enlargement, and its bands."""

Pouches = Sequence[tuple[Capture, Order]]


def run_scaling() -> None:
    console = Console()
    with tempfile.TemporaryDirectory() as scratch:
        console.print(_by_stock(Path(scratch)))
    console.print(_by_capture())


def write_pharmacy(folder: Path, types: int, pouches: int) -> Path:
    """A library, one more item in new/, and pouches of which every other one is wrong."""
    pharmacy, rng = Pharmacy(SEED, types + 1), np.random.default_rng(SEED)
    newest = list(pharmacy.names)[-1]
    for item, drug in pharmacy.drugs.items():
        for number, capture in enumerate(pharmacy.library(rng, drug, CAPTURES)):
            write_image(folder / ("new" if item == newest else "library") / item / str(number), capture)
    for number in range(EMPTIES):
        write_image(folder / "empty" / str(number), pharmacy.empty(rng))
    del pharmacy.drugs[newest]
    orders, truth = ["pouch,item,quantity"], ["pouch,error"]
    for number in range(pouches):
        specimen = pharmacy.specimen(rng, f"P{number}", ERRORS[number // 2 % len(ERRORS)] if number % 2 else None)
        write_image(folder / "pouches" / f"P{number}", specimen.captures[0])
        orders += [f"P{number},{item},{quantity}" for item, quantity in (specimen.order or {}).items()]
        truth.append(f"P{number},{specimen.defect or 'none'}")
    for name, rows in (("orders", orders), ("truth", truth)):
        (folder / f"pouches.{name}.csv").write_text("\n".join([*rows, ""]), "utf-8")
    return folder


def _by_stock(scratch: Path) -> Table:
    columns, trials = [], []
    for types in TYPES:
        folder = write_pharmacy(scratch / str(types), types, POUCHES)
        library, recipe, orders_csv = folder / "library", folder / "tablets.recipe", folder / "pouches.orders.csv"
        teaching = measure("tools", "teach", "tablets", library, "--empty", folder / "empty", "--out", recipe)
        adding = measure("tools", "teach", "add", recipe, *(folder / "new").iterdir(), "--out", folder / "more.recipe")
        paths, orders = find_images(folder / "pouches"), read_orders(orders_csv)
        inspecting = measure("tools", "inspect", recipe, paths[0], "--orders", orders_csv)
        columns.append([teaching.seconds, adding.seconds, inspecting.megabytes, recipe.stat().st_size / 1e6])
        trials.append((Inspector(read_recipe(recipe)), [(read_image(path), orders[path.stem]) for path in paths]))
    table = Table("", *(f"{types} types" for types in TYPES), "Ratio", title="By the size of the stock (simulated)")
    names = ("Teaching, s", "Adding one item, s", "Inspecting process, MB", "Recipe, MB", "Median pouch, ms")
    for name, (few, many) in zip(names, [*zip(*columns, strict=True), _median_ms(trials)], strict=True):
        table.add_row(name, f"{few:.1f}", f"{many:.1f}", f"{many / few:.2f}×")
    table.caption = (
        f"Commands are timed from start to exit. Adding takes {columns[1][1] / columns[1][0]:.1%} of teaching."
    )
    return table


def _by_capture() -> Table:
    table = Table("Frame", "Bands", "1 tablet, ms", "15 tablets, ms", "Passed", title="By the capture (simulated)")
    for frame, px_per_mm, zoom, bands in FRAMES:
        pharmacy, rng = Pharmacy(SEED, bands=bands, px_per_mm=px_per_mm), np.random.default_rng(SEED)
        small = sorted(pharmacy.drugs.values(), key=lambda drug: drug.size_mm[0])[:SMALL_ITEMS]
        library = {drug.item: list(pharmacy.library(rng, drug, CAPTURES)) for drug in small}
        recipe = teach_tablets(library, [pharmacy.empty(rng) for _ in range(EMPTIES)], quick=True)
        # The station bins these frames back to the size that was taught, so teaching is spared the enlargement.
        height, width, _ = recipe.manifest.shape
        manifest = recipe.manifest.model_copy(update={"shape": (zoom * height, zoom * width, bands)})
        inspector, ms, passed = Inspector(replace(recipe, manifest=manifest)), [], 0
        for tablets in (1, 15):
            packed = list(islice(cycle(small), tablets))
            order = {drug.item: float(packed.count(drug)) for drug in packed}
            capture = pharmacy.photograph(rng, [Piece(drug) for drug in packed]).repeat(zoom, 1).repeat(zoom, 0)
            ms += _median_ms([(inspector, [(capture, order)])])
            passed += inspector.inspect([capture], order).passed
        table.add_row(frame, str(bands), *(f"{each:.1f}" for each in ms), f"{passed} of 2")
    return table


def _median_ms(trials: Sequence[tuple[Inspector, Pouches]]) -> list[float]:
    """The trials take turns, and each pouch counts at its best, so that other work on the machine favours none."""
    ms = np.empty((ROUNDS, len(trials[0][1]), len(trials)))
    with one_thread():
        for turn, pouch, trial in np.ndindex(ms.shape):
            inspector, pouches = trials[trial]
            capture, order = pouches[pouch]
            start_s = time.perf_counter()
            inspector.inspect([capture], order)
            ms[turn, pouch, trial] = 1000 * (time.perf_counter() - start_s)
    return [float(each) for each in np.median(ms.min(axis=0), axis=0)]
