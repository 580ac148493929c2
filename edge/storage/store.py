"""Everything that the station keeps, behind one object that any thread may use."""

import logging
import math
import secrets
import sqlite3
import time
from contextlib import ExitStack, closing
from pathlib import Path

from edge.config.sections import Config
from edge.orders.pharmacy import Pharmacy
from edge.records import clock, disk, schema
from edge.records.alarms import Alarms
from edge.records.audit import Audit
from edge.records.batches import Batches
from edge.records.calibrations import Calibrations
from edge.records.captures import Captures
from edge.records.challenges import Challenges
from edge.records.counts import read_totals
from edge.records.database import FILE, Database, failure
from edge.records.handover import HandedOverAudit, record_handed_over
from edge.records.integrity import BackgroundCheck
from edge.records.marks import Marks
from edge.records.metric_history import MetricHistory
from edge.records.outbox import Outbox
from edge.records.parts import Parts
from edge.records.recent import Recent
from edge.records.recipes import Recipes
from edge.records.runs import Runs
from edge.records.settings import SettingsHistory
from edge.records.signatures import Signatures
from edge.records.stored_parts import StoredParts
from models.refusal import Refusal

log = logging.getLogger(__name__)

LAST_ROOM = 0.25  # of `disk_low_mb`: what is kept free for the records themselves
BACKLOG_WHEN_SHORT = 10_000  # messages
DROPPED_SHOWN_S = 600  # long enough for somebody to see the warning
CHECK_PATIENCE_S = 20  # a longer check of the database goes on while the line runs
WARNING_ENDS_AT = 1.05  # of `disk_low_mb`, so that the warning does not flicker


def begin_history(database: Database) -> None:
    """Cumulative counts and sequence numbers rise only within one history.

    What a backup has not yet reported, the station that it was taken from most likely has: it is not reported again.
    """
    database.set_fact("history", secrets.token_hex(8))
    database.set_fact("reported", read_totals(database, None).model_dump_json())


class Records:
    def __init__(self, config: Config, beside: bool = False) -> None:
        """A station has the records to itself. A command opens them `beside` it, and cannot write the database."""
        self.config = config
        self.folder = folder = config.station.data
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # orders and pictures concern patients
        with ExitStack() as opened:
            if not beside:
                opened.callback(disk.take(folder).close)
            if (folder / disk.RESTORING).exists():
                raise Refusal(f"A restore into {folder} has not finished. Wait for it, or run it again.")
            if beside and not (folder / FILE).exists():
                Records(config).close()
            self.database = database = Database(folder / FILE, read_only=True) if beside else _open_own(folder)
            opened.callback(database.close)
            self.captures = Captures(database, folder / "captures")
            self.integrity = None if beside else opened.enter_context(closing(BackgroundCheck(database)))
            if self.integrity:
                self.integrity.wait(CHECK_PATIENCE_S)
                if not database.fact("history"):
                    with database.transaction():
                        begin_history(database)
                self.captures.folder.mkdir(exist_ok=True)
                disk.keep_reserve(folder)
            self._opened = opened.pop_all()
        self.audit = audit = HandedOverAudit(database, folder) if beside else Audit(database)
        self.signatures, self.settings = Signatures(database, audit), SettingsHistory(database, audit)
        self.outbox = outbox = Outbox(database, config)
        self.metric_history = MetricHistory(database)
        self.alarms = Alarms(database, outbox, audit)
        self.batches = Batches(database, outbox, audit)
        self.challenges = Challenges(database, outbox, audit)
        self.recipes = Recipes(database, outbox, audit)
        self.calibrations = Calibrations(database, audit, config)
        self.pharmacy = pharmacy = Pharmacy(database, audit, config)
        self.orders, self.reviews = pharmacy.book, pharmacy.reviews
        self.strips, self.disputes = pharmacy.strips, pharmacy.disputes
        self.recent, self.marks = Recent(), Marks(database, audit)
        self.stored = StoredParts(database, self.captures)
        self.parts = Parts(
            database, outbox, self.stored, self.captures, self.challenges, self.orders, self.recipes, self.recent
        )
        self.runs = Runs(database, outbox, self.parts)
        self._disk_low, self._dropped_s = False, -math.inf

    def close(self) -> None:
        self._opened.close()

    def tidy(self) -> dict[str, bool]:
        """Do a moment's housekeeping, and say which warnings hold."""
        settings = self.config.records
        free_mb = disk.free_mb(self.folder)
        short_mb = max(0, settings.disk_low_mb * LAST_ROOM - free_mb)
        try:
            self._tidy_pictures(short_mb * disk.MB)
        except OSError as error:
            log.warning("Pictures cannot be tidied: %s", error.strerror)
        if mqtt := self.config.mqtt:
            backlog = min(mqtt.backlog_messages, BACKLOG_WHEN_SHORT) if short_mb else mqtt.backlog_messages
            self.outbox.trim(backlog)
            self.metric_history.trim(backlog)
        record_handed_over(self.database, self.audit)
        disk.keep_reserve(self.folder)
        self._disk_low = free_mb < settings.disk_low_mb * (WARNING_ENDS_AT if self._disk_low else 1)
        to_come_mb = self.captures.bytes_to_come(settings.pouch_picture_days) / disk.MB
        return self.pharmacy.tidy() | {
            "disk_low": self._disk_low,
            "pictures_at_risk": to_come_mb > 0 and to_come_mb + self._budget_left_mb() > free_mb - settings.disk_low_mb,
            "pictures_dropped": time.monotonic() < self._dropped_s + DROPPED_SHOWN_S,
            "clock_unsynchronised": not clock.synchronised(),
        }

    def shows_patients(self, recipe: str | None) -> bool:
        """Whether pictures taken under this version of a recipe may show a patient's name, on a pouch's label.

        A label can name a patient whom its order does not. With no recipe, as in set-up, any pouch may be in view.
        """
        return self.recipes.needs_review(recipe) if recipe else bool(self.orders.files.page(limit=1))

    def picture_dropped(self) -> None:
        self._dropped_s = time.monotonic()

    def _budget_left_mb(self) -> float:
        return max(self.config.records.picture_budget_mb - self.captures.bytes_in_budget() / disk.MB, 0)

    def _tidy_pictures(self, short_bytes: float) -> None:
        """When the disk is short, pouches' pictures go last."""
        settings, captures = self.config.records, self.captures
        budget = settings.picture_budget_mb * disk.MB
        before = captures.bytes_in_budget()
        captures.prune(min(budget, max(before - short_bytes, 0)) if short_bytes else budget)
        if short_bytes and captures.bytes_in_budget() == before and captures.drop_oldest("pouch", short_bytes):
            self.picture_dropped()
        captures.expire(clock.day() - settings.pouch_picture_days, with_inherited=False)
        if settings.patient_data_days:
            captures.expire(clock.day() - settings.patient_data_days, with_inherited=True)
        captures.adopt_orphans()


def _open_own(folder: Path) -> Database:
    if disk.is_full(folder):
        disk.spend_reserve(folder)
    if not (path := folder / FILE).exists():
        if any([*folder.glob(f"{FILE}-wal"), *folder.glob("captures/*"), *folder.glob(f"recipes/{'[0-9a-f]' * 12}.*")]):
            raise Refusal(
                f"{path} is missing, although a station has run here. "
                "Restore a backup, or move the folder away to begin new records."
            )
        try:
            schema.create(path)
        except sqlite3.Error as error:
            raise failure(error, folder) from error
    return Database(path)
