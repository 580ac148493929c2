"""The alarms that are active now. They take effect at once, and are recorded as soon as that is possible."""

import logging
import secrets
import threading
from collections.abc import Collection
from datetime import datetime, timezone

from edge.contracts.alarms import ALARMS
from edge.storage.store import Records
from models.refusal import Refusal

log = logging.getLogger(__name__)


class ActiveAlarms:
    def __init__(self, records: Records) -> None:
        self._records = records
        self._lock = threading.Lock()
        self.active: dict[str, datetime] = {alarm.code: alarm.since for alarm in records.alarms.active()}
        """When each began. Replaced whole on every change, so any thread may read it."""

        self._occurrences: dict[str, str] = {}
        self._stored = set(self.active)
        self._storing = threading.Lock()

    @property
    def faults(self) -> frozenset[str]:
        return frozenset(code for code in self.active if ALARMS[code].fault)

    @property
    def stops(self) -> dict[str, str]:
        """The alarms that wait for a person, each with a name for this occurrence of it."""
        with self._lock:
            stopping = [code for code in self.active if ALARMS[code].fault or code == "strip_stopped"]
            return {code: f"{code}@{self._occurrences.setdefault(code, secrets.token_hex(4))}" for code in stopping}

    def begin(self, code: str, anew: bool = False) -> None:
        """With `anew`, an alarm that is already active becomes another occurrence."""
        with self._lock:
            if anew or code not in self.active:
                self._occurrences.pop(code, None)
            if code not in self.active:
                self.active = self.active | {code: datetime.now(timezone.utc)}
                alarm = ALARMS[code]
                log.log(logging.ERROR if alarm.fault else logging.WARNING, "%s: %s %s", code, alarm.cause, alarm.remedy)

    def warn(self, warnings: dict[str, bool]) -> None:
        for code, active in warnings.items():
            if active:
                self.begin(code)
            else:
                self._drop(code)

    def store(self) -> None:
        with self._storing:
            # Faults first: only a fault may spend the reserve of a full disk.
            for code in sorted(self.active.keys() - self._stored, key=lambda code: not ALARMS[code].fault):
                self._records.alarms.begin(code)
                self._stored.add(code)
            for code in self._stored - self.active.keys():
                self._records.alarms.end(code)
                self._stored.remove(code)

    def clear(self, codes: Collection[str], user: str, why: str) -> None:
        """All or none. Only what has been recorded as cleared is cleared."""
        if "challenge_failed" in codes and not why.strip():
            raise Refusal("A failed challenge test is cleared only with a reason. Say what was found and held.")
        self.store()
        with self._storing:
            with self._records.database.transaction():
                for code in codes:
                    self._records.alarms.end(code, user, why)
            for code in codes:
                self._stored.discard(code)
                self._drop(code)

    def _drop(self, code: str) -> None:
        with self._lock:
            self.active = {other: since for other, since in self.active.items() if other != code}
