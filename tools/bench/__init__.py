"""Benchmarks: the product against its peers, in one run."""
