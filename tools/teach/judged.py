"""What a kind of product is given to learn from, and what it answers.

A kind has `learn(recipe, judged) -> Learned` in `tools/teach/KIND/learning.py`. Any label may be wrong, so it
weakens no critical check, and declines what it cannot trust. `certified(recipe)`, in its `certificate.py`, follows.
"""

from dataclasses import dataclass, field
from pathlib import Path

from models.recipe import Recipe
from models.verdict import Order, Verdict


@dataclass(frozen=True)
class Judged:
    """A readable capture that fits the recipe, and that the recipe has not learned from yet."""

    file: Path
    order: Order | None
    defect: str | None
    """None if a person called it good."""

    verdict: Verdict
    """The recipe's, before learning."""


@dataclass(frozen=True)
class Learned:
    recipe: Recipe
    """With its reference frames scored again."""

    declined: dict[Path, str] = field(default_factory=dict)
    """Why each of these taught nothing, such as "its imprint does not verify"."""

    notes: list[str] = field(default_factory=list)
    """What was learned, in sentences."""
