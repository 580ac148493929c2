"""After a restore: the orders files that came after the backup still hold, their cancellations above all."""

from datetime import datetime, timedelta

from edge.orders.parsing import parse_order_changes
from edge.orders.pharmacy import Pharmacy
from edge.orders.taken import STAMP, stamp_of
from edge.records.database import Database
from models.refusal import Refusal

MOVE_S = 2  # Pillsight 0.1.0 stamped a file in `taken` a moment after its record, and did not note its name


def take_later_files(database: Database, pharmacy: Pharmacy, user: str) -> list[str]:
    """Returns what the person should know."""
    known = {row[0] for row in database.query("SELECT copy FROM order_files WHERE turn")}
    unnamed = database.value("SELECT max(at) FROM order_files WHERE copy IS NULL")
    since = f"{datetime.fromisoformat(unnamed) + timedelta(seconds=MOVE_S):{STAMP}}" if unnamed else ""
    notes = []
    pharmacy.files.resume()
    for path in pharmacy.taken.all():
        if path.name not in known and stamp_of(path) > since:
            try:
                source = path.name.split("-", 3)[-1]
                file = pharmacy.files.take(parse_order_changes(path.read_bytes(), source), source, user, copy=path.name)
                notes.append(f"{source} came after the backup, and is taken again. {file.summary}")
            except Refusal as refusal:
                notes.append(f"{path} came after the backup, and must be sent again. {refusal}")
    return notes
