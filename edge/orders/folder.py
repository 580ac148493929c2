"""The watched folder, in which the pharmacy system leaves its orders files."""

import logging
import os
import sys
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from hashlib import sha256
from pathlib import Path
from time import monotonic, time
from typing import BinaryIO

from edge.orders import taken
from edge.orders.book import OrderBook
from edge.orders.table import MAX_BYTES
from edge.orders.writers import Writers
from edge.records import clock
from edge.records.database import CannotRecord
from models.refusal import Refusal

log = logging.getLogger(__name__)

USER = "(orders folder)"
UNFINISHED = (".part", ".partial", ".filepart", ".tmp", ".temp", ".crdownload", ".swp", ".lock")
NO_ORDERS = ("thumbs.db", "desktop.ini")
STILL_S = 5.0  # for a file that was written in place: its sender may close it between rows
OVERDUE_S = 60.0  # a file that is unfinished for longer is reported
LARGE_BYTES = 2**20  # takes a second or more, so it is read in a thread and later files go first
WATCHED_FILES = 100
WATCHED_S = 3600


@dataclass(frozen=True)
class RefusedFile:
    """Its name and message may concern a patient: show them to pharmacy staff, and never log them."""

    file: str
    message: str
    at: datetime


@dataclass(frozen=True)
class _Look:
    """A file's status. Its `repr` is stored, as part of the identity of a file that was taken."""

    modified_ns: int
    changed_ns: int
    size: int
    inode: int


@dataclass
class _Watched:
    """A file that was taken and removed. It stays open, since its sender may yet write to it."""

    name: str
    content: BinaryIO
    file: int
    ticket: int
    digest: bytes
    written: tuple[int, int]
    since_s: float
    doubted: bool = False

    def read(self) -> bytes:
        return os.pread(self.content.fileno(), MAX_BYTES + 1, 0)


