"""Does at a simulated belt what the operator would do at a real one."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from edge.config.devices import line_port
from edge.config.sections import Config
from hw.sim.wire import Wire
from models.refusal import Refusal


class SimulatedOperator:
    def __init__(self, config: Config) -> None:
        self._port = line_port(config)

    def feed_challenge_parts(self, parts: int) -> None:
        self._ask("challenge", parts).close()

    def mark_stopped_pouch(self) -> None:
        Wire.to_line(self._port, "mark").close()

    @contextmanager
    def showing(self, scene: str, label: str = "") -> Iterator[None]:
        with closing(self._ask("show", scene, label)):
            yield

    def _ask(self, *request: object) -> Wire:
        """Returns once the line has taken the request on."""
        wire = Wire.to_line(self._port, *request)
        answer, *cause = wire.wait()[0]
        if answer == "refused":
            wire.close()
            raise Refusal(*cause)
        return wire
