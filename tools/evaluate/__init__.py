"""Inspects image files, and measures how well a recipe does on them."""
