"""Does at a simulated belt what the operator would do at a real one."""

from edge.config.devices import line_port
from edge.config.sections import Config
from hw.sim.wire import Wire


class SimulatedOperator:
    def __init__(self, config: Config) -> None:
        self._port = line_port(config)

    def feed_challenge_parts(self, parts: int) -> None:
        Wire.to_line(self._port, "challenge", parts).close()

    def mark_stopped_pouch(self) -> None:
        Wire.to_line(self._port, "mark").close()
