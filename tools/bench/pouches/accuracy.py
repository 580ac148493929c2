"""What a pouch recipe passes and rejects in one test set, by kind of error."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from rich.markup import escape
from rich.table import Table

from edge.orders.parsing import read_orders
from edge.orders.table import TableRefusal, parse_table, table_bytes
from hw.images import read_image
from models.inspector import Inspector
from models.refusal import Refusal
from models.verdict import Capture, Order, Verdict
from tools.evaluate.metrics import rate_interval
from tools.evaluate.truth import read_truth
from tools.progress import progress
from tools.teach.pouch.library import read_folder

ORDERS_ENDING, TRUTH_ENDING = ".orders.csv", ".truth.csv"


@dataclass(frozen=True)
class Pouch:
    path: Path
    order: Order
    error: str | None
    twin: bool
    """It shows a face that another stocked item shares, by the truth file's optional column."""


def read_set(folder: Path) -> list[Pouch]:
    truth_csv = folder.with_name(folder.name + TRUTH_ENDING)
    orders, truth = read_orders(folder.with_name(folder.name + ORDERS_ENDING)), read_truth(truth_csv)
    try:
        marks = dict(row for _, row in parse_table(table_bytes(truth_csv), str(truth_csv), ("pouch", "twin")))
    except TableRefusal:
        marks = {}
    paths = read_folder(folder)
    if lacking := [path for path in paths if path.stem not in truth or path.stem not in orders]:
        raise Refusal(f"{lacking[0]} has no order or no truth. Add its rows, or remove it.")
    return [Pouch(path, orders[path.stem], truth[path.stem], marks.get(path.stem) == "yes") for path in paths]


def accuracy(pouches: list[Pouch], inspectors: Mapping[str, Inspector], title: str) -> Table:
    passed: dict[str, list[bool]] = {name: [] for name in inspectors}
    mistaken: Counter[str] = Counter()
    for pouch in progress(pouches, "Inspecting"):
        capture = read_image(pouch.path)
        for name, inspector in inspectors.items():
            passed[name].append((verdict := inspector.inspect([capture], pouch.order)).passed)
            mistaken[name] += pouch.error is None and _passes_as_other(inspector, capture, verdict)
    table = Table("", *inspectors, title=title, caption="Intervals are 95%.")

    def add(label: str, among: list[bool], passes: bool, interval: bool = True) -> None:
        if total := sum(among):
            counts = (
                sum(its and result == passes for its, result in zip(among, each, strict=True))
                for each in passed.values()
            )
            table.add_row(label, *(_rate(count, total) if interval else f"{count} of {total}" for count in counts))

    add("Wrong ones passed", [each.error is not None for each in pouches], True)
    for error in sorted({each.error for each in pouches if each.error}):
        add(f"  {escape(error)}", [each.error == error for each in pouches], True, interval=False)
    add("Right ones rejected", [each.error is None for each in pouches], False)
    if any(each.twin for each in pouches):
        add("  with no twin", [each.error is None and not each.twin for each in pouches], False)
    table.add_row("Right ones that pass as another order", *(str(mistaken[name]) for name in inspectors))
    return table


def _passes_as_other(inspector: Inspector, capture: Capture, verdict: Verdict) -> bool:
    """The order has no say in what a piece is read as, so only what was sighted could pass."""
    sighted: dict[str, float] = {}
    for each in verdict.sightings:
        sighted[each.item] = sighted.get(each.item, 0) + each.quantity
    return not verdict.passed and inspector.inspect([capture], sighted).passed


def _rate(hits: int, total: int) -> str:
    low, high = rate_interval(hits, total)
    return f"{hits} of {total}: {hits / total:.1%}\n({low:.1%} to {high:.1%})"
