"""Proving an installation: checking its configuration, testing its wiring, and calibrating it."""
