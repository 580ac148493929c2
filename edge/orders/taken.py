"""The folder `taken`: each orders file as the station understood it, in the standard columns and with no others."""

import csv
import io
import logging
import secrets
from collections.abc import Mapping
from itertools import chain, starmap
from pathlib import Path, PurePath

from edge.contracts.formulas import guarded
from edge.orders.parsing import OrderChange
from edge.records import clock
from hw.whole_file import write_whole

log = logging.getLogger(__name__)

FOLDER = "taken"
COLUMNS = ("pouch", "item", "quantity", "action", "lot", "patient", "ward", "dose_time")
STAMP = "%Y%m%d-%H%M%S"
NAME_BYTES = 160  # of the sender's name, so that the whole fits any file system


class TakenFiles:
    def __init__(self, orders: Path | None) -> None:
        """A station with no orders folder keeps none."""
        self.folder = orders and orders / FOLDER

    def name_for(self, source: str) -> str:
        stem = PurePath(source.replace("\\", "/").replace("\0", "")).stem.encode(errors="replace")[-NAME_BYTES:]
        return f"{clock.now():{STAMP}}-{secrets.token_hex(2)}-{stem.decode(errors='ignore')}.csv"

    def keep(self, name: str, changes: Mapping[str, OrderChange]) -> None:
        if self.folder:
            text = io.StringIO()
            csv.writer(text).writerows(chain([COLUMNS], chain.from_iterable(starmap(_rows, changes.items()))))
            try:
                write_whole(self.folder / name, text.getvalue().encode(), private=True)
            except OSError as error:
                log.warning("No copy of an orders file could be kept: %s", error.strerror)

    def erase(self, name: str | None) -> None:
        if self.folder and name:
            (self.folder / name).unlink(missing_ok=True)

    def all(self) -> list[Path]:
        """Oldest first."""
        files = self.folder.glob(f"{'[0-9]' * 8}-{'[0-9]' * 6}-*") if self.folder else ()
        return sorted(files, key=lambda file: (stamp_of(file), file.stat().st_mtime_ns))


def stamp_of(file: Path) -> str:
    return file.name[: len(f"{clock.now():{STAMP}}")]


def _rows(pouch: str, change: OrderChange) -> list[tuple[str, ...]]:
    action, order, patient, ward, dose_time, lots, problem = change
    nothing = ("?", "unreadable") if problem else ("", "" if action == "cancel" else "0")
    number, details = guarded(pouch), (guarded(patient), guarded(ward), guarded(dose_time))
    return [
        (number, guarded(item), f"{quantity:g}", action, guarded(lots[item]) if item in lots else "", *details)
        for item, quantity in order.items()
    ] or [(number, *nothing, action, "", *details)]
