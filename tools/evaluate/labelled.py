"""A folder of captures whose truth is known, from their folders' names or from a truth file."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from models.recipe import Recipe
from models.refusal import Refusal
from tools.evaluate.inspecting import Part, images_at, orders_for, pouch_of
from tools.evaluate.truth import read_truth

GOOD_FOLDER = "good"


@dataclass(frozen=True)
class LabelledSet:
    folder: Path
    orders_file: Path | None = None
    truth_file: Path | None = None

    def parts(self, recipe: Recipe) -> list[Part]:
        files, orders = images_at(self.folder), orders_for(recipe, self.orders_file)
        parts = [Part(file, orders.get(pouch_of(file)), hashed=True) for file in files]
        if recipe.manifest.needs_order and all(part.order is None for part in parts):
            raise Refusal(
                f"No capture in {self.folder} has an order. Give --orders a file whose pouches are the files' stems."
            )
        return parts

    def defects(self, parts: Sequence[Part]) -> list[str | None]:
        """None for a good part."""
        files = [part.file for part in parts]
        return _by_truth(files, self.truth_file) if self.truth_file else _by_folder(files, self.folder)

    def says_truth(self, parts: Sequence[Part]) -> bool:
        """Whether it is laid out to. A mere folder of captures is not."""
        tops = [Path(self.name_of(part.file)).parent.parts[:1] for part in parts]
        return bool(self.truth_file) or (all(tops) and any(top[0].casefold() == GOOD_FOLDER for top in tops))

    def name_of(self, file: Path) -> str:
        return file.name if file == self.folder else file.relative_to(self.folder).as_posix()


def _by_folder(files: Sequence[Path], folder: Path) -> list[str | None]:
    if loose := [file for file in files if folder in (file, file.parent)]:
        raise Refusal(
            f"Nothing says whether {loose[0]} is good. Put each capture in {GOOD_FOLDER}/ or in a folder named for "
            "its defect, or give --truth TRUTH.csv."
        )
    names = [file.parts[len(folder.parts)] for file in files]
    if nested := [file for file in files if GOOD_FOLDER in map(str.casefold, file.parts[len(folder.parts) + 1 : -1])]:
        raise Refusal(f"{nested[0]} is in a {GOOD_FOLDER}/ that lies too deep. Give the folder that holds it directly.")
    return [None if name.casefold() == GOOD_FOLDER else name for name in names]


def _by_truth(files: Sequence[Path], truth_file: Path) -> list[str | None]:
    truth = read_truth(truth_file)
    if unknown := [file for file in files if pouch_of(file) not in truth]:
        raise Refusal(
            f'{truth_file} has no row for "{pouch_of(unknown[0])}" ({len(unknown)} of {len(files)} captures lack one). '
            "Add a row for each capture."
        )
    if unseen := len(truth.keys() - map(pouch_of, files)):
        print(f"{unseen} of the pouches in {truth_file} have no capture, and are left out.", file=sys.stderr)
    return [truth[pouch_of(file)] for file in files]
