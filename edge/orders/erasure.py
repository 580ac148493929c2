"""Erases what names a patient once its time is up. Pouches, their histories, the counts and the audit trail stay."""

from datetime import datetime, timedelta, timezone

from edge.orders.fates import Fates
from edge.orders.results import Results
from edge.orders.search import Search, terms_of
from edge.orders.taken import STAMP, TakenFiles, stamp_of
from edge.records.audit import STATION_USER, Audit
from edge.records.database import Database

POUCHES_AT_ONCE = 250  # keeps each write short
ERASED_NAME = "(erased)"


class Erasure:
    def __init__(
        self, database: Database, audit: Audit, fates: Fates, search: Search, taken: TakenFiles, results: Results
    ) -> None:
        self._database, self._audit, self._fates = database, audit, fates
        self._search, self._taken, self._results = search, taken, results
        self._swept_day: int | None = None
        self._unflushed = False

    def step(self, before_day: int, with_inherited: bool) -> None:
        """Do a moment's work on the orders files of earlier days. An older Pillsight's go only if that is asked."""
        due = "SELECT id, copy FROM order_files WHERE NOT erased AND day < ? AND finished AND (? OR copy IS NOT NULL)"
        for file, copy in self._database.query(f"{due} LIMIT 1", before_day, with_inherited):
            self._erase(file, copy)
            self._unflushed = True
            return
        if self._unflushed:
            self._unflushed = not self._database.empty_log()
        if with_inherited and self._swept_day != before_day:
            oldest = f"{datetime.fromtimestamp(0, timezone.utc) + timedelta(before_day):{STAMP}}"
            for path in self._taken.all():
                if stamp_of(path) < oldest:
                    path.unlink()
            self._swept_day = before_day

    def _erase(self, file: int, copy: str | None) -> None:
        with self._database.transaction():
            named = self._fates.where("file = ? AND patient || ward || dose_time != '' LIMIT ?", file, POUCHES_AT_ONCE)
            self._search.remove({each.id: terms_of(each.patient, each.ward, each.dose_time) for each in named})
            self._fates.forget_patients(named)
            if len(named) < POUCHES_AT_ONCE:
                self._taken.erase(copy)
                self._results.erase(file)
                sql = "UPDATE order_files SET erased = 1, source = ?, identity = NULL, copy = NULL WHERE id = ?"
                self._database.execute(sql, ERASED_NAME, file)
                self._audit.append(STATION_USER, "erase patient data", f"orders file {file}", None)
