"""What a recipe version holds, in words, for the person who approves it and for the lot record."""

import re
from typing import Any, TypeAlias

from edge.records.settings import differences, flattened, shown
from hw.images import describe_shape
from models.recipe import Manifest, Recipe
from models.wording import in_words

Dossier: TypeAlias = dict[str, dict[str, str]]
"""Sections by their headings, each with values by their labels."""

LIMITS = "Limits"
_IS_A_LIMIT = re.compile(
    "limit|threshold|tolerance|_rate"
)  # among a kind's settings, whose other keys describe the rig


def dossier(recipe: Recipe) -> Dossier:
    """Every place that shows a recipe shows these sections, so a new one needs adding only here."""
    manifest = recipe.manifest
    sections = {LIMITS: _limits(manifest), "Teaching": _teaching(manifest), "Items": manifest.item_names}
    return {heading: values for heading, values in sections.items() if values}


def changes(old: Dossier, new: Dossier) -> dict[str, tuple[str | None, str | None]]:
    """The old and the new value of everything that differs."""

    def labelled(sections: Dossier) -> dict[str, str]:
        return {f"{heading}: {label}": value for heading, values in sections.items() for label, value in values.items()}

    return differences(labelled(old), labelled(new))


def _limits(manifest: Manifest) -> dict[str, str]:
    return {
        in_words(key.removeprefix("limits.").replace(".", " ")): _figure(value)
        for key, value in flattened(manifest.settings)
        if _IS_A_LIMIT.search(key)
    }


def _teaching(manifest: Manifest) -> dict[str, str]:
    figures = {
        "Kind": manifest.kind,
        "Taught by": ", ".join(manifest.taught_by) or "Not recorded",
        "Captures": describe_shape(manifest.shape),
        "Scale, mm a pixel": manifest.mm_per_px,
        "Median score of good parts (1 rejects)": manifest.good_score,
        "Good parts that showed no print": f"{manifest.unverified_share:.0%}" if manifest.unverified_share else None,
        "Migrated from version": manifest.migrated_from,
    }
    return {label: _figure(value) for label, value in figures.items() if value is not None}


def _figure(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else shown(value)
