"""The watched folder, into which the pharmacy system renames each orders file once it is whole."""

import logging
import secrets
import time
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from edge.orders.book import OrderBook
from edge.orders.table import table_bytes
from edge.records import clock
from edge.records.database import CannotRecord
from models.refusal import Refusal

log = logging.getLogger(__name__)

USER = "orders folder"
TAKEN = "taken"
STILL_S = 0.5  # a second guard, for a sender that copies in place after all


@dataclass(frozen=True)
class RefusedFile:
    """Its name and message may concern a patient: show them behind a login, and never log them."""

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


class OrderFolder:
    """A file that was read moves to `taken`. A refused one stays until it is replaced or removed."""

    def __init__(self, folder: Path, book: OrderBook) -> None:
        self._folder, self._book = folder, book
        self._still_since: dict[tuple[Path, _Look], float] = {}
        self._done: dict[tuple[Path, _Look], RefusedFile] = {}
        self.refusals: list[RefusedFile] = []

    def poll(self) -> None:
        now = time.monotonic()
        try:
            (self._folder / TAKEN).mkdir(parents=True, exist_ok=True)
            files = self._files()
        except OSError as error:
            message = f"{self._folder}: {error.strerror}. Let the station read and write this folder."
            self.refusals = [RefusedFile(self._folder.name, message, clock.now())]
            return
        self._still_since = {file: self._still_since.get(file, now) for file in files}
        self._done = {file: self._done[file] for file in files if file in self._done}
        for file in files:
            if file in self._done:
                continue
            if now - self._still_since[file] < STILL_S:
                break  # a later file may change this one's orders, so it must not overtake
            if refusal := self._take(*file):
                log.warning("An orders file was refused")
                self._done[file] = RefusedFile(_name(file[0]), refusal, clock.now())
        self.refusals = list(self._done.values())

    def _files(self) -> list[tuple[Path, _Look]]:
        """In the sequence in which they were written."""
        paths = [path for path in self._folder.iterdir() if path.suffix.lower() == ".csv" and path.name[0] not in ".~"]
        files = [(path, look) for path in paths if path.is_file() and (look := _look(path))]
        return sorted(files, key=lambda file: (file[1].modified_ns, file[0].name))

    def _take(self, path: Path, look: _Look) -> str | None:
        """Returns what a person should know, if it did not go well."""
        identity = f"{path.name!a} {look}"
        try:
            if not self._book.has_file(identity):  # if it has, the station stopped before moving it
                content = table_bytes(path)
                if _look(path) != look:
                    return None
                self._book.add(content, _name(path), USER, identity)
            if _look(path) == look:
                path.rename(
                    self._folder / TAKEN / f"{clock.now():%Y%m%d-%H%M%S}-{secrets.token_hex(2)}-{path.name[-80:]}"
                )
        except CannotRecord:
            raise
        except Refusal as refusal:
            return str(refusal).encode(errors="replace").decode()
        except OSError as error:
            return f"{_name(path)}: Its orders were taken, but it cannot be moved ({error.strerror}). Remove it."
        return None


def _look(path: Path) -> _Look | None:
    try:
        stat = path.stat()
    except FileNotFoundError:
        return None
    return _Look(stat.st_mtime_ns, stat.st_ctime_ns, stat.st_size, stat.st_ino)


def _name(path: Path) -> str:
    return path.name.encode(errors="replace").decode()
