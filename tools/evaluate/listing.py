"""What `pillsight inspect` prints: a line for each capture, for people or for programs."""

import json
import sys
from collections.abc import Mapping, Sequence
from itertools import chain, takewhile
from pathlib import Path

from edge.commands.program import printable
from edge.inspection.label import parse_choice
from edge.orders.parsing import orders_in
from edge.orders.unknown_items import unknown_items
from hw.images import MARKED_SUFFIX
from models.inspector import Inspector
from models.recipe import read_recipe
from models.wording import describe_all, shown_score
from tools.evaluate.inspecting import Inspection, Part, images_at, inspect_all, order_changes_for, pouch_of


def list_verdicts(
    recipe_file: Path,
    paths: Sequence[Path],
    orders_file: Path | None,
    as_json: bool,
    rejects_folder: Path | None,
    barcodes: bool = False,
    label: str | None = None,
    layouts_file: Path | None = None,
) -> int:
    """Returns how many parts were rejected."""
    recipe = read_recipe(recipe_file)
    changes = order_changes_for(recipe, orders_file, layouts_file)
    for pouch, change in changes.items():
        if change.problem:
            print(printable(f"{orders_file}: Pouch {pouch} is held. {change.problem}"), file=sys.stderr)
    orders, labels = orders_in(changes), None
    if orders and (warning := unknown_items(chain(*orders.values()), Inspector(recipe).orderable)):
        print(printable(warning), file=sys.stderr)
    if barcodes:
        from tools.evaluate.labels import LabelledOrders

        labels = LabelledOrders(changes, parse_choice(label) if label else None)
    files = [file for path in paths for file in images_at(path)]
    if recipe.manifest.needs_order and not orders_file:
        print("This recipe rejects a part that has no order. Add --orders ORDERS.csv.", file=sys.stderr)
    marked = _marked_files(files, rejects_folder) if rejects_folder else {}
    parts = [Part(file, orders.get(pouch_of(file)), marked.get(file)) for file in files]
    output = sys.stdout  # a progress bar diverts it to standard error
    rejected = 0
    for inspection in inspect_all(recipe, parts, show_progress=not output.isatty(), labels=labels):
        line = (_json_line if as_json else _text_line)(inspection, recipe.manifest.item_names)
        print(line, file=output, flush=True)
        rejected += not inspection.verdict.passed
    if not as_json:
        print(f"{len(files) - rejected} passed, {rejected} rejected")
    return rejected


def _marked_files(files: Sequence[Path], folder: Path) -> dict[Path, Path]:
    """Under the same subfolders, since test sets reuse their file names."""
    folder.mkdir(parents=True, exist_ok=True)
    sources = {parent: parent.resolve().parts[1:] for parent in {file.parent for file in files}}
    shared = sum(1 for _ in takewhile(lambda names: len(set(names)) == 1, zip(*sources.values(), strict=False)))
    return {file: folder.joinpath(*sources[file.parent][shared:], file.name + MARKED_SUFFIX) for file in files}


def _json_line(inspection: Inspection, item_names: Mapping[str, str]) -> str:
    verdict = inspection.verdict
    fields = {
        "file": str(inspection.file),
        "verdict": "pass" if verdict.passed else "reject",
        "score": verdict.score,
        "reasons": verdict.reasons,
        "ms": round(inspection.ms, 2),
        "severity": verdict.severity,
        "findings": [
            {
                "reason": each.reason,
                "items": each.items,
                "names": [item_names.get(item, item) for item in each.items],
                "severity": each.severity,
                "size_px": each.size_px,
                "size_mm": each.size_mm,
            }
            for each in verdict.findings
        ],
        "print_verified": verdict.print_verified,
        "unverified": verdict.unverified,
        "error": inspection.error,
    }
    if label := inspection.label:
        fields |= {"pouch": label.pouch, "codes": label.codes}
    return json.dumps(fields, default=lambda number: number.item())


def _text_line(inspection: Inspection, item_names: Mapping[str, str]) -> str:
    verdict = inspection.verdict
    if verdict.passed:
        remark = "No print in view" if verdict.unverified else ""
    else:
        remark = inspection.error or "; ".join(describe_all(verdict.findings, item_names))
    if (label := inspection.label) and label.codes:
        remark = f"[{label.pouch or ', '.join(label.codes)}]  {remark}"
    word = "pass" if verdict.passed else "REJECT"
    return printable(f"{word:<6} {shown_score(verdict.score):>6}  {inspection.file}  {remark}".rstrip())
