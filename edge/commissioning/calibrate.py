"""Takes a station's references through the production path."""

import time
from contextlib import closing

from edge.commissioning.attendant import Attendant
from edge.config.devices import calibration_file, calibration_path
from edge.config.sections import Config
from edge.contracts.alarms import ALARMS
from edge.run import open_station
from edge.services.setup import Setup
from edge.services.station import Station
from edge.storage.store import Records
from hw.pins.seam import Output
from models.refusal import Refusal

DEFAULT_PRODUCT = "any product"
SETTLE_S = 0.4  # for the gate and services to agree on a fault, and the relay to close


def able_to_shoot(config: Config) -> Config:
    """References are taken with no part to trigger the camera. A simulated one is simply given a trigger."""
    if config.pins.trigger is None and config.simulation:
        spare = Output(pin=1 + max(wire.pin for wire in (*config.inputs.values(), *config.outputs.values())))
        return config.model_copy(update={"pins": config.pins.model_copy(update={"trigger": spare})})
    if config.pins.trigger is None and config.camera.triggered:
        raise Refusal("Only parts trigger this camera. Add pins.trigger, or let it run free while you calibrate.")
    return config


def calibrate(config: Config, attendant: Attendant, product: str | None, width_mm: float | None, user: str) -> None:
    attendant.secure_line()
    with open_station(config) as station:
        setup = Setup(station)
        _require_no_fault(station, "Clear the fault at the station, and calibrate then.")
        print(f"This replaces the calibration of {product or _sharing(station)}.", flush=True)
        station.start_setup(product or DEFAULT_PRODUCT, user)
        for reference in ("dark", "white"):
            attendant.show(reference)
            time.sleep(SETTLE_S)
            station.alarms.clear(station.alarms.faults, user, "Calibrating")  # the cover was opened to lay the target
            time.sleep(SETTLE_S + config.belt.relay_ms / 1000)
            _require_no_fault(station, "Put that right, clear the fault at the station, and calibrate again.")
            setup.take_reference(reference)
        setup.calibrate(width_mm, user, shared=product is None)


def undo_calibration(config: Config, product: str | None, user: str) -> None:
    with closing(Records(config)) as records:
        last = records.calibrations.undoable(product)
        records.calibrations.undo(product, (last and last.version) or "", user)


def _sharing(station: Station) -> str:
    shared, names = calibration_file(station.config, None), {each.name for each in station.records.recipes.all()}
    sharing = ", ".join(sorted(name for name in names if calibration_path(station.config, name) == shared))
    return f"every product that has none of its own{sharing and ': '}{sharing}"


def _require_no_fault(station: Station, remedy: str) -> None:
    if faults := station.alarms.faults:
        raise Refusal(" ".join([*(ALARMS[code].cause for code in sorted(faults)), remedy]))
