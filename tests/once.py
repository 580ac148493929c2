"""Recipes that are taught once in a run, however many processes it has."""

import fcntl
from functools import cache, wraps
from pathlib import Path

from models.recipe import read_recipe

folders: list[Path] = []
"""The run's shared folder, which conftest.py names."""


def taught_once(teach):
    @cache
    @wraps(teach)
    def recipe():
        file = folders[0] / f"{teach.__module__}.{teach.__name__}.recipe"
        with file.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not file.exists():
                file.write_bytes(teach().to_bytes())
        return read_recipe(file)

    return recipe
