"""Everything that the station keeps, behind one object that any thread may use."""

import logging
import secrets
from contextlib import ExitStack

from edge.config.sections import Config
from edge.orders.book import OrderBook
from edge.orders.reviews import Reviews
from edge.orders.strips import Strips
from edge.records import clock, disk
from edge.records.alarms import Alarms
from edge.records.audit import Audit
from edge.records.batches import Batches
from edge.records.captures import Captures
from edge.records.challenges import Challenges
from edge.records.counts import read_totals
from edge.records.database import FILE, Database
from edge.records.outbox import Outbox
from edge.records.parts import Parts
from edge.records.recent import Recent
from edge.records.recipes import Recipes
from edge.records.runs import Runs
from edge.records.stored_parts import StoredParts
from models.refusal import Refusal

log = logging.getLogger(__name__)

LAST_ROOM = 0.25  # of `disk_low_mb`: what is kept free for the records themselves
BACKLOG_WHEN_SHORT = 10_000  # messages
WARNING_ENDS_AT = 1.05  # of `disk_low_mb`, so that the warning does not flicker


def begin_history(database: Database) -> None:
    """Cumulative counts and sequence numbers rise only within one history.

    What a backup has not yet reported, the station that it was taken from most likely has: it is not reported again.
    """
    database.set_fact("history", secrets.token_hex(8))
    database.set_fact("reported", read_totals(database, None).model_dump_json())


class Records:
    def __init__(self, config: Config, beside: bool = False) -> None:
        """A local command opens the records `beside` a station that may be running. A station has them to itself."""
        self.config = config
        self.folder = folder = config.station.data
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # orders and pictures concern patients
        with ExitStack() as opened:
            if not beside:
                opened.callback(disk.take(folder).close)
            if (folder / disk.RESTORING).exists():
                raise Refusal(f"A restore into {folder} has not finished. Wait for it, or run it again.")
            self.database = database = Database(folder / FILE)
            opened.callback(database.close)
            if not database.fact("history"):
                with database.transaction():
                    begin_history(database)
            self.captures = Captures(database, folder / "captures")
            if not beside:
                self.captures.folder.mkdir(exist_ok=True)
                disk.keep_reserve(folder)
            self._opened = opened.pop_all()
        self.audit = audit = Audit(database)
        self.outbox = outbox = Outbox(database, config)
        self.alarms = Alarms(database, outbox, audit)
        self.batches = Batches(database, outbox, audit)
        self.challenges = Challenges(database, outbox, audit)
        self.recipes = Recipes(database, outbox, audit)
        self.orders = OrderBook(database, audit)
        self.recent = Recent()
        self.stored = StoredParts(database, self.captures)
        self.reviews = Reviews(database, audit, self.orders, self.stored)
        self.strips = Strips(database, audit, self.orders)
        self.parts = Parts(
            database, outbox, self.stored, self.captures, self.challenges, self.orders, self.recipes, self.recent
        )
        self.runs = Runs(database, outbox, self.parts)
        self._disk_low = False

    def close(self) -> None:
        self._opened.close()

    def tidy(self) -> dict[str, bool]:
        """Do a moment's housekeeping, and say which warnings hold."""
        settings = self.config.records
        free_mb = disk.free_mb(self.folder)
        short_mb = max(0, settings.disk_low_mb * LAST_ROOM - free_mb)
        budget = settings.picture_budget_mb * disk.MB
        try:
            self.captures.prune(min(budget, self.captures.bytes_used() - short_mb * disk.MB) if short_mb else budget)
            self.captures.adopt_orphans()
        except OSError as error:
            log.warning("Pictures cannot be tidied: %s", error.strerror)
        if mqtt := self.config.mqtt:
            self.outbox.trim(min(mqtt.backlog_messages, BACKLOG_WHEN_SHORT) if short_mb else mqtt.backlog_messages)
        self.orders.resume()
        disk.keep_reserve(self.folder)
        self._disk_low = free_mb < settings.disk_low_mb * (WARNING_ENDS_AT if self._disk_low else 1)
        return {"disk_low": self._disk_low, "clock_unsynchronised": not clock.synchronised()}
