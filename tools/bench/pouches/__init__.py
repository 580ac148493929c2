"""Pouches: the product against each witness alone, its graph against stock nodes, and how it scales."""

import statistics
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path

from rich.console import Console
from rich.markup import escape
from rich.table import Table

from edge.orders.parsing import read_orders
from hw.images import read_image
from models.inspector import Inspector
from models.pouch.model import PouchModel
from models.refusal import Refusal
from models.verdict import Capture, Order
from tools.bench.pouches.graph import compare_graphs
from tools.bench.pouches.peers import Silhouettes, Thesis
from tools.bench.pouches.scaling import run_scaling, write_pharmacy
from tools.bench.pouches.strangers import pass_as_others
from tools.evaluate.metrics import rate_interval
from tools.evaluate.truth import read_truth
from tools.progress import progress
from tools.teach.parallel import one_thread
from tools.teach.tablets import teach_tablets
from tools.teach.tablets.library import read_folder, read_library

__all__ = ["run", "run_scaling"]

ORDERS_ENDING = ".orders.csv"
SIMULATED_TYPES, SIMULATED_POUCHES = 40, 400
TIMED_POUCHES = 6

Peer = Callable[[Capture, Order], bool]


def run(folder: Path | None) -> None:
    """`folder` holds library/, empty/ and, for each set, SET/, SET.orders.csv and SET.truth.csv. None simulates one."""
    if folder:
        _compare(folder, escape(str(folder)))
        return
    with tempfile.TemporaryDirectory() as scratch:
        _compare(write_pharmacy(Path(scratch), SIMULATED_TYPES, SIMULATED_POUCHES), "simulated")


def _compare(folder: Path, label: str) -> None:
    sets = [folder / path.name.removesuffix(ORDERS_ENDING) for path in sorted(folder.glob(f"*{ORDERS_ENDING}"))]
    if not sets:
        raise Refusal(f"{folder} has no test set. Give a folder with SET/, SET{ORDERS_ENDING} and SET.truth.csv.")
    library, console = read_library(folder / "library"), Console()
    recipe = teach_tablets(library, read_folder(folder / "empty"))
    model = PouchModel(recipe)
    peers = {"Silhouettes alone": Silhouettes(model).passes, "The thesis alone": Thesis(model, library).passes}
    with one_thread():
        for each in sets:
            title = f"{escape(each.name)}, {len(library)} types ({label})"
            console.print(_accuracy(each, title, Inspector(recipe), model, peers))
        console.print(compare_graphs(recipe, [read_image(path) for path in read_folder(sets[0])[:TIMED_POUCHES]]))


def _accuracy(folder: Path, title: str, product: Inspector, model: PouchModel, peers: Mapping[str, Peer]) -> Table:
    orders = read_orders(folder.with_name(folder.name + ORDERS_ENDING))
    truth = read_truth(folder.with_name(f"{folder.name}.truth.csv"))
    passed: dict[str, Counter[str | None]] = {name: Counter() for name in (*peers, "Pillsight")}
    seen: Counter[str | None] = Counter()
    unconfirmed, ms, strangers = 0, [], []
    for path in progress(read_folder(folder), "Inspecting"):
        if path.stem not in truth or path.stem not in orders:
            raise Refusal(f"{path} has no order or no truth. Add its rows, or remove it.")
        capture, order, error = read_image(path), orders[path.stem], truth[path.stem]
        start_s = time.perf_counter()
        verdict = product.inspect([capture], order)
        ms.append(1000 * (time.perf_counter() - start_s))
        seen[error] += 1
        passed["Pillsight"][error] += verdict.passed
        unconfirmed += error is None and verdict.reasons == ("cannot_confirm",)
        if error is None and verdict.passed:
            strangers += pass_as_others(model, capture)
        for name, passes in peers.items():
            passed[name][error] += verdict.score is not None and passes(capture, order)
    caption = f'{unconfirmed} of the right pouches that Pillsight rejected were "cannot confirm". '
    caption += f"Had they not been taught, {sum(strangers)} of {len(strangers):,} tablets would pass as another item. "
    caption += f"It took {statistics.median(ms):.1f} ms for the median pouch. Intervals are 95%."
    table = Table("Method", "Wrong ones passed", "Right ones rejected", "What passed", title=title, caption=caption)
    for name, counts in passed.items():
        missed = ", ".join(f"{escape(error)} {count}" for error, count in (+counts).most_common() if error)
        wrong = _rate(counts.total() - counts[None], seen.total() - seen[None])
        table.add_row(name, wrong, _rate(seen[None] - counts[None], seen[None]), missed)
    return table


def _rate(hits: int, total: int) -> str:
    low, high = rate_interval(hits, total)
    return f"{hits} of {total}: {hits / max(total, 1):.1%}\n({low:.1%} to {high:.1%})"
