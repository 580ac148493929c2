"""The table of `pillsight tune`: what each setting rejects of good parts, and what it gives up of each defect."""

from collections import defaultdict
from pathlib import Path

from rich.console import Console
from rich.markup import escape
from rich.table import Table

from hw.images import UnreadableImage, read_image
from models.inspector import Inspector
from models.part.settings import Limits
from models.recipe import Recipe
from tools.evaluate.labelled import GOOD_FOLDER, LabelledSet
from tools.progress import progress
from tools.reports.wording import percent
from tools.teach.part.limits import DEFAULT_RATE, HeldOut, limits_of, shared_between_classes
from tools.teach.part.studied import model_of

CURVE = (0.001, 0.003, DEFAULT_RATE, 0.05)


def show_trade_off(recipe: Recipe, before: Limits, test_folder: Path | None) -> None:
    """A column for the limits as they were, one for the recipe's if they differ, and one for each of a few rates."""
    held_out, limits = HeldOut.of(recipe), limits_of(recipe)
    settings = {"Now": before} | ({"New": limits} if limits != before else {})
    settings |= {f"Rate {rate:g}": held_out.at_rates(limits, shared_between_classes(rate)) for rate in CURVE}
    table = Table("Rejected", "Of", *settings, box=None)
    counts, intervals = zip(*map(held_out.rejected, settings.values()), strict=True)
    table.add_row("good, held out", str(len(held_out.set_aside)), *map(str, counts))
    table.add_row("  true rate under", "", *(percent(high) for _, high in intervals))
    if test_folder:
        for folder, parts in _rejected(recipe, list(settings.values()), test_folder).items():
            table.add_row(escape(folder), str(len(parts)), *(str(sum(column)) for column in zip(*parts, strict=True)))
    else:
        table.caption = "Add a test folder to see what each setting catches of each defect."
    Console().print(table)


def _rejected(recipe: Recipe, settings: list[Limits], folder: Path) -> dict[str, list[list[bool]]]:
    """For each kind of defect, each capture and each setting. A capture is examined once, and graded under each."""
    labelled, inspector = LabelledSet(folder), Inspector(recipe)
    parts = labelled.parts(recipe)
    model = model_of(inspector)
    rejected: dict[str, list[list[bool]]] = defaultdict(list)
    for part, defect in zip(progress(parts, "Inspecting"), labelled.defects(parts), strict=True):
        try:
            capture = inspector.conform(read_image(part.file))
        except UnreadableImage:
            continue
        if capture.shape == recipe.manifest.shape:
            rejected[defect or GOOD_FOLDER].append([not each.passed for each in model.judge_under([capture], settings)])
    if unusable := len(parts) - sum(map(len, rejected.values())):
        print(f"Left out, as unreadable or of another size: {unusable:,} of the captures.")
    return dict(sorted(rejected.items(), key=lambda item: (item[0] != GOOD_FOLDER, item[0])))