class OrderFolder:
    """A file that was read is removed, and `taken` has what it said. A refused one stays until it is replaced."""

    def __init__(self, folder: Path, book: OrderBook) -> None:
        self._folder, self._book, self._writers = folder, book, Writers(folder)
        self._still_since: dict[tuple[Path, _Look], float] = {}
        self._refused: dict[tuple[Path, _Look], RefusedFile] = {}
        self._reader = ThreadPoolExecutor(1, "large orders files")
        self._reading: dict[tuple[Path, _Look], Future[str | None]] = {}
        self._watched: deque[_Watched] = deque()
        self._started = False
        self.refusals: list[RefusedFile] = []

    def poll(self) -> None:
        now = monotonic()
        self._check_watched(now)
        try:
            (self._folder / taken.FOLDER).mkdir(parents=True, exist_ok=True)
            files = self._files()
            self._writers.look()
        except OSError as error:
            message = f"{self._folder}: {error.strerror}. Let the station read and write this folder."
            self.refusals = [RefusedFile(self._folder.name, message, clock.now())]
            return
        if not self._started:  # what came while the station was stopped must be in force before a pouch passes
            self._still_since = {(path, look): now - (time() - look.changed_ns / 1e9) for path, look in files}
            self._started = True
        self._still_since = {file: min(self._still_since.get(file, now), now) for file in files}
        self._refused = {file: self._refused[file] for file in files if file in self._refused}
        for file, reading in list(self._reading.items()):
            if reading.done():
                self._note(file, self._reading.pop(file).result())
        overdue = []
        for file in files:
            (path, look), still_s = file, now - self._still_since[file]
            arrival = self._writers.arrival_of(path.name)
            if file in self._refused or any(path == other for other, _ in self._reading):
                continue
            if arrival == "open" or path.suffix.lower() in UNFINISHED:
                overdue += [path] * (still_s > OVERDUE_S)
            elif arrival == "unknown" and still_s < STILL_S:
                break  # a later file may change this one's orders, so it must not overtake
            elif look.size > LARGE_BYTES:
                self._reading[file] = self._reader.submit(self._take, path, look, self._book.files.ticket())
            else:
                self._note(file, self._take(path, look, self._book.files.ticket()))
        unfinished = "Its sender has not finished it, so it has not been read. Send it again, or remove it."
        self.refusals = [
            *self._refused.values(),
            *(RefusedFile(_name(path), unfinished, clock.now()) for path in overdue),
        ]

    def close(self) -> None:
        self._reader.shutdown(cancel_futures=True)
        self._writers.close()
        for watched in self._watched:
            watched.content.close()

    def _files(self) -> list[tuple[Path, _Look]]:
        """In the sequence in which they were written."""
        paths = [
            path for path in self._folder.iterdir() if path.name[0] not in ".~" and path.name.lower() not in NO_ORDERS
        ]
        files = [(path, look) for path in paths if path.is_file() and (look := _look(path))]
        return sorted(files, key=lambda file: (file[1].modified_ns, file[0].name))

    def _note(self, file: tuple[Path, _Look], refusal: str | None) -> None:
        if refusal:
            log.warning("An orders file was refused")
            self._refused[file] = RefusedFile(_name(file[0]), refusal.encode(errors="replace").decode(), clock.now())

    def _take(self, path: Path, look: _Look, ticket: int) -> str | None:
        """Returns what a person should know, if it did not go well."""
        identity, name, whole = f"{path.name!a} {look}", _name(path), b""
        try:
            content = path.open("rb")
        except OSError as error:
            return f"{name}: {error.strerror}. Let the station read it."
        try:
            whole = content.read(MAX_BYTES + 1)
            if _look(path) != look:
                return None
            # The book has the file already if a stop came before its removal.
            file = self._book.files.with_identity(identity) or self._book.add(whole, name, USER, identity, ticket).id
            if sys.platform != "win32":  # which cannot remove an open file
                own, written = os.fdopen(os.dup(content.fileno()), "rb"), (look.modified_ns, look.size)
                self._watched.append(_Watched(name, own, file, ticket, sha256(whole).digest(), written, monotonic()))
            content.close()
            if (latest := _look(path)) and latest.inode == look.inode:
                path.unlink()
        except CannotRecord:
            raise
        except Refusal as refusal:
            return f"{refusal}{self._doubt_beginning(name, whole)}"
        except OSError as error:
            return f"{name}: Its orders were taken, but it cannot be removed ({error.strerror}). Remove it."
        finally:
            content.close()
        return None

    def _doubt_beginning(self, name: str, rest: bytes) -> str:
        """A sender that opens its file again for each row leaves the rest under the same name, with no header."""
        if not (earlier := [watched for watched in list(self._watched) if watched.name == name]):
            return ""
        beginning = earlier[-1].read()
        try:
            if self._book.read(beginning + rest, name) == self._book.read(beginning, name):
                return ""
        except Refusal:
            return ""
        self._book.files.doubt(earlier[-1].file)
        return (
            " It seems to be the rest of the last file of this name, whose pouches are held. Send the whole file again."
        )

    def _check_watched(self, now_s: float) -> None:
        for watched in list(self._watched):
            status = os.fstat(watched.content.fileno())
            if (written := (status.st_mtime_ns, status.st_size)) != watched.written:
                if not watched.doubted and sha256(watched.read()).digest() != watched.digest:
                    self._book.files.doubt(watched.file)
                    watched.doubted = True
                watched.written, watched.since_s = written, now_s
            elif watched.doubted and now_s - watched.since_s >= STILL_S:
                self._take_again(watched)
            elif now_s - watched.since_s > WATCHED_S or (len(self._watched) > WATCHED_FILES and not watched.doubted):
                self._watched.remove(watched)
                watched.content.close()

    def _take_again(self, watched: _Watched) -> None:
        watched.digest = sha256(whole := watched.read()).digest()
        try:
            watched.file = self._book.add(whole, watched.name, USER, ticket=watched.ticket).id
        except CannotRecord:
            raise
        except Refusal:  # its pouches stay held, and say why
            log.warning("An orders file changed after it was read, and was then refused")
        watched.doubted = False


def _look(path: Path) -> _Look | None:
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return _Look(status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino)


def _name(path: Path) -> str:
    return path.name.encode(errors="replace").decode()
