"""The thin process around the gate's state machine."""

import gc
import socket
import time
from contextlib import closing

from edge.config.devices import open_pins
from edge.config.sections import Config
from edge.gate.machine import Gate
from edge.gate.messages import GateStarted, Job, Landed, Report, Stop, Tripped
from edge.process.children import Failed, become_child
from edge.process.link import Link, wait
from hw.errors import HardwareError
from hw.pins.seam import Pins
from hw.priority import run_in_real_time, stay_in_memory


def run_gate(config: Config, run: str, services_end: socket.socket, inspection_end: socket.socket) -> None:
    become_child()
    real_time = run_in_real_time()  # first, so that the pin driver's threads inherit it
    services, inspection = Link(services_end), Link(inspection_end)
    services.send(GateStarted(real_time))
    try:
        with closing(open_pins(config)) as pins:
            _serve(config, run, pins, services, inspection)
    except HardwareError as error:
        services.send(Tripped("pins_failed"), Failed(str(error)))


def _serve(config: Config, run: str, pins: Pins, services: Link, inspection: Link) -> None:
    gc.freeze()  # so that no collection ever has much to walk
    stay_in_memory()  # reading a page back from an SD card takes longer than a pulse
    pins.edges()
    gate = Gate(config, run, time.monotonic_ns(), {name: pins.read(name) for name in config.inputs})
    levels = dict.fromkeys(config.outputs, False)

    def write(name: str, level: bool) -> None:
        if levels.get(name, level) != level:
            pins.write(name, level)
            levels[name] = level

    while not gate.finished:
        wait([services, inspection], (gate.due_ns - time.monotonic_ns()) / 1e9, pins)
        commands = services.receive() + inspection.receive()
        if services.broken:
            commands.append(Stop())
        edges = pins.edges()
        wanted = gate.step(time.monotonic_ns(), edges, commands)
        began_ns = time.monotonic_ns()
        write("actuator", wanted["actuator"])
        ended_ns = time.monotonic_ns()
        for name, level in wanted.items():
            write(name, level)
        if reports := gate.written(began_ns, ended_ns):
            services.send(*(report for report in reports if not isinstance(report, Job)))
            inspection.send(*filter(_concerns_inspection, reports))


def _concerns_inspection(report: Report) -> bool:
    """It keeps a picture of each part that was not passed, whatever its own verdict."""
    return isinstance(report, Job) or (isinstance(report, Landed) and report.inspected and report.reason is not None)
