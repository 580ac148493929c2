"""Trying a station's wiring, and calibrating it."""
