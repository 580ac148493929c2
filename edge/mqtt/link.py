"""A thread that keeps a connection to the broker, and says what is wrong with it."""

import logging
import threading
import time
from collections.abc import Callable
from typing import Literal

from edge.mqtt.connection import Connection
from edge.mqtt.refusals import BrokerAway, BrokerRefuses

log = logging.getLogger(__name__)

FIRST_RETRY_S = 0.25
LONGEST_RETRY_S = 5
LOOK_EVERY_S = 0.05
FLUSH_S = 2  # how long a stopping station waits for the broker


class Link:
    def __init__(self, name: str, broker: str, serve_one_connection: Callable[[], None]) -> None:
        self.warning: Literal["broker_away", "broker_refuses"] | None = "broker_away"
        self.stopping = threading.Event()
        self._name, self._broker, self._serve_one_connection = name, broker, serve_one_connection
        self._thread = threading.Thread(target=self._keep_serving, name=name, daemon=True)
        self._problem: str | None = None

    def start(self) -> None:
        self._thread.start()

    def join(self) -> None:
        if self._thread.is_alive():
            self._thread.join(FLUSH_S + 1)

    def working(self) -> None:
        if self.warning:
            log.info("%s is connected to the broker %s", self._name, self._broker)
        self.warning = self._problem = None

    def failing(self, error: Exception) -> None:
        self.warning = "broker_refuses" if isinstance(error, BrokerRefuses) else "broker_away"
        problem = str(error) if isinstance(error, BrokerAway) else f"It failed with {type(error).__name__}."
        if problem != self._problem:
            log.warning("%s messages wait. %s", self._name, problem)
        self._problem = problem

    def await_answers(self, connection: Connection, patience_s: float) -> None:
        give_up_s = time.monotonic() + patience_s
        while connection.unacknowledged:
            if time.monotonic() > give_up_s:
                raise BrokerAway(f"The broker {self._broker} does not answer. Check its load.")
            connection.poll(LOOK_EVERY_S)

    def _keep_serving(self) -> None:
        retry_s = FIRST_RETRY_S
        while True:
            began_s = time.monotonic()
            try:
                self._serve_one_connection()
            except Exception as error:  # whatever it was, the records still hold what the broker has not taken
                self.failing(error)
            lasted = time.monotonic() - began_s > LONGEST_RETRY_S
            retry_s = FIRST_RETRY_S if lasted else min(2 * retry_s, LONGEST_RETRY_S)
            if self.stopping.wait(retry_s):
                return
