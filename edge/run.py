"""A station's life, from start to stop."""

import logging
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial

from edge.config import Config
from edge.mqtt.figures import Live
from edge.mqtt.publisher import Publisher
from edge.notify import notify
from edge.records.database import CannotRecord
from edge.records.store import Records
from edge.services.setup import Setup
from edge.services.station import Station
from models.refusal import Refusal

log = logging.getLogger(__name__)

CHORES_EVERY_S = 0.25


@contextmanager
def open_station(config: Config) -> Iterator[Station]:
    """A station with its gate, inspection and records, idle, and without MQTT or a console."""
    with closing(Records(config)) as records, closing(Station(config, records)) as station:
        yield station


def run_station(config: Config, seconds: float | None, started: Callable[[Station], None] = lambda _: None) -> None:
    """Until a signal comes, the time is up or a process fails."""
    stop = threading.Event()
    for request in (signal.SIGINT, signal.SIGTERM):
        signal.signal(request, lambda *_: stop.set())
    with ExitStack() as stack:
        records = stack.enter_context(closing(Records(config)))
        last_words = stack.enter_context(ExitStack())  # MQTT outlasts the line, so as to tell of its last parts
        station = stack.enter_context(closing(Station(config, records)))
        setup, publisher = Setup(station), None
        if config.mqtt:
            publisher = Publisher(config, records, partial(_live, station))
            publisher.start()
            last_words.callback(publisher.stop)
        station.take_up_work()
        started(station)
        if config.console:
            from edge.console.server import serve_console

            stack.enter_context(serve_console(station, setup))
        notify("READY=1")
        log.info("The station is running.")
        stack.callback(notify, "STOPPING=1")
        _keep_house(station, setup, publisher, stop, seconds)
    if station.exchange.failure:
        raise Refusal(station.exchange.failure)


def _keep_house(
    station: Station, setup: Setup, publisher: Publisher | None, stop: threading.Event, seconds: float | None
) -> None:
    end_s = None if seconds is None else time.monotonic() + seconds
    while station.exchange.failure is None:
        try:
            station.keep_house()
            setup.stop_when_full()
        except CannotRecord:
            station.alarms.begin("cannot_record")
        if station.exchange.answering:
            notify("WATCHDOG=1")
        if stop.wait(CHORES_EVERY_S) or (end_s and time.monotonic() >= end_s):
            return
        station.alarms.warn({"broker_away": publisher is not None and not publisher.connected})


def _live(station: Station) -> Live:
    watch = station.exchange.watch
    return Live(station.mode, watch.drift.score_drift, watch.drift.light) if watch else Live(station.mode)
