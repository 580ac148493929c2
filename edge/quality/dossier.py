"""What a recipe version holds, in words: for its approver, the lot record, the audit trail and reports."""

import importlib
import importlib.util
import re
from typing import Any, TypeAlias

from edge.records.settings import differences, flattened, shown
from hw.images import describe_shape
from models.history import Step
from models.recipe import FORMAT, Manifest, Recipe
from models.wording import in_words, item_label

Dossier: TypeAlias = dict[str, dict[str, str]]
"""Sections by their headings, each with values by their labels."""

Changes: TypeAlias = dict[str, tuple[str | None, str | None]]
"""The old and the new value of everything that differs."""

CATCHES, LIMITS, ITEMS, TEACHING, HISTORY = "What it catches", "Limits", "Items", "Teaching", "History"
MOST_CHANGES_TOLD = 20
_WEIGHTIEST_FIRST = (ITEMS, LIMITS, CATCHES, TEACHING)
_IS_A_LIMIT = re.compile("limit|threshold|tolerance|_rate")  # a kind's other settings describe the rig
_DONE = {
    "teach": "Taught",
    "add": "Items added",
    "retire": "Items retired",
    "tune": "Tuned",
    "learn": "Learned",
    "certify": "Certified",
}


def dossier(recipe: Recipe) -> Dossier:
    """Every place that shows a recipe shows these sections, so a new one needs adding only here."""
    manifest = recipe.manifest
    limits, items = _described_by_kind(recipe) or (_limits(manifest), dict.fromkeys(manifest.item_names, "stocked"))
    sections = {
        CATCHES: _catches(manifest),
        LIMITS: limits,
        TEACHING: _teaching(recipe),
        HISTORY: {f"{n}. {_DONE[step.action]}": _step(step) for n, step in enumerate(manifest.history, 1)},
        ITEMS: {item_label(item, manifest.item_names): state for item, state in items.items()},
    }
    return {heading: values for heading, values in sections.items() if values}


def changes(old: Dossier, new: Dossier) -> Changes:
    return {
        f"{heading}: {label}": values
        for heading in _WEIGHTIEST_FIRST
        for label, values in differences(old.get(heading, {}), new.get(heading, {})).items()
    }


def changes_in_words(changed: Changes, most: int = MOST_CHANGES_TOLD) -> list[str]:
    lines = [f"{label}: {old or 'none'} → {new or 'none'}" for label, (old, new) in changed.items()]
    return lines if len(lines) <= most else [*lines[: most - 1], f"And {len(lines) - most + 1} more changes"]


def _described_by_kind(recipe: Recipe) -> tuple[dict[str, str], dict[str, str]] | None:
    """A kind may word its own limits and items, with `describe(recipe)` in `models/KIND/description.py`."""
    kind = f"models.{recipe.manifest.kind}"
    if recipe.manifest.format < FORMAT or not all(map(importlib.util.find_spec, (kind, f"{kind}.description"))):
        return None
    limits, items = importlib.import_module(f"{kind}.description").describe(recipe)
    return limits, items


def _catches(manifest: Manifest) -> dict[str, str]:
    names = manifest.item_names
    return {
        f"{item_label(claim.item, names)}: {claim.title.lower()}" if claim.item else claim.title: claim.in_words(
            manifest.mm_per_px, names
        )
        for claim in manifest.certificate
    }


def _limits(manifest: Manifest) -> dict[str, str]:
    return {
        in_words(key.removeprefix("limits.").replace(".", " ")): _figure(value)
        for key, value in flattened(manifest.settings)
        if _IS_A_LIMIT.search(key)
    }


def _teaching(recipe: Recipe) -> dict[str, str]:
    manifest = recipe.manifest
    figures = {
        "Kind": manifest.kind,
        "Model": recipe.model_hash,
        "Taught by": ", ".join(manifest.taught_by) or "Not recorded",
        "Captures": describe_shape(manifest.shape),
        "Scale, mm a pixel": manifest.mm_per_px,
        "Median score of good parts (1 rejects)": manifest.good_score,
        "Good parts that showed no print": f"{manifest.unverified_share:.0%}" if manifest.unverified_share else None,
        "Migrated from version": manifest.migrated_from,
    }
    return {label: _figure(value) for label, value in figures.items() if value is not None}


def _step(step: Step) -> str:
    sources = [f"version {step.parent}"] * bool(step.parent) + [f"{step.captures:,} captures"] * bool(step.captures)
    origin = f", from {' and '.join(sources)}" if sources else ""
    return f"by {step.user}, {step.at:%Y-%m-%d %H:%M %Z}, with Pillsight {step.software}{origin}"


def _figure(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else shown(value)
