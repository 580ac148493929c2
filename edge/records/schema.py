"""Makes a database, and brings an older one up to date."""

import sqlite3
from contextlib import closing
from pathlib import Path

from models.refusal import Refusal

SCHEMA_VERSION = 2


def create(path: Path) -> None:
    """The file appears whole, so an empty one under its name is always damage."""
    unfinished = path.with_name(f"{path.name}.new")
    unfinished.unlink(missing_ok=True)
    with closing(sqlite3.connect(unfinished, isolation_level=None)) as connection:
        migrate(connection, 0)
    unfinished.replace(path)


def version_of(connection: sqlite3.Connection) -> int:
    version: int = connection.execute("PRAGMA user_version").fetchone()[0]
    if not version:
        raise sqlite3.DatabaseError("the file holds no records")
    if version > SCHEMA_VERSION:
        raise Refusal(
            f"The records have schema {version}, and this Pillsight reads up to {SCHEMA_VERSION}. Upgrade Pillsight."
        )
    return version


def migrate(connection: sqlite3.Connection, version: int) -> None:
    """All the way, in one transaction."""
    steps = range(version + 1, SCHEMA_VERSION + 1)
    if script := "".join(Path(__file__).with_name(f"schema-{step}.sql").read_text("utf-8") for step in steps):
        connection.executescript(f"BEGIN IMMEDIATE; {script} PRAGMA user_version = {SCHEMA_VERSION}; COMMIT")
