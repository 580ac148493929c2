"""What would come of stocking a candidate, such as another supplier's generic. The recipe stays as it is."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from models.inspector import Inspector
from models.pouch.stock import Faces, Stock, Twins
from models.recipe import Recipe
from models.tables import stored
from models.wording import item_label
from tools.teach.pouch.certificate import lookalikes
from tools.teach.pouch.library import Library, Unusable, load
from tools.teach.pouch.recipes import revise, stock_of


@dataclass(frozen=True)
class Candidate:
    item: str
    captures: int

    mistaken_for: Counter[str]
    """How many of its captures the present recipe takes for each other item."""

    shared_faces: Counter[str]
    """How many of its captures show a face that this rig cannot tell from one of each other item."""

    nearest: str | None
    taught: bool

    @property
    def clashes(self) -> bool:
        return bool(self.mistaken_for or self.shared_faces) or not self.taught

    def in_words(self, names: dict[str, str]) -> Iterator[str]:
        if not self.taught:
            yield f"{self.item} CANNOT BE TAUGHT: no capture shows one tablet that this rig can see."
            return
        yield f"{self.item} {'CLASHES with the stock' if self.clashes else 'has no clash with the stock'}."
        for item, count in self.shared_faces.most_common():
            yield (
                f"  {count} of its {self.captures} captures show a face like one of {item_label(item, names)}. "
                "A pouch that shows that face of either would go to review."
            )
        for item, count in self.mistaken_for.most_common():
            yield f"  Until it is added, {count} of its {self.captures} captures PASS as {item_label(item, names)}."
        if self.nearest:
            yield f"  The nearest in colour and size is {item_label(self.nearest, names)}."


def check_candidates(recipe: Recipe, candidates: Library) -> Iterator[Candidate]:
    first_new, inspector, trial = len(stock_of(recipe).items), Inspector(recipe), revise(recipe, candidates)
    stock, faces, pairs = stored(Stock, trial), stored(Faces, trial), stored(Twins, trial).pairs
    items = stock.items[faces.appearances]
    for item, sources in candidates.items():
        new = np.flatnonzero((items == item) & (faces.appearances >= first_new))
        shared, mistaken = Counter[str](), Counter[str]()
        for face in new:
            rivals = set(items[pairs[(pairs == face).any(axis=1)]].ravel().tolist()) - {item}
            shared.update(dict.fromkeys(sorted(rivals), int(faces.captures[face])))
        for source in sources:
            with suppress(Unusable):
                capture = load(source)
                # An empty order fails, and still names what is surely there.
                seen = {each.item for each in inspector.inspect([capture], {}).sightings} - {item}
                mistaken.update(each for each in seen if inspector.inspect([capture], {each: 1}).passed)
        nearest = next(iter(lookalikes(stock, faces, item)), None) if len(new) else None
        yield Candidate(item, len(sources), mistaken, shared, nearest, bool(len(new)))
