"""The SQLite file: one writer at a time, and readers that never wait for it."""

import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict

from models.refusal import Refusal

FILE = "records.sqlite"
SCHEMA_VERSION = 1
BUSY_S = 5  # for a local command's write; the station's own threads queue on a lock
IDLE_READERS = 4  # connections kept open between queries
GIVE_WAY_S = 0.001
PAGE = 50  # rows in one page of a list
STREAMED = 500  # rows that `stream` reads in one query
NEWEST = 2**63 - 1  # above every row id


class CannotRecord(Refusal):
    """The database failed, and nothing was changed."""


class Row(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, json_schema_serialization_defaults_required=True)


R = TypeVar("R", bound=Row)


class _ThreadConnection(threading.local):
    connection: sqlite3.Connection | None = None


class Database:
    """Statements join the transaction or snapshot that their thread has open."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._write_lock = threading.Lock()
        self._using = _ThreadConnection()
        self._readers: list[sqlite3.Connection] = []
        self._closed = False
        try:
            self._writer = self._connect()
            try:
                self._prepare()
            except BaseException:
                self._writer.close()
                raise
        except sqlite3.Error as error:
            raise Refusal(
                f"{path} cannot be opened: {error}. Check its disk and its owner, or restore a backup."
            ) from error

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self.path, timeout=BUSY_S, isolation_level=None, check_same_thread=False)
        connection.row_factory = sqlite3.Row
        return connection

    def _prepare(self) -> None:
        version = self._writer.execute("PRAGMA user_version").fetchone()[0]
        if version > SCHEMA_VERSION:
            raise Refusal(
                f"The records have schema {version}, and this Pillsight reads up to {SCHEMA_VERSION}. "
                "Upgrade Pillsight."
            )
        # FULL: a message that has left must not describe a record that a power cut takes back.
        self._writer.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 8000000;"
            "PRAGMA temp_store = MEMORY"
        )
        if not version:
            schema = Path(__file__).with_name("schema.sql").read_text(encoding="utf-8")
            self._writer.executescript(f"BEGIN IMMEDIATE; {schema} PRAGMA user_version = {SCHEMA_VERSION}; COMMIT")

    def close(self) -> None:
        with self._write_lock:
            self._closed = True
            while self._readers:
                self._readers.pop().close()
            self._writer.close()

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
                raise CannotRecord(
                    f"The station cannot write its records: {error}. Free disk space, or replace the storage."
                ) from error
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
            raise CannotRecord(f"The records cannot be read: {error}. Check the disk, or restore a backup.") from error
        finally:
            self._using.connection = None

    @contextmanager
    def _reader(self) -> Iterator[sqlite3.Connection]:
        try:
            reader = self._readers.pop()
        except IndexError:
            reader = self._connect()
        try:
            yield reader
        finally:
            reader.rollback()
            if self._closed or len(self._readers) >= IDLE_READERS:
                reader.close()
            else:
                self._readers.append(reader)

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
