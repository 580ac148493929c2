"""Teaches the pouch inspector from a library of tablets."""

from tools.teach.pouch.recipes import revise, teach_tablets

__all__ = ["revise", "teach_tablets"]
