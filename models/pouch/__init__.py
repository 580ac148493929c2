"""Dose pouches: which tablets a capture shows, and whether they are what was ordered."""
