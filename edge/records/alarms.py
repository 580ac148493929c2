"""When each alarm began and ended. An active one survives a restart."""

from datetime import datetime

from edge.contracts.alarms import ALARMS
from edge.contracts.payloads import AlarmEvent
from edge.records import clock, disk
from edge.records.audit import Audit
from edge.records.batches import open_batch
from edge.records.database import NEWEST, PAGE, CannotRecord, Database, Row
from edge.records.outbox import Outbox


class StoredAlarm(Row):
    id: int
    code: str
    since: datetime
    synchronised: bool
    until: datetime | None
    user: str | None
    why: str


class Alarms:
    def __init__(self, database: Database, outbox: Outbox, audit: Audit) -> None:
        self._database, self._outbox, self._audit = database, outbox, audit

    def begin(self, code: str) -> None:
        try:
            self._begin(code)
        except CannotRecord:
            if not ALARMS[code].fault:
                raise
            disk.spend_reserve(self._database.path.parent)
            self._begin(code)

    def _begin(self, code: str) -> None:
        with self._database.transaction():
            if self._database.value("SELECT 1 FROM alarms WHERE code = ? AND until IS NULL", code):
                return
            alarm = self._database.insert("alarms", code=code, since=clock.stamp(), synchronised=clock.synchronised())
            if batch := open_batch(self._database):
                self._database.insert("batch_alarms", batch=batch, alarm=alarm)
            self._announce(code, active=True)

    def end(self, code: str, user: str | None = None, why: str = "") -> None:
        with self._database.transaction():
            sql = "UPDATE alarms SET until = ?, user = ?, why = ? WHERE code = ? AND until IS NULL"
            if self._database.execute(sql, clock.stamp(), user, why, code):
                if user:
                    self._audit.append(user, "clear alarm", code, None, why)
                self._announce(code, active=False)

    def _announce(self, code: str, active: bool) -> None:
        batch = open_batch(self._database)
        self._outbox.post(AlarmEvent, code=code, fault=ALARMS[code].fault, active=active, batch=batch)

    def active(self) -> list[StoredAlarm]:
        """Oldest first."""
        sql = "SELECT * FROM alarms INDEXED BY active_alarms WHERE until IS NULL ORDER BY id"
        return self._database.rows(StoredAlarm, sql)

    def page(self, before: int | None = None, limit: int = PAGE) -> list[StoredAlarm]:
        sql = "SELECT * FROM alarms WHERE id < ? ORDER BY id DESC LIMIT ?"
        return self._database.rows(StoredAlarm, sql, before or NEWEST, limit)

    def of_batch(self, batch: str) -> list[StoredAlarm]:
        sql = "SELECT alarms.* FROM batch_alarms JOIN alarms ON id = alarm WHERE batch = ? ORDER BY alarm"
        return self._database.rows(StoredAlarm, sql, batch)
