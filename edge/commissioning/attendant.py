"""Whoever stands at the line during commissioning: a person, a simulated one, or nobody."""

from collections.abc import Iterator
from contextlib import contextmanager

import typer

from edge.config.sections import Config
from edge.simulation.line import serve_line, with_port
from hw.sim.server import LineServer

OPERATE = {
    "sensor": "Block the part sensor, and clear it.",
    "encoder": "Turn the encoder's wheel by hand.",
    "at_speed": "Close the drive's at-speed contact, and open it.",
    "reject_sensor": "Block the reject sensor, and clear it.",
    "exit_sensor": "Block the exit sensor, and clear it.",
    "cover_closed": "Open the cover, and close it.",
    "reset": "Press the reset button.",
    "trigger": "Trigger the camera, as a part would.",
}
SHOW = {
    "dark": "Cap the lens, and close the cover.",
    "white": "Uncap the lens, lay the white target where parts lie so that it fills the view, and close the cover.",
}


class Attendant:
    """By default the line is unattended: nothing is done, and nothing is seen."""

    def secure_line(self) -> None:
        """Return once the belt is empty and cannot run."""

    def operate(self, name: str) -> bool:
        """Start to work an input. False if nobody will."""
        return False

    def loosen(self, name: str) -> bool:
        """Start to take an input's wire off, and put it back. False if nobody will."""
        return False

    def saw(self, question: str) -> bool | None:
        return None

    def show(self, reference: str) -> None:
        """Return once the camera sees the dark or the white reference."""


class Person(Attendant):
    def secure_line(self) -> None:
        print("The relay will close, the actuator may move, and the lamps will flash.")
        typer.confirm("Is the belt empty, its drive switched off, and everyone clear?", abort=True)

    def operate(self, name: str) -> bool:
        print(OPERATE[name], flush=True)
        return True

    def loosen(self, name: str) -> bool:
        print(f"Take the {name} wire off, before its resistor, and put it back.", flush=True)
        return True

    def saw(self, question: str) -> bool:
        return typer.confirm(question, default=None)

    def show(self, reference: str) -> None:
        typer.confirm(f"{SHOW[reference]} Ready?", default=True, abort=True)


class SimulatedAttendant(Attendant):
    def __init__(self, server: LineServer) -> None:
        self._server = server

    def secure_line(self) -> None:
        with self._server.hands_on() as line:
            line.stop_belt(True)

    def operate(self, name: str) -> bool:
        with self._server.hands_on() as line:
            change, resting = line.set_output if name == "trigger" else line.set_input, line.inputs.get(name, False)
            change(name, not resting)
            change(name, resting)
        return True


@contextmanager
def attended(config: Config, by_person: bool) -> Iterator[tuple[Config, Attendant]]:
    """A simulated station gets a line of its own, so that one which is running is not disturbed."""
    if config.simulation is None:
        yield config, Person() if by_person else Attendant()
        return
    with serve_line(with_port(config, 0)) as server:
        yield with_port(config, server.port), SimulatedAttendant(server)
