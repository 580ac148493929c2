"""Starts a station's parts in order, keeps them running, and stops them."""

import gc
import logging
import math
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from typing import TYPE_CHECKING

from edge.config.sections import Config
from edge.mqtt.figures import Live
from edge.process.children import TIME_SLICE_S
from edge.process.memory import loading_for_good
from edge.process.systemd import notify
from edge.quality.limits import held_limits, hold_back
from edge.quality.run_audit import record_start, record_stop
from edge.records.audit import STATION_USER
from edge.records.database import CannotRecord
from edge.services.setup import Setup
from edge.services.station import Station
from edge.simulation.operator import SimulatedOperator
from edge.storage.store import Records
from models.refusal import Refusal

if TYPE_CHECKING:
    from edge.mqtt.publisher import Publisher

log = logging.getLogger(__name__)

HOUSEKEEPING_EVERY_S = 0.25
BROKER_PATIENCE_S = 5


@contextmanager
def open_station(config: Config) -> Iterator[Station]:
    """A station with its gate, inspection and records, idle, and without MQTT or a console."""
    with closing(Records(config)) as records, _station(config, records) as station:
        yield station


def run_station(config: Config, seconds: float | None, started: Callable[[Station], None] = lambda _: None) -> None:
    """Until a signal comes, the time is up or a process fails."""
    sys.setswitchinterval(TIME_SLICE_S)
    stop = threading.Event()
    for request in (signal.SIGINT, signal.SIGTERM):
        signal.signal(request, lambda *_: stop.set())
    with ExitStack() as stack:
        records = stack.enter_context(closing(Records(config)))
        publishing = stack.enter_context(ExitStack())  # closed after the station, to publish its last parts
        station = stack.enter_context(_station(config, records))
        setup, publisher = Setup(station), None
        if config.mqtt:
            from edge.mqtt.publisher import Publisher

            publisher = Publisher(config, records, partial(_live, station))
            publisher.start()
            publishing.callback(publisher.stop)
        station.resume_work()
        if config.console:
            with loading_for_good():
                from edge.console.server import serve_console

            stack.enter_context(serve_console(station, setup))
        gc.collect()
        gc.freeze()  # a full collection over the libraries' objects would hold up the permits
        started(station)
        notify("READY=1")
        log.info("The station is running.")
        stack.callback(notify, "STOPPING=1")
        stack.callback(stop.set)
        threading.Thread(target=_feed_watchdog, args=(station, stop), name="watchdog", daemon=True).start()
        _do_housekeeping(station, setup, publisher, stop, seconds)
    if station.control.failure:
        raise Refusal(station.control.failure)


@contextmanager
def _station(config: Config, records: Records) -> Iterator[Station]:
    config = hold_back(config, records)
    record_start(records, config, STATION_USER)
    station, failure = None, ""
    try:
        with closing(Station(config, records, SimulatedOperator(config) if config.simulation else None)) as station:
            station.alarms.warn({"limits_held": bool(held_limits(records))})
            yield station
    except Exception as error:
        failure = str(error) if isinstance(error, Refusal) else type(error).__name__
        raise
    finally:
        record_stop(records, STATION_USER, failure or (station and station.control.failure) or "")


def _do_housekeeping(
    station: Station, setup: Setup, publisher: "Publisher | None", stop: threading.Event, seconds: float | None
) -> None:
    now_s = broker_seen_s = time.monotonic()
    end_s = now_s + (math.inf if seconds is None else seconds)
    while station.control.failure is None and now_s < end_s and not stop.is_set():
        try:
            station.do_housekeeping()
            setup.stop_when_full()
        except CannotRecord:
            station.alarms.begin("cannot_record")
        except Refusal as refusal:  # housekeeping clashed with a person's action; the next round tries again
            log.warning("%s", refusal)
        if not (troubles := publisher.warnings if publisher else set()):
            broker_seen_s = now_s
        lasting = now_s - broker_seen_s > BROKER_PATIENCE_S
        station.alarms.warn({code: lasting and code in troubles for code in ("broker_away", "broker_refuses")})
        time.sleep(HOUSEKEEPING_EVERY_S)
        now_s = time.monotonic()


def _feed_watchdog(station: Station, stop: threading.Event) -> None:
    """In its own thread, since loading a recipe may take longer than systemd waits."""
    while not stop.wait(HOUSEKEEPING_EVERY_S):
        if station.control.answering:
            notify("WATCHDOG=1")


def _live(station: Station) -> Live:
    monitor = station.control.recorder.monitor
    return Live(station.mode, monitor.drift.score_drift, monitor.drift.light) if monitor else Live(station.mode)
