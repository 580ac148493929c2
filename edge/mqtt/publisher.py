"""Tells the plant, in threads of its own, so that a slow broker delays nothing."""

import logging
import threading
import time
from collections.abc import Callable

from edge.config.sections import Config
from edge.mqtt.access import Access
from edge.mqtt.delivery import Delivery
from edge.mqtt.figures import Live, post_statistics
from edge.mqtt.link import FLUSH_S
from edge.storage.store import Records

log = logging.getLogger(__name__)


class Publisher:
    def __init__(self, config: Config, records: Records, live: Callable[[], Live]) -> None:
        if config.mqtt is None:
            raise ValueError("A publisher needs an [mqtt] section")
        self._settings, self._records, self._live = config.mqtt, records, live
        self._stop_reporting = threading.Event()
        self._reporters = [threading.Thread(target=self._report, name="statistics", daemon=True)]
        access = Access(config.mqtt)
        self._links = [Delivery(config.mqtt, access, records, live).link]
        if config.mqtt.sparkplug_group:
            from edge.mqtt.sparkplug.node import EdgeNode
            from edge.mqtt.sparkplug.sampler import Sampler

            sampler = Sampler(config.mqtt, records, live)
            self._reporters.append(threading.Thread(target=sampler.run, args=[self._stop_reporting], daemon=True))
            self._links.append(EdgeNode(config.mqtt, access, records, sampler).link)

    @property
    def warnings(self) -> set[str]:
        return {link.warning for link in self._links if link.warning}

    def start(self) -> None:
        for thread in self._reporters:
            thread.start()
        for link in self._links:
            link.start()

    def stop(self) -> None:
        """Report the last interval, and give the broker a moment to take it. The rest waits for the next start."""
        self._stop_reporting.set()
        for thread in filter(threading.Thread.is_alive, self._reporters):
            thread.join(FLUSH_S + 1)
        for link in self._links:
            link.stopping.set()
        for link in self._links:
            link.join()

    def _report(self) -> None:
        since, stopping = time.monotonic(), False
        while not stopping:
            stopping = self._stop_reporting.wait(self._settings.statistics_s)
            now = time.monotonic()
            try:
                post_statistics(self._records, self._live(), now - since)
                since = now
            except Exception as error:  # the next interval covers this one's parts
                log.error("Statistics were put off by %s", type(error).__name__)
