"""Figures as the desktop tool prints them."""

import math


def percent(rate: float) -> str:
    """To one decimal, or as many more as keep a single miss from reading as 100% or 0%."""
    nearness = min(rate, 1 - rate)
    return f"{rate:.{max(1, math.ceil(-math.log10(nearness)) - 2) if nearness > 0 else 1}%}"
