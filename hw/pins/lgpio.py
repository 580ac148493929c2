"""gpiozero's lgpio factory, mended to open the right chip, and so that outputs neither glitch nor float."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hw.errors import HardwareError


def open_factory(chip: int) -> Any:
    """Never falls back on another factory, as gpiozero would: the others do not work on a Pi 5."""
    try:
        lgpio, backend = _import_in_writable_folder()
    except (ImportError, AttributeError) as error:  # pip's lgpio can be an empty stub
        raise HardwareError(
            f"lgpio is missing or incomplete ({error}). Install apt's python3-lgpio, not pip's, as the installer does."
        ) from error

    class SteadyPin(backend.LGPIOPin):  # type: ignore[name-defined, misc]
        def output_with_state(self, state: bool) -> None:
            """The resistor keeps that state if the process is killed."""
            pull = lgpio.SET_PULL_UP if state else lgpio.SET_PULL_DOWN
            lgpio.gpio_free(self.factory._handle, self._number)
            lgpio.gpio_claim_output(self.factory._handle, self._number, int(state), pull)

        def close(self) -> None:
            """The level stays until the chip is closed."""

    class HeaderFactory(backend.LGPIOFactory):  # type: ignore[name-defined, misc]
        def __init__(self) -> None:
            """gpiozero 2.0.1 opens chip 0 or 4, whichever it is asked for."""
            backend.LocalPiFactory.__init__(self)
            self._handle, self._chip, self.pin_class = lgpio.gpiochip_open(chip), chip, SteadyPin

    try:
        return HeaderFactory()
    except Exception as error:
        raise HardwareError(f"The Pi's pins cannot be opened: {error}. Run as a member of the group gpio.") from error


def _import_in_writable_folder() -> tuple[Any, Any]:
    """lgpio makes a pipe in the working directory as it is imported, and opens it at once."""
    before = Path.cwd()
    with TemporaryDirectory() as folder:
        os.chdir(folder)
        try:
            import lgpio
            from gpiozero.pins import lgpio as backend
        finally:
            os.chdir(before)
    return lgpio, backend
