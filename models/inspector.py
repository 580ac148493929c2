"""The one way from a recipe and a part's captures to a verdict, on the desktop and on the station."""

import importlib
import importlib.util
import logging
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Protocol

import cv2
import numpy as np

from models.recipe import FORMAT, Recipe, Reference, array_bytes
from models.refusal import Refusal
from models.verdict import Capture, Order, Picture, Verdict

log = logging.getLogger(__name__)

SCORE_TOLERANCE = 0.05  # of the threshold; OpenCV 4 and 5 resample differently, which moves most scores by 0.01
LEVELS_PER_8_BIT_LEVEL = 257


class Model(Protocol):
    """What a kind of product provides, from `load(recipe)` in `models/KIND/model.py`.

    Captures come in the recipe's shape and depth, and with an order if the recipe needs one.
    """

    def judge(self, captures: Sequence[Capture], order: Order | None) -> Verdict: ...

    def picture(self, capture: Capture) -> Picture:
        """The capture as people should see it, at its own size: in false colour if it has no natural one."""

    def expected(self, capture: Capture, order: Order | None) -> dict[str, Picture]:
        """What a good part would have shown: a picture for each ordered item, or one under the key ""."""


class Inspector:
    """A recipe's model behind the checks that every kind of product needs. Use it from one thread at a time."""

    def __init__(self, recipe: Recipe) -> None:
        self.recipe = migrated(recipe)
        with _refusing_on_error(recipe):
            self.model: Model = importlib.import_module(f"models.{recipe.manifest.kind}.model").load(self.recipe)

    @property
    def orderable(self) -> dict[str, str] | None:
        """The items that an order may name, with their names or "". None unless the model has `orderable` items."""
        items, manifest = getattr(self.model, "orderable", None), self.recipe.manifest
        if items is None or not manifest.needs_order:
            return None
        return {item: manifest.item_names.get(item, "") for item in sorted(items)}

    def inspect(self, captures: Sequence[Capture], order: Order | None = None) -> Verdict:
        """Judge one part from its views. Whatever goes wrong, the answer is a verdict that rejects."""
        try:
            return self._judge([self.conform(capture) for capture in captures], order)
        except Exception as error:
            log.error("Inspection failed with %s", type(error).__name__)  # its text could name a drug
            return Verdict.uninspected("crashed")

    def _judge(self, captures: Sequence[Capture], order: Order | None) -> Verdict:
        height, width, bands = self.recipe.manifest.shape
        if not captures:
            return Verdict.uninspected("no_frame")
        if any(capture.shape[:2] != (height, width) for capture in captures):
            return Verdict.uninspected("wrong_size")
        if any(capture.shape[2] != bands for capture in captures):
            return Verdict.uninspected("wrong_bands")
        if self.recipe.manifest.needs_order and order is None:
            return Verdict.uninspected("no_order")
        verdict = self.model.judge(captures, order)
        if verdict.score is None:
            return verdict
        if not math.isfinite(verdict.score):
            return Verdict.uninspected("crashed")
        return replace(verdict, score=1.0) if verdict.findings and verdict.score < 1 else verdict

    def picture(self, capture: Capture) -> Picture:
        """Any capture as people should see it, also one that does not fit the recipe."""
        capture = self.conform(capture)
        if capture.shape == self.recipe.manifest.shape:
            return self.model.picture(capture)
        shown = capture if capture.shape[2] == 3 else capture[..., [0, 0, 0]]
        return (shown // (1 if shown.dtype == np.uint8 else LEVELS_PER_8_BIT_LEVEL)).astype(np.uint8, order="C")

    def conform(self, capture: Capture) -> Capture:
        """The same scene in the recipe's depth, and as one band where grey was saved as colour."""
        manifest = self.recipe.manifest
        if manifest.shape[2] == 1 < capture.shape[2] and (capture == capture[..., :1]).all():
            capture = capture[..., :1]
        if capture.dtype == manifest.depth:
            return capture
        if manifest.depth == "uint16":
            return capture * np.uint16(LEVELS_PER_8_BIT_LEVEL)
        rows = capture.reshape(len(capture), -1)
        return cv2.convertScaleAbs(rows, alpha=1 / LEVELS_PER_8_BIT_LEVEL).reshape(capture.shape)

    def prove(self) -> None:
        """Replay the reference frames, which proves the export on this device and warms the runtimes."""
        if not self.recipe.manifest.references:
            raise Refusal("The recipe has no reference frames, so it cannot be proved here. Teach it again.")
        for reference in self.recipe.manifest.references:
            try:
                score = self.inspect([self.recipe.array(reference.member)], reference.order).score
            except Exception as error:  # numpy raises all kinds of error on a damaged array
                raise Refusal(f"The reference frame {reference.member} is damaged. Teach the recipe again.") from error
            if score is None or not math.isclose(
                score, reference.score, rel_tol=SCORE_TOLERANCE, abs_tol=SCORE_TOLERANCE
            ):
                raise Refusal(
                    f"The reference frame {reference.member} scores {score} here but {reference.score:.3f} on the "
                    "desktop. Install the same Pillsight on both, and teach the recipe again."
                )


def with_references(recipe: Recipe, parts: Iterable[tuple[Capture, Order | None]]) -> Recipe:
    """The recipe with these captures as its reference frames, scored by the station's own code."""
    inspector = Inspector(recipe)
    stale = {reference.member for reference in recipe.manifest.references}
    members = {name: member for name, member in recipe.members.items() if name not in stale}
    references: list[Reference] = []
    for capture, order in parts:
        if (score := inspector.inspect([capture], order).score) is not None:
            name = f"references/{len(references)}.npy"
            members[name] = array_bytes(capture)
            references.append(Reference(member=name, order=None if order is None else dict(order), score=score))
    return Recipe(recipe.manifest.model_copy(update={"references": tuple(references)}), members)


def migrated(recipe: Recipe) -> Recipe:
    """The recipe as this Pillsight runs it: itself, or a new version with its reference frames scored again.

    A kind whose recipes of format 1 need changing has `migrate(recipe)` in `models/KIND/migration.py`.
    """
    manifest, module = recipe.manifest, f"models.{recipe.manifest.kind}.migration"
    with _refusing_on_error(recipe):
        if manifest.format == FORMAT or not importlib.util.find_spec(module):
            return recipe
        changed: Recipe = importlib.import_module(module).migrate(recipe)
        current = changed.manifest.model_copy(update={"format": FORMAT, "migrated_from": recipe.version})
        references = [(changed.array(each.member), each.order) for each in current.references]
        return with_references(Recipe(current, changed.members), references)


@contextmanager
def _refusing_on_error(recipe: Recipe) -> Iterator[None]:
    try:
        yield
    except Refusal:
        raise
    except Exception as error:  # a runtime may raise anything on a graph that it cannot run
        raise Refusal(
            f"This Pillsight cannot run the {recipe.manifest.kind} recipe ({error!r}). Upgrade it, or teach again."
        ) from error
