"""The whole data folder as one zip file, taken while the station runs, and put back while it does not."""

import os
import shutil
import sqlite3
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from edge.config.sections import Config
from edge.orders import taken
from edge.orders.pharmacy import Pharmacy
from edge.orders.recovery import take_later_files
from edge.records import clock, disk, handover
from edge.records.audit import Audit
from edge.records.database import FILE, Damaged, Database, failure
from edge.records.integrity import require_sound
from edge.storage.store import Records, begin_history
from models.refusal import Refusal

REPLACED = "replaced-"
_NOT_RECORDS = (disk.RESTORING, REPLACED, "lost+found")
_SCRATCH_LOCK = "backup.lock"


def back_up(records: Records, archive: Path) -> int:
    """`archive` appears once it has proved whole, readable by its owner alone. Returns the number of files in it."""
    if records.folder.resolve() in archive.resolve().parents:
        raise Refusal(f"{archive} is inside the data folder, and would be lost with it. Choose another disk.")
    if archive.exists():
        raise Refusal(f"{archive} already exists. Choose another name.")
    with _scratch_in(archive.parent) as scratch:
        copy, unfinished = scratch / FILE, scratch / "backup.zip"
        _copy_database(records.database, copy)
        unfinished.touch(0o600)
        with unfinished.open("r+b") as file:
            with zipfile.ZipFile(file, "w", strict_timestamps=False) as packed:
                packed.write(copy, FILE, zipfile.ZIP_DEFLATED, compresslevel=1)
                copy.unlink()
                for path in _other_files(records.folder):
                    with suppress(FileNotFoundError):  # a picture that the station has just dropped
                        packed.write(path, path.relative_to(records.folder))
                files = len(packed.infolist())
            file.flush()
            os.fsync(file.fileno())
            with zipfile.ZipFile(file) as written:
                if written.testzip():
                    raise Refusal(f"{archive} does not read back as it was written. Choose another disk.")
        unfinished.replace(archive)
    return files


def restore(config: Config, archive: Path, user: str, carry_over: Callable[[Path, Path], list[str]]) -> list[str]:
    """Nothing is touched until the backup has proved whole. Returns what the person should know.

    `carry_over` takes from the present folder into the unpacked one what must not go back in time, and says what.
    """
    folder = config.station.data
    if folder.resolve() in archive.resolve().parents:
        raise Refusal(f"{archive} is inside the data folder. Move it out first.")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with closing(disk.take(folder)):
        unpacked, restoring = folder / f"{disk.RESTORING}.unpacked", folder / disk.RESTORING
        shutil.rmtree(unpacked, ignore_errors=True)
        try:
            _unpack(archive, unpacked)
            kept = carry_over(folder, unpacked)
            _begin_again(unpacked / FILE, archive, user, " ".join(kept))
            restoring.mkdir(exist_ok=True)  # while it exists, no station starts on a mixture
            replaced = _set_aside(config)
            _merge_orders(config, unpacked)
            for path in _own_entries(config, unpacked):
                path.rename(folder / path.name)
                _hand_to_owner(folder / path.name)
        finally:
            shutil.rmtree(unpacked, ignore_errors=True)
        notes = kept + _catch_up_orders(config, user)
        for path in folder.glob(f"{FILE}*"):
            _hand_to_owner(path)
        _hand_to_owner(folder / disk.LOCK)
        restoring.rmdir()
    return [*notes, *[f"What was there is in {replaced}: delete it when you are sure."] * bool(replaced)]


def _catch_up_orders(config: Config, user: str) -> list[str]:
    with closing(Database(config.station.data / FILE)) as database:
        notes = take_later_files(database, Pharmacy(database, Audit(database), config), user)
        takes_orders = database.value("SELECT 1 FROM order_files LIMIT 1")
    if orders := config.station.orders:
        unread = sorted(path.name for path in orders.glob("[!.]*") if path.is_file())
        notes += [f"{name} is still in {orders}, and is read when the station starts." for name in unread]
    elif takes_orders:
        notes.append("With no orders folder, no copies are kept. Upload every later orders file again, in sequence.")
    return notes


