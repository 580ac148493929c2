"""Figures as the desktop tool prints them."""

import math

from models.recipe import Recipe


def percent(rate: float) -> str:
    """To one decimal, or as many more as keep a single miss from reading as 100% or 0%."""
    nearness = min(rate, 1 - rate)
    return f"{rate:.{max(1, math.ceil(-math.log10(nearness)) - 2) if nearness > 0 else 1}%}"


def certificate_in_words(recipe: Recipe) -> list[str]:
    """Of a part's recipe."""
    manifest = recipe.manifest
    lines = [f"  {claim.title}: {claim.in_words(manifest.mm_per_px, {})}" for claim in manifest.certificate]
    scale = ["  For millimetres, give `teach` or `tune` the part's --length-mm."] * (not manifest.mm_per_px)
    return (
        ["Faults painted on this product's own captures. Smaller or fainter ones may pass:", *lines, *scale]
        if lines
        else []
    )
