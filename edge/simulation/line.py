"""Builds the simulated line that a configuration describes, and runs it in a process of its own."""

import gc
import multiprocessing
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path

from edge.config.sections import Config, lamp_pin
from edge.process.children import TIME_SLICE_S, become_child, end_child, start_child
from hw.errors import HardwareError
from hw.sim import feeds
from hw.sim.line import LineGeometry
from hw.sim.server import Bins, LineProduct, LineServer


@dataclass
class RunningLine:
    config: Config
    """The configuration with the line's port in it."""

    bins: Bins | None = None
    """Filled in once the line has stopped."""


def geometry_of(config: Config) -> LineGeometry:
    belt, gate = config.belt, config.gate
    return LineGeometry(
        **belt.model_dump(),
        **gate.model_dump(include={"wiring", "camera_mm", "distance_mm", "confirm_mm", "exit_mm", "good_bin_mm"}),
        stops_strip=gate.action == "stop",
        triggered_by_pin=config.pins.trigger is not None,
    )


@contextmanager
def serve_line(config: Config) -> Iterator[LineServer]:
    """The line, in threads of this process."""
    assert config.simulation
    sys.setswitchinterval(TIME_SLICE_S)
    gc.freeze()  # a real line does not pause for a collection
    with ExitStack() as stack:
        spool = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="pillsight-line-")))
        loads: dict[str | None, LineProduct] = {}
        loading = threading.Lock()

        def load_product(name: str | None) -> LineProduct:
            with loading:
                if name not in loads:
                    loads[name] = _load(config, name, feeds.Spool(spool))
                    stack.callback(loads[name].feed.close)
                return loads[name]

        port = config.simulation.port or 0
        with closing(LineServer(geometry_of(config), config.inputs, config.outputs, load_product, port)) as server:
            yield server


@contextmanager
def line_for(config: Config) -> Iterator[RunningLine]:
    """Starts a line for a simulated station that names none. Any other station is left as it is."""
    if config.simulation is None or config.simulation.port:
        yield RunningLine(config)
        return
    ours, theirs = multiprocessing.Pipe()
    child = start_child("line", _run_line, config, theirs)
    theirs.close()
    with ours:
        line = RunningLine(with_port(config, ours.recv()))
        try:
            yield line
        finally:
            with suppress(EOFError, OSError):
                ours.send("stop")
                line.bins = ours.recv()
            end_child(child, patience_s=5)


def with_port(config: Config, port: int) -> Config:
    assert config.simulation
    return config.model_copy(update={"simulation": config.simulation.model_copy(update={"port": port})})


def _run_line(config: Config, parent: Connection) -> None:
    become_child()
    with serve_line(config) as server, suppress(EOFError, OSError):
        parent.send(server.port)
        parent.recv()
        with server.hands_on() as line:
            line.empty_by_hand()
            parent.send(server.bins)


def _load(config: Config, name: str | None, spool: feeds.Spool) -> LineProduct:
    assert config.simulation
    settings, product = config.simulation.feeds.get(name or "", config.simulation.feed), config.product_named(name)
    if settings.photographs:
        feed = feeds.replayed(settings.photographs, spool, settings.seed)
    elif settings.parts in ("capsules", "tablets"):
        feed = feeds.simulated_parts(
            settings.parts, spool, settings.seed, settings.defect_rate, product.views, settings.new_shade_rate
        )
    elif config.station.orders:
        feed = feeds.simulated_pouches(spool, settings.seed, settings.defect_rate, config.station.orders)
    else:
        raise HardwareError("Simulated pouches come with orders. Name a folder for them in station.orders.")
    pitch_mm = config.belt.speed_mm_s / settings.parts_per_s
    return LineProduct(feed, product.part_mm, pitch_mm, tuple(map(lamp_pin, product.lamps)))