@contextmanager
def _scratch_in(folder: Path) -> Iterator[Path]:
    """A folder in plain sight. One that a killed backup left is removed by the next."""
    folder.mkdir(parents=True, exist_ok=True)
    for left in {copy.parent for name in (FILE, "backup.zip") for copy in folder.glob(f"*.unfinished-*/{name}")}:
        with suppress(Refusal):  # a backup is at work in it
            disk.take(left, _SCRATCH_LOCK, patience_s=0).close()
            shutil.rmtree(left, ignore_errors=True)
    with (
        tempfile.TemporaryDirectory(prefix="backup.unfinished-", dir=folder) as scratch,
        closing(disk.take(Path(scratch), _SCRATCH_LOCK)),
    ):
        yield Path(scratch)


def _copy_database(database: Database, copy: Path) -> None:
    with database.snapshot() as reader:
        try:
            with closing(sqlite3.connect(copy)) as target:
                reader.backup(target)
                require_sound(target)
        except sqlite3.Error as error:
            raise failure(error, copy.parent) from error


def _entries(folder: Path) -> list[Path]:
    return [
        path for path in sorted(folder.iterdir()) if not (path.name.startswith(_NOT_RECORDS) or path.suffix == ".lock")
    ]


def _own_entries(config: Config, folder: Path) -> list[Path]:
    """What a restore replaces. The orders folder is the pharmacy system's, wherever it lies."""
    orders = _orders_within(config)
    return [path for path in _entries(folder) if not (orders and orders.parts[:1] == (path.name,))]


def _orders_within(config: Config) -> Path | None:
    """The orders folder's place in the data folder, if it lies there."""
    data, orders = config.station.data.resolve(), config.station.orders and config.station.orders.resolve()
    return orders.relative_to(data) if orders and orders.is_relative_to(data) else None


def _merge_orders(config: Config, unpacked: Path) -> None:
    """Only a folder that has never had a file gets the backup's. Any other has since taken or erased them."""
    if (within := _orders_within(config)) and not any((config.station.data / within).glob(f"{taken.FOLDER}/*")):
        for path in sorted((unpacked / within).rglob("*")):
            if path.exists() and not (target := config.station.data / path.relative_to(unpacked)).exists():
                target.parent.mkdir(parents=True, exist_ok=True)
                path.rename(target)
                _hand_to_owner(target)


def _other_files(folder: Path) -> Iterator[Path]:
    for top in _entries(folder):
        if not top.name.startswith((FILE, disk.RESERVE, handover.FOLDER)):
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


def _begin_again(path: Path, archive: Path, user: str, why: str) -> None:
    try:
        with closing(Database(path)) as database, database.snapshot() as reader:
            require_sound(reader)
    except Damaged as damage:
        raise Refusal(f"The records in {archive} are damaged. Choose an earlier backup.") from damage
    with closing(Database(path)) as database, database.transaction():
        begin_history(database)
        Audit(database).append(user, "restore backup", None, archive.name, why)


def _set_aside(config: Config) -> Path | None:
    folder = config.station.data
    if not (old := _own_entries(config, folder)):
        return None
    replaced = Path(tempfile.mkdtemp(prefix=f"{REPLACED}{clock.now():%Y%m%d-%H%M%S}-", dir=folder))
    for path in old:
        path.rename(replaced / path.name)
    return replaced


def _hand_to_owner(top: Path) -> None:
    """After `sudo`, the station's own user must still be able to write."""
    if sys.platform != "win32" and os.geteuid() == 0:
        owner = top.parent.stat()
        for path in (top, *top.rglob("*")):
            os.chown(path, owner.st_uid, owner.st_gid, follow_symlinks=False)
