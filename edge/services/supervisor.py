"""Starts and ends the gate and inspection processes, and notices when one stops answering."""

import socket
import time
from pathlib import Path
from typing import Literal, TypeAlias

from edge.config.sections import Config
from edge.gate.messages import Stop
from edge.gate.process import run_gate
from edge.process.children import end_child, start_child
from edge.process.link import Link
from edge.process.memory import loading_for_good

Child: TypeAlias = Literal["gate", "inspection"]

SILENCE_S = 10  # both report several times a second
LOADING_S = 120  # a large recipe on a small board
EXIT_S = 2  # for a child to finish, once the belt stands


class Supervisor:
    def __init__(self, config: Config, run: str, captures: Path) -> None:
        self._belt, self._stopping = config.belt, False
        (to_gate, of_gate), (to_inspection, of_inspection), between = (socket.socketpair() for _ in range(3))
        self.gate, self.inspection = Link(to_gate), Link(to_inspection)
        self._links: dict[Child, Link] = {"gate": self.gate, "inspection": self.inspection}
        self._due_s = dict.fromkeys(self._links, time.monotonic() + LOADING_S)
        self._children = [
            start_child("gate", run_gate, config, run, of_gate, between[0]),
            start_child("inspection", _run_inspection, config, captures, of_inspection, between[1]),
        ]
        for end in (of_gate, of_inspection, *between):
            end.close()

    def expect(self, child: Child, within_s: float) -> None:
        """The child's next sign of life is due within this time."""
        self._due_s[child] = time.monotonic() + within_s

    def silent_child(self, now_s: float) -> Child | None:
        if self._stopping:
            return None
        return next((child for child, link in self._links.items() if link.broken or now_s > self._due_s[child]), None)

    def stop_children(self) -> None:
        self._stopping = True
        self.gate.send(Stop())
        for child in self._children:  # inspection ends when the gate has
            end_child(child, patience_s=EXIT_S + self._belt.relay_ms / 1000 + self._belt.coast_s)

    def close(self) -> None:
        self.gate.close()
        self.inspection.close()


def _run_inspection(config: Config, captures: Path, services_end: socket.socket, gate_end: socket.socket) -> None:
    with loading_for_good():
        from edge.inspection.process import run_inspection  # only the child needs the runtimes

    run_inspection(config, captures, services_end, gate_end)
