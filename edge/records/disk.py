"""The data folder: who has it, and the room that is left in it."""

import os
import shutil
import sqlite3
from contextlib import suppress
from pathlib import Path

from models.refusal import Refusal

LOCK = "station.lock"
RESERVE = "reserve"
RESERVE_BYTES = 2**20  # some dozens of small transactions
RESTORING = "restoring"
MB = 10**6
FULL_BYTES = 4 * RESERVE_BYTES  # less than a write-ahead log grows to
PATIENCE_S = 1  # a command holds a lock for one transaction


class InUse(Refusal):
    pass


def take(folder: Path, name: str = LOCK, patience_s: float = PATIENCE_S) -> sqlite3.Connection:
    """Hold a lock until the result is closed or the process dies. SQLite's locks work on every system."""
    try:
        lock = sqlite3.connect(folder / name, timeout=patience_s, isolation_level=None, check_same_thread=False)
    except sqlite3.Error as error:
        remedy = "Free some space" if is_full(folder) else "Run this as the user who owns it"
        raise Refusal(f"{folder} cannot be written to. {remedy}.") from error
    try:
        lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
    except sqlite3.Error as error:
        lock.close()
        raise InUse(
            f"{folder} is in use by a running station ({error}). "
            "Use its console, stop it, or give each station its own station.data."
        ) from error
    return lock


def is_full(folder: Path) -> bool:
    return free_mb(folder) * MB < FULL_BYTES


def free_mb(folder: Path) -> float:
    return shutil.disk_usage(folder).free / MB


def keep_reserve(folder: Path) -> None:
    """Set room aside, so that a full disk can still record the fault that it causes."""
    reserve = folder / RESERVE
    with suppress(OSError):
        if not (reserve.exists() and reserve.stat().st_size) and not is_full(folder):
            reserve.write_bytes(os.urandom(RESERVE_BYTES))  # zeros would take no room on a compressing disk


def spend_reserve(folder: Path) -> None:
    with suppress(OSError):
        (folder / RESERVE).unlink()
