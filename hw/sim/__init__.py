"""The simulated line and its parts."""
