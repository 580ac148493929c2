"""Runs each of the doctor's checks, whatever becomes of the others."""

from collections.abc import Callable, Iterator
from pathlib import Path

from edge.commissioning.check import problems
from edge.commissioning.doctor import computer, devices, station
from edge.commissioning.doctor.findings import Finding, advice, change, ok
from edge.config.sections import Config, read_config
from hw.errors import HardwareError
from models.refusal import Refusal

CHECKS: dict[str, Callable[[Config | None], Iterator[Finding]]] = {
    "system": computer.system,
    "pins": devices.pins,
    "camera": devices.cameras,
    "clocks": computer.clocks,
    "priority": computer.priority,
    "disk": computer.storage,
    "records": station.records,
    "recipes": station.recipes,
    "heat": computer.heat,  # after the recipes, which warm the processor
    "broker": station.broker,
}


def read_any_config(path: Path | None) -> tuple[Config | None, list[Finding]]:
    """The board is examined even if its configuration is missing or wrong."""
    if path is None:
        return None, [advice("Name a configuration, to have its pins, camera, recipes and broker tried too.")]
    try:
        config = read_config(path)
    except Refusal as refusal:
        return None, [change(line) for line in str(refusal).splitlines()]
    return config, [change(problem) for problem in problems(config)] or [ok(f"{path} describes a safe line.")]


def examine(config: Config | None) -> Iterator[tuple[str, Finding]]:
    for subject, check in CHECKS.items():
        try:
            for finding in check(config):
                yield subject, finding
        except (Refusal, HardwareError) as refusal:
            yield subject, change(str(refusal))
        except OSError as error:
            yield subject, change(f"{error.filename or 'It'} cannot be used: {error.strerror}. Try again under sudo.")
        except Exception as error:  # its text could quote anything, and the bundle must not
            yield subject, change(f"The check failed with {type(error).__name__}. Report this, with the bundle.")
