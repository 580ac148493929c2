"""Printed two-piece capsules: outline, pose, and the detectors that judge them."""
