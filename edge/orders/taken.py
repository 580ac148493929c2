"""The folder `taken`: each orders file as the station understood it, in the standard columns and with no others."""

import csv
import io
import logging
import secrets
from collections.abc import Iterator, Mapping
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


def _rows(pouch: str, change: OrderChange) -> Iterator[tuple[str, ...]]:
    lines = {item: f"{quantity:g}" for item, quantity in change.order.items()}
    nothing = {"?": "unreadable"} if change.problem else {"": "" if change.action == "cancel" else "0"}
    number, patient, ward, dose_time = map(guarded, (pouch, change.patient, change.ward, change.dose_time))
    for item, quantity in (lines or nothing).items():
        lot = guarded(change.lots.get(item, ""))
        yield number, guarded(item), quantity, change.action, lot, patient, ward, dose_time
