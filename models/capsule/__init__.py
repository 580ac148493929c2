"""Printed two-piece capsules: outline, pose, and the witnesses that judge them."""
