"""Finds damage in the database's file."""

import sqlite3
import threading

from edge.records.database import Damaged, Database, connect_read_only


def require_sound(connection: sqlite3.Connection, quick: bool = False) -> None:
    """Reads every page. Unless it is `quick`, it also holds each index against its table."""
    try:
        [answer] = connection.execute(f"PRAGMA {'quick_check' if quick else 'integrity_check'}(1)").fetchone()
    except sqlite3.OperationalError:
        raise
    except sqlite3.DatabaseError as error:
        answer = str(error)
    if answer != "ok":
        raise Damaged(answer.splitlines()[-1])


class BackgroundCheck:
    """A quick check in a thread, since years of records on an SD card take longer than a start may."""

    def __init__(self, database: Database) -> None:
        self.damage: Damaged | None = None
        self._connection, self._cancelled = connect_read_only(database.path), False
        self._connection.set_progress_handler(lambda: self._cancelled, 100_000)
        self._thread = threading.Thread(target=self._check, name="integrity check", daemon=True)
        self._thread.start()

    def wait(self, patience_s: float) -> None:
        """Raises `Damaged`, if that is known by then."""
        self._thread.join(patience_s)
        if self.damage:
            raise self.damage

    def close(self) -> None:
        self._cancelled = True
        self._connection.interrupt()
        self._thread.join()
        self._connection.close()

    def _check(self) -> None:
        try:
            require_sound(self._connection, quick=True)
        except Damaged as damage:
            self.damage = damage
        except sqlite3.Error as error:
            self.damage = None if self._cancelled else Damaged(str(error))
