"""Writes what the gate and inspection report about parts into the records."""

import logging
from collections.abc import Callable

from edge.contracts.activity import Seen
from edge.contracts.outcome import COMPACT, CapturesSaved, Outcome
from edge.gate.messages import Landed
from edge.inspection.messages import Inspected
from edge.records.database import CannotRecord
from edge.services.active_alarms import ActiveAlarms
from edge.services.in_flight import PartsInFlight
from edge.services.monitor import LineMonitor
from edge.storage.store import Records

log = logging.getLogger(__name__)


class Recorder:
    def __init__(self, records: Records, alarms: ActiveAlarms) -> None:
        self._records, self._alarms = records, alarms
        self._unrecorded: list[Seen | Outcome | CapturesSaved] = []
        self.in_flight = PartsInFlight()
        self.monitor: LineMonitor | None = None
        self.on_outcomes: Callable[[list[Outcome]], None] = lambda _: None

    @property
    def all_recorded(self) -> bool:
        return not self._unrecorded

    def add(self, event: Seen | Inspected | Landed | CapturesSaved, now_s: float) -> None:
        match event:
            case Seen():
                self.in_flight.see(event)
                self._unrecorded.append(event)
            case Inspected():
                self.in_flight.add_verdict(event)
            case Landed():
                self.in_flight.land(event, now_s)
            case CapturesSaved():
                if event.kind in COMPACT and not event.files:
                    self._records.picture_dropped()
                self._unrecorded.append(event)

    def record(self, now_s: float) -> None:
        """What cannot be written raises a fault, and is tried again next time."""
        outcomes = self.in_flight.take_outcomes(now_s)
        self._unrecorded += outcomes
        self.on_outcomes(outcomes)
        if monitor := self.monitor:
            for fault in filter(None, map(monitor.fault_after, outcomes)):
                self._alarms.begin(fault)
        try:
            self._alarms.store()
            self._records.parts.record(self._unrecorded)
            self._unrecorded = []
        except CannotRecord as error:
            if "cannot_record" not in self._alarms.active:
                log.error("%s", error)
            self._alarms.begin("cannot_record")
