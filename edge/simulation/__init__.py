"""Runs a station on a simulated line."""
