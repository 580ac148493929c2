"""The demo: the ordinary station, on a generated configuration and a simulated line."""
