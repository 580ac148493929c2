"""Cameras, lamps, pins, image files and calibration."""
