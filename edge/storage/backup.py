"""The whole data folder as one zip file, taken while the station runs, and put back while it does not."""

import os
import shutil
import sqlite3
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from edge.config.sections import Config
from edge.records import clock, disk
from edge.records.audit import Audit
from edge.records.database import FILE, Database
from edge.storage.store import Records, begin_history
from models.refusal import Refusal

REPLACED = "replaced-"
_NOT_RECORDS = (disk.LOCK, disk.RESTORING, REPLACED, "lost+found")


def back_up(records: Records, archive: Path) -> int:
    """`archive` appears once it is whole, readable by its owner alone. Returns the number of files in it."""
    if records.folder.resolve() in archive.resolve().parents:
        raise Refusal(f"{archive} is inside the data folder, and would be lost with it. Choose another disk.")
    if archive.exists():
        raise Refusal(f"{archive} already exists. Choose another name.")
    archive.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=archive.parent) as scratch:
        copy, unfinished = Path(scratch, FILE), Path(scratch, "backup.zip")
        _copy_database(records.database, copy)
        unfinished.touch(0o600)
        with unfinished.open("r+b") as file:
            with zipfile.ZipFile(file, "w", strict_timestamps=False) as packed:
                packed.write(copy, FILE, zipfile.ZIP_DEFLATED, compresslevel=1)
                for path in _other_files(records.folder):
                    with suppress(FileNotFoundError):  # a picture that the station has just dropped
                        packed.write(path, path.relative_to(records.folder))
                files = len(packed.infolist())
            file.flush()
            os.fsync(file.fileno())
        unfinished.replace(archive)
    return files


def restore(config: Config, archive: Path, user: str) -> Path | None:
    """Nothing is touched until the backup has proved whole. Returns the folder to which the old records moved."""
    folder = config.station.data
    if folder.resolve() in archive.resolve().parents:
        raise Refusal(f"{archive} is inside the data folder. Move it out first.")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with closing(disk.take(folder)):
        unpacked, restoring = folder / f"{disk.RESTORING}.unpacked", folder / disk.RESTORING
        shutil.rmtree(unpacked, ignore_errors=True)
        try:
            _unpack(archive, unpacked)
            _begin_again(unpacked / FILE, archive, user)
            restoring.mkdir(exist_ok=True)  # while it exists, no station starts on a mixture
            replaced = _set_aside(folder)
            for path in list(unpacked.iterdir()):
                path.rename(folder / path.name)
        finally:
            shutil.rmtree(unpacked, ignore_errors=True)
        _hand_to_owner(folder)
        restoring.rmdir()
    return replaced


def _copy_database(database: Database, copy: Path) -> None:
    with database.snapshot() as reader:
        try:
            with closing(sqlite3.connect(copy)) as target:
                reader.backup(target)
        except sqlite3.Error as error:
            raise Refusal(f"The records cannot be copied: {error}. Check both disks, and their free space.") from error


def _other_files(folder: Path) -> Iterator[Path]:
    for top in sorted(folder.iterdir()):
        if not top.name.startswith((*_NOT_RECORDS, FILE, disk.RESERVE)):
            yield from (path for path in ([top] if top.is_file() else top.rglob("*")) if path.is_file())


def _unpack(archive: Path, folder: Path) -> None:
    try:
        with zipfile.ZipFile(archive) as packed:
            packed.getinfo(FILE)
            needed_mb = sum(entry.file_size for entry in packed.infolist()) / disk.MB
            if needed_mb > disk.free_mb(folder.parent):
                raise Refusal(f"{archive} needs {needed_mb:,.0f} MB, which {folder.parent} lacks. Free some space.")
            for entry in packed.infolist():
                path = Path(packed.extract(entry, folder))
                if path.is_file():
                    with path.open("r+b") as file:
                        os.fsync(file.fileno())
                    path.chmod(entry.external_attr >> 16 & 0o644 | 0o600)  # keys and passwords stay private
    except (zipfile.BadZipFile, zlib.error, KeyError, EOFError, RuntimeError, ValueError) as error:
        raise Refusal(f"{archive} is cut off, damaged or no backup. Copy it again, or choose another.") from error


def _begin_again(path: Path, archive: Path, user: str) -> None:
    with closing(Database(path)) as database:
        if database.value("PRAGMA quick_check") != "ok" or not database.fact("history"):
            raise Refusal(f"The records in {archive} are damaged. Choose an earlier backup.")
        with database.transaction():
            begin_history(database)
            Audit(database).append(user, "restore backup", None, archive.name)


def _set_aside(folder: Path) -> Path | None:
    if not (old := [path for path in folder.iterdir() if not path.name.startswith(_NOT_RECORDS)]):
        return None
    replaced = Path(tempfile.mkdtemp(prefix=f"{REPLACED}{clock.now():%Y%m%d-%H%M%S}-", dir=folder))
    for path in old:
        path.rename(replaced / path.name)
    return replaced


def _hand_to_owner(folder: Path) -> None:
    """After `sudo`, the station's own user must still be able to write."""
    if sys.platform != "win32" and os.geteuid() == 0:
        owner = folder.stat()
        for path in folder.rglob("*"):
            os.chown(path, owner.st_uid, owner.st_gid, follow_symlinks=False)
