"""The SQLite file: one connection that writes, and read-only ones that never wait for it.

Before version 3.51.3, SQLite can corrupt a WAL database that two connections write or checkpoint.
"""

import sqlite3
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict

from edge.records import disk, schema
from models.refusal import Refusal

FILE = "records.sqlite"
BUSY_S = 5  # while another process recovers or removes the write-ahead log
IDLE_READERS = 4  # connections kept open between queries
GIVE_WAY_S = 0.001
PAGE = 50  # rows in one page of a list
STREAMED = 500  # rows that `stream` reads in one query
NEWEST = 2**63 - 1  # above every row id


class CannotRecord(Refusal):
    """The database failed, and nothing was changed."""


class Damaged(CannotRecord):
    def __init__(self, cause: str) -> None:
        super().__init__(f"The records are damaged: {cause}. Check the disk, and restore a backup.")


class Row(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, json_schema_serialization_defaults_required=True)


R = TypeVar("R", bound=Row)


class _ThreadConnection(threading.local):
    connection: sqlite3.Connection | None = None


class Database:
    """Statements join the transaction or snapshot that their thread has open."""

    def __init__(self, path: Path, read_only: bool = False) -> None:
        """Whoever opens it for writing must hold its folder: see `disk.take`."""
        self.path = path
        self._write_lock = threading.Lock()
        self._using = _ThreadConnection()
        self._readers: list[sqlite3.Connection] = []
        self._closed = False
        if not path.stat().st_size:  # SQLite would take it for a new one, and delete its write-ahead log
            raise Damaged(f"{path} is empty")
        try:
            with ExitStack() as opened:
                self._writer = self._open_for_reading(opened) if read_only else self._open_for_writing(opened)
                self._opened = opened.pop_all()
        except sqlite3.Error as error:
            raise failure(error, path.parent) from error

    def _open_for_writing(self, opened: ExitStack) -> sqlite3.Connection:
        writer = opened.enter_context(closing(_connect(self.path, "rw")))
        version = schema.version_of(writer)
        # FULL: a message that has left must not describe a record that a power cut takes back.
        writer.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 8000000;"
            "PRAGMA temp_store = MEMORY; PRAGMA secure_delete = ON"
        )
        schema.migrate(writer, version)
        return writer

    def _open_for_reading(self, opened: ExitStack) -> sqlite3.Connection:
        """An older station may still be running on its records, so those are read through a migrated copy."""
        with closing(connect_read_only(self.path)) as original:
            if (version := schema.version_of(original)) < schema.SCHEMA_VERSION:
                self.path = Path(opened.enter_context(tempfile.TemporaryDirectory(prefix="pillsight-")), FILE)
                with closing(sqlite3.connect(self.path, isolation_level=None)) as copy:
                    original.backup(copy)
                    schema.migrate(copy, version)
        return opened.enter_context(closing(connect_read_only(self.path)))

    def close(self) -> None:
        with self._write_lock:
            self._closed = True
            while self._readers:
                self._readers.pop().close()
            self._opened.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        outer = self._using.connection
        if outer is self._writer:
            yield
            return
        with self._write_lock:
            self._using.connection = self._writer
            try:
                with self._writer:
                    self._writer.execute("BEGIN IMMEDIATE")
                    yield
            except sqlite3.Error as error:
                raise failure(error, self.path.parent) from error
            finally:
                self._using.connection = outer

    @contextmanager
    def snapshot(self) -> Iterator[sqlite3.Connection]:
        """Every query inside sees the same moment."""
        if self._using.connection:
            yield self._using.connection
            return
        try:
            with self._reader() as reader:
                self._using.connection = reader
                reader.execute("BEGIN")
                yield reader
        except sqlite3.Error as error:
            raise failure(error, self.path.parent) from error
        finally:
            self._using.connection = None

    @contextmanager
    def _reader(self) -> Iterator[sqlite3.Connection]:
        try:
            reader = self._readers.pop()
        except IndexError:
            reader = connect_read_only(self.path)
        try:
            yield reader
        finally:
            reader.rollback()
            if self._closed or len(self._readers) >= IDLE_READERS:
                reader.close()
            else:
                self._readers.append(reader)

    def empty_log(self) -> bool:
        """The write-ahead log holds pages as they were before an erasure. Returns False if a reader is in the way."""
        with self._write_lock:
            self._writer.execute("PRAGMA busy_timeout = 0")
            try:
                return not self._writer.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
            except sqlite3.Error:
                return False
            finally:
                self._writer.execute(f"PRAGMA busy_timeout = {BUSY_S * 1000}")

    def give_way(self) -> None:
        """Call between the steps of a long job. Locks are not fair: the next step would beat a waiting writer."""
        time.sleep(GIVE_WAY_S)

    def execute(self, sql: str, *values: object) -> int:
        """Returns the number of rows changed."""
        with self.transaction():
            return self._writer.execute(sql, values).rowcount

    def execute_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        with self.transaction():
            self._writer.executemany(sql, rows)

    def insert(self, table: str, **columns: object) -> int:
        """Returns the new row's number."""
        names, places = '", "'.join(columns), ", ".join("?" * len(columns))
        with self.transaction():
            sql = f'INSERT INTO {table} ("{names}") VALUES ({places})'
            return self._writer.execute(sql, tuple(columns.values())).lastrowid or 0

    def insert_many(self, table: str, rows: Sequence[Sequence[object]]) -> None:
        """As one statement, because each statement releases the GIL and must wait to get it back."""
        if rows:
            places = ", ".join([f"({', '.join('?' * len(rows[0]))})"] * len(rows))
            self.execute(f"INSERT INTO {table} VALUES {places}", *chain.from_iterable(rows))

    def query(self, sql: str, *values: object) -> list[sqlite3.Row]:
        with self.snapshot() as connection:
            return connection.execute(sql, values).fetchall()

    def stream(self, sql: str, after: int, *values: object) -> Iterator[sqlite3.Row]:
        """Rows in rising `id`, a page at a time, so that a slow reader holds no snapshot open.

        The query's first parameter is the `id` that it starts after.
        """
        while rows := self.query(f"{sql} LIMIT {STREAMED}", after, *values):
            yield from rows
            after = rows[-1]["id"]

    def value(self, sql: str, *values: object) -> Any:
        return next((row[0] for row in self.query(sql, *values)), None)

    def rows(self, kind: type[R], sql: str, *values: object) -> list[R]:
        return [kind.model_validate(dict(row)) for row in self.query(sql, *values)]

    def row(self, kind: type[R], sql: str, *values: object) -> R | None:
        return next(iter(self.rows(kind, sql, *values)), None)

    def fact(self, name: str) -> Any:
        return self.value("SELECT value FROM facts WHERE name = ?", name)

    def set_fact(self, name: str, value: str) -> None:
        self.execute("REPLACE INTO facts VALUES (?, ?)", name, value)

    def add_to_fact(self, name: str, amount: int) -> None:
        self.execute(
            "INSERT INTO facts VALUES (?, ?) ON CONFLICT DO UPDATE SET value = value + excluded.value", name, amount
        )


def failure(error: sqlite3.Error, folder: Path) -> CannotRecord:
    """Only damage calls for a backup: restoring one loses what has happened since."""
    if type(error) is sqlite3.DatabaseError:  # its subclasses are for everything but a corrupt file
        return Damaged(str(error))
    if disk.is_full(folder):
        return CannotRecord(f"The disk of {folder} is full ({error}). Free some space.")
    return CannotRecord(f"The records in {folder} cannot be used: {error}. Check their disk and their owner.")


def connect_read_only(path: Path) -> sqlite3.Connection:
    return _connect(path, "ro")


def _connect(path: Path, mode: str) -> sqlite3.Connection:
    address = f"{path.absolute().as_uri()}?mode={mode}"
    connection = sqlite3.connect(address, timeout=BUSY_S, isolation_level=None, check_same_thread=False, uri=True)
    connection.row_factory = sqlite3.Row
    return connection
