"""Audit entries of commands that run beside the station, whose process alone may write the database."""

import json
import secrets
import time
from contextlib import closing
from pathlib import Path

from edge.records import disk
from edge.records.audit import Audit
from edge.records.database import FILE, Database
from hw.whole_file import write_whole

FOLDER = "unrecorded"
PATIENCE_S = 2  # a running station looks several times a second
LOOK_EVERY_S = 0.02


class HandedOverAudit(Audit):
    """Reads the trail as it is, and leaves each new entry in a file for the writer."""

    def __init__(self, database: Database, data: Path) -> None:
        super().__init__(database)
        self._data = data

    def append(self, user: str, action: str, old: object, new: object, why: str = "") -> int:
        """The entry is safe once this returns. Its number is not known here."""
        file = self._data / FOLDER / f"{time.time_ns():020}-{secrets.token_hex(4)}.json"
        write_whole(file, json.dumps([user, action, old, new, why], default=str).encode(), private=True)
        try:
            with closing(disk.take(self._data, patience_s=0)), closing(Database(self._data / FILE)) as database:
                record_handed_over(database, Audit(database))
        except disk.InUse:
            give_up_s = time.monotonic() + PATIENCE_S
            while file.exists() and time.monotonic() < give_up_s:
                time.sleep(LOOK_EVERY_S)
        return 0


def record_handed_over(database: Database, audit: Audit) -> None:
    """Each entry once, also if a stop comes between its transaction and the removal of its file."""
    files = (database.path.parent / FOLDER).glob("[0-9]*.json")
    recorded = database.fact("handed_over")
    for file in sorted(files, key=lambda file: (file.name != recorded, file.name)):
        if file.name != recorded:
            with database.transaction():
                audit.append(*json.loads(file.read_bytes()))
                database.set_fact("handed_over", file.name)
        file.unlink()
